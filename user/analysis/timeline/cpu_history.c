// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/timeline/cpu_history.h"

#include "base/map.h"

void bee_cpu_history_add(struct bee_cpu_history *history, uint32_t cpu, uint32_t thread,
			 uint64_t time_ns)
{
	struct bee_slice_history *kept = bee_vec_slot(&history->cpus, cpu);
	size_t index = kept->count++ % BEE_REMEMBERED_SLICES;

	if (!kept->slices)
		kept->slices = bee_alloc(BEE_REMEMBERED_SLICES, sizeof(*kept->slices));
	kept->slices[index].start_ns = time_ns;
	kept->slices[index].thread = thread;
}

struct bee_holder bee_cpu_history_find(const struct bee_cpu_history *history, uint32_t cpu,
				       uint64_t start_ns, uint64_t end_ns)
{
	struct bee_holder longest = { 0 };
	const struct bee_slice_history *kept;
	struct bee_map totals = { 0 };

	if (cpu >= history->cpus.len)
		return longest;
	kept = &history->cpus.at[cpu];
	for (uint64_t age = 1;
	     age <= BEE_MIN(kept->count, BEE_REMEMBERED_SLICES) && end_ns > start_ns; age++) {
		size_t index = (kept->count - age) % BEE_REMEMBERED_SLICES;
		uint64_t from_ns = BEE_MAX(kept->slices[index].start_ns, start_ns);
		struct bee_holder holder = { kept->slices[index].thread };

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

void bee_cpu_history_free(struct bee_cpu_history *history)
{
	bee_vec_for_each(kept, &history->cpus)
		free(kept->slices);
	bee_vec_free(&history->cpus);
}
