/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Adds many stacks to a profile at once. In a large one, each step down a stack waits for memory, so
 * the stacks take their steps side by side. They get the ids that they would get one by one.
 */
#ifndef BEE_ANALYSIS_PROFILE_STACK_BATCH_H
#define BEE_ANALYSIS_PROFILE_STACK_BATCH_H

#include "analysis/profile/profile.h"

#define BEE_BATCH_STACKS 64

struct bee_batched_stack {
	BEE_VEC(uint32_t) locations; /* outermost first */
	size_t nr_shared; /* at least so many begin the stack before it in the batch too */
	size_t nr_found;
	uint32_t id; /* of those that are found */
};

/* A zeroed one is empty. */
struct bee_stack_batch {
	struct bee_batched_stack at[BEE_BATCH_STACKS];
	size_t len;
};

/* Sets the id of each. */
void bee_stack_batch_add(struct bee_stack_batch *batch, struct bee_profile *profile);
void bee_stack_batch_free(struct bee_stack_batch *batch);

#endif
