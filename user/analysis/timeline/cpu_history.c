// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/timeline/cpu_history.h"

#include "base/map.h"

void bee_holders_add(struct bee_holders *holders, uint32_t cpu, uint32_t thread, uint64_t time_ns)
{
	struct bee_slice_history *history = bee_vec_slot(&holders->cpus, cpu);
	size_t index = history->count++ % BEE_REMEMBERED_SLICES;

	if (!history->slices)
		history->slices = bee_alloc(BEE_REMEMBERED_SLICES, sizeof(*history->slices));
	history->slices[index].start_ns = time_ns;
	history->slices[index].thread = thread;
}

struct bee_holder bee_holders_find(const struct bee_holders *holders, uint32_t cpu,
				   uint64_t start_ns, uint64_t end_ns)
{
	struct bee_holder longest = { 0 };
	const struct bee_slice_history *history;
	struct bee_map totals = { 0 };

	if (cpu >= holders->cpus.len)
		return longest;
	history = &holders->cpus.at[cpu];
	for (uint64_t age = 1;
	     age <= BEE_MIN(history->count, BEE_REMEMBERED_SLICES) && end_ns > start_ns; age++) {
		size_t index = (history->count - age) % BEE_REMEMBERED_SLICES;
		uint64_t from_ns = BEE_MAX(history->slices[index].start_ns, start_ns);
		struct bee_holder holder = { history->slices[index].thread };

		if (from_ns >= end_ns)
			continue;
		holder.held_ns = bee_map_get(&totals, holder.thread) + (end_ns - from_ns);
		bee_map_put(&totals, holder.thread, holder.held_ns);
		if (holder.held_ns > longest.held_ns)
			longest = holder;
		end_ns = from_ns;
	}
	bee_map_free(&totals);
	return longest;
}

void bee_holders_free(struct bee_holders *holders)
{
	bee_vec_for_each(history, &holders->cpus)
		free(history->slices);
	bee_vec_free(&holders->cpus);
}
