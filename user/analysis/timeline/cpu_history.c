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

bool bee_cpu_history_before(const struct bee_cpu_history *history, uint32_t cpu, uint64_t start_ns,
			    struct bee_slice *slice)
{
	const struct bee_slice_history *kept;

	if (cpu >= history->cpus.len || slice->start_ns <= start_ns)
		return false;
	kept = &history->cpus.at[cpu];
	while (++slice->age <= BEE_MIN(kept->count, BEE_REMEMBERED_SLICES)) {
		size_t index = (kept->count - slice->age) % BEE_REMEMBERED_SLICES;

		if (kept->slices[index].start_ns >= slice->start_ns)
			continue;
		slice->thread = kept->slices[index].thread;
		slice->end_ns = slice->start_ns;
		slice->start_ns = BEE_MAX(kept->slices[index].start_ns, start_ns);
		return true;
	}
	return false;
}

struct bee_holder bee_cpu_history_find(const struct bee_cpu_history *history, uint32_t cpu,
				       uint64_t start_ns, uint64_t end_ns)
{
	struct bee_slice slice = { .start_ns = end_ns };
	struct bee_holder longest = { 0 };
	struct bee_map totals = { 0 };

	while (bee_cpu_history_before(history, cpu, start_ns, &slice)) {
		struct bee_holder holder = { .thread = slice.thread };

		holder.held_ns = bee_map_get(&totals, slice.thread) + slice.end_ns - slice.start_ns;
		bee_map_put(&totals, holder.thread, holder.held_ns);
		if (holder.held_ns > longest.held_ns)
			longest = holder;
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
