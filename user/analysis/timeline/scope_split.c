// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/timeline/scope_split.h"

static void add(struct bee_split *split, const struct bee_interval *interval, uint64_t end_ns)
{
	uint64_t length_ns = end_ns - BEE_MIN(interval->start_ns, end_ns);

	if (interval->activity == BEE_RUNNING)
		split->ns[BEE_PART_RUNNING] += length_ns;
	else if (bee_waits_for_cpu(interval))
		split->ns[BEE_PART_RUNNABLE] += length_ns;
	else if (interval->activity == BEE_BLOCKED)
		split->ns[BEE_PART_BLOCKED] += length_ns;
	else if (interval->activity == BEE_THROTTLED)
		split->ns[BEE_PART_THROTTLED] += length_ns;
}

static void on_interval(void *context, const struct bee_interval *interval)
{
	struct bee_splitter *splitter = context;

	add(bee_vec_slot(&splitter->totals, interval->thread), interval, interval->end_ns);
	if (interval->activity == BEE_BLOCKED && splitter->on_blocked)
		splitter->on_blocked(splitter->context, interval);
}

void bee_splitter_init(struct bee_splitter *splitter, uint64_t start_ns)
{
	*splitter = (struct bee_splitter){ .states = { on_interval, splitter, start_ns } };
}

void bee_splitter_free(struct bee_splitter *splitter)
{
	splitter->states.on_interval = NULL;
	bee_states_finish(&splitter->states, UINT64_MAX);
	bee_vec_free(&splitter->totals);
}

struct bee_split bee_splitter_read(struct bee_splitter *splitter, uint32_t thread, uint64_t now_ns)
{
	struct bee_split split = *bee_vec_slot(&splitter->totals, thread);

	add(&split, bee_states_now(&splitter->states, thread), now_ns);
	return split;
}
