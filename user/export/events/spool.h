/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Keeps runs of bytes that grow side by side in a nameless file, to write them out one by one. */
#ifndef BEE_EXPORT_EVENTS_SPOOL_H
#define BEE_EXPORT_EVENTS_SPOOL_H

#include "base/buf.h"
#include "export/format.h"

/* Set @to, and zero the rest. A failure is left in @to, and all that follows it is dropped. */
struct bee_spool {
	struct bee_export *to;
	char *path; /* that the file lies beside; NULL until one is needed */
	int fd;
	uint64_t size;
};

struct bee_spool_extent {
	uint64_t offset, size;
};

/* A zeroed one is empty. */
struct bee_spool_run {
	uint64_t size;
	BEE_VEC(struct bee_spool_extent) extents; /* its start, which is in the file */
	struct bee_buf tail; /* the rest */
	BEE_VEC(size_t) holes; /* indexes of extents, and after those offsets in the tail */
	size_t nr_stored_holes;
};

void bee_spool_append(struct bee_spool *spool, struct bee_spool_run *run,
		      const struct bee_buf *bytes);
/* Keeps a place at the run's end for bytes that are not known yet. */
void bee_spool_leave_hole(struct bee_spool_run *run);
/* Fills the latest hole that is still open. */
void bee_spool_fill_hole(struct bee_spool *spool, struct bee_spool_run *run,
			 const struct bee_buf *bytes);
/* Copies the run to the output, and frees it. */
void bee_spool_write(struct bee_spool *spool, struct bee_spool_run *run);
void bee_spool_close(struct bee_spool *spool);

#endif
