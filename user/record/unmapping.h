/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Finds out what perf does not tell: that a process's mappings have gone, with its last thread or by
 * munmap(), and that a file which did not answer can be read again.
 */
#ifndef BEE_RECORD_UNMAPPING_H
#define BEE_RECORD_UNMAPPING_H

#include "record/perf/sideband.h"

struct bee_exiting {
	uint32_t pid, serial;
	uint32_t looks_left;
	uint64_t ended_ns; /* when it was found to have, or 0 */
};

/* Set the first two, and zero the rest. */
struct bee_unmapping {
	struct bee_tasks *tasks;
	struct bee_sideband *sideband;
	BEE_VEC(struct bee_exiting) exiting;
	struct bee_map reread; /* by mapping: until when its absence causes no second reading */
	uint64_t next_scan_ns;
};

void bee_unmapping_free(struct bee_unmapping *unmapping);
/* After an event has told that a thread of @pid exits. */
void bee_unmapping_note_exit(struct bee_unmapping *unmapping, uint32_t pid);
/* All records before @handled_ns have been handled. @now_ns is the time of this call. */
void bee_unmapping_tend(struct bee_unmapping *unmapping, uint64_t handled_ns, uint64_t now_ns);

#endif
