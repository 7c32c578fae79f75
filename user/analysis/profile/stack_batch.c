// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds the known part of each stack of a batch, and then adds the rest. */
#include "analysis/profile/stack_batch.h"

/* False once @stack has no more calls that are known. */
static bool step(struct bee_batched_stack *stack, const struct bee_profile *profile)
{
	size_t depth = stack->nr_found;

	if (depth == stack->locations.len)
		return false;

	/* The one before has just taken this step. */
	uint32_t id =
		depth >= stack->nr_shared ?
			bee_profile_find_call(profile, stack->id, stack->locations.at[depth]) :
		stack[-1].nr_found > depth ? stack[-1].id :
					     0;

	if (!id)
		return false;
	stack->id = id;
	if (++stack->nr_found >= stack->nr_shared && stack->nr_found < stack->locations.len)
		bee_profile_prefetch_call(profile, id, stack->locations.at[stack->nr_found]);
	return true;
}

static void find_known(struct bee_stack_batch *batch, const struct bee_profile *profile)
{
	struct bee_batched_stack *going[BEE_BATCH_STACKS];
	size_t count = batch->len;

	for (size_t i = 0; i < count; i++) {
		going[i] = &batch->at[i];
		going[i]->nr_found = going[i]->id = 0;
	}
	while (count) {
		size_t kept = 0;

		for (size_t i = 0; i < count; i++)
			if (step(going[i], profile))
				going[kept++] = going[i];
		count = kept;
	}
}

void bee_stack_batch_add(struct bee_stack_batch *batch, struct bee_profile *profile)
{
	find_known(batch, profile);
	for (struct bee_batched_stack *stack = batch->at; stack < batch->at + batch->len; stack++)
		for (; stack->nr_found < stack->locations.len; stack->nr_found++)
			stack->id = bee_profile_add_call(profile, stack->id,
							 stack->locations.at[stack->nr_found]);
}

void bee_stack_batch_free(struct bee_stack_batch *batch)
{
	for (size_t i = 0; i < BEE_BATCH_STACKS; i++)
		bee_vec_free(&batch->at[i].locations);
}
