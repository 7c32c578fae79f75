// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/timeline/cpu_history.h"

#include "base/map.h"

static size_t ring_size(const struct bee_cpu_history *history)
{
	return (size_t)BEE_REMEMBERED_SLICES << history->nr_doublings;
}

void bee_cpu_history_add(struct bee_cpu_history *history, uint32_t cpu, uint32_t thread,
			 uint64_t time_ns)
{
	struct bee_slice_history *kept = bee_vec_slot(&history->cpus, cpu);
	size_t index = kept->count++ & (ring_size(history) - 1);

	if (!kept->slices)
		kept->slices = bee_alloc(ring_size(history), sizeof(*kept->slices));
	kept->slices[index].start_ns = time_ns;
	kept->slices[index].thread = thread;
}

/* The age of the oldest slice that starts at @time_ns or later, or 0. */
static uint64_t find_age(const struct bee_slice_history *kept, size_t size, uint64_t time_ns)
{
	uint64_t low = 0, high = BEE_MIN(kept->count, size);

	while (low < high) {
		uint64_t age = high - (high - low) / 2;

		if (kept->slices[(kept->count - age) & (size - 1)].start_ns >= time_ns)
			low = age;
		else
			high = age - 1;
	}
	return low;
}

bool bee_cpu_history_before(const struct bee_cpu_history *history, uint32_t cpu, uint64_t start_ns,
			    struct bee_slice *slice)
{
	const struct bee_slice_history *kept;

	if (cpu >= history->cpus.len || slice->start_ns <= start_ns)
		return false;
	kept = &history->cpus.at[cpu];
	if (!slice->age)
		slice->age = find_age(kept, ring_size(history), slice->start_ns);
	while (++slice->age <= BEE_MIN(kept->count, ring_size(history))) {
		size_t index = (kept->count - slice->age) & (ring_size(history) - 1);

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
