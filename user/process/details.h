/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What /proc tells about a process. Zeroed, nothing is known. */
#ifndef BEE_PROCESS_DETAILS_H
#define BEE_PROCESS_DETAILS_H

#include "base/buf.h"
#include "capture/event.h"

struct bee_details {
	struct bee_buf command_line; /* a NUL between arguments */
	char *executable, *directory, *cgroup;
	uint64_t cgroup_key; /* a hash of that path, or 0 until one is needed */
	uint32_t namespaces[BEE_NR_NAMESPACES];
	uint32_t parent_pid, uid;
	uint32_t flags; /* enum bee_process_flags */
};

/* Copies what @from knows, and keeps the rest. */
void bee_details_update(struct bee_details *details, const struct bee_details *from);
/* From the kernel's form, which ends in one NUL or more. */
void bee_details_set_arguments(struct bee_details *details, const char *arguments, size_t size);
/* Leaves them zeroed. */
void bee_details_clear(struct bee_details *details);

#endif
