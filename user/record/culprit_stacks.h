/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Gets what the encoder's culprits lack: their mappings, and the stacks of those that sleep. */
#ifndef BEE_RECORD_CULPRIT_STACKS_H
#define BEE_RECORD_CULPRIT_STACKS_H

#include "record/encode/live_source.h"
#include "record/perf/sideband.h"

struct bee_read_stack {
	uint32_t tid, serial; /* the thread's */
	uint32_t stack;
	uint64_t since_ns; /* when its wait began */
};

/* A zeroed one is empty. */
struct bee_culprit_stacks {
	BEE_VEC(struct bee_read_stack)
	read; /* not yet known to be of the waits that they were for */
	uint32_t segment;
	uint64_t read_ns;
};

/* Call it after each drain. */
void bee_culprit_stacks_tend(struct bee_culprit_stacks *stacks, struct bee_encoder *encoder,
			     struct bee_live_source *live, struct bee_sideband *sideband,
			     uint64_t handled_ns);

#endif
