/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Lets go of the files that nothing maps any more, since an open one keeps its mount busy, and a
 * deleted one its space. Their frames are named first, and the names are kept.
 */
#ifndef BEE_RECORD_RETIREMENT_H
#define BEE_RECORD_RETIREMENT_H

#include "record/early_names.h"
#include "record/live_names.h"

struct bee_retirement {
	struct bee_files *files;
	const struct bee_naming_options *options;
	struct bee_live_names *live_names;
	size_t max_open;
	size_t max_kept_bytes; /* 0 if no capture is named at the end */
	struct bee_early_namer namer;
	struct bee_file_list closing; /* named, but a window's writer may still read them */
	struct bee_file_list closed; /* oldest first */
	size_t kept_bytes; /* by those */
};

void bee_retirement_init(struct bee_retirement *retirement, struct bee_files *files,
			 const struct bee_naming_options *options,
			 struct bee_live_names *live_names, bool keeps_names);
/* The files that it has not closed yet stay open, for naming. */
void bee_retirement_free(struct bee_retirement *retirement);

/* Call it before @writer begins another segment, and forgets this one's frames. */
void bee_retirement_note_frames(struct bee_retirement *retirement, const struct bee_writer *writer);
void bee_retirement_tend(struct bee_retirement *retirement, const struct bee_writer *writer,
			 uint64_t now_ns);

#endif
