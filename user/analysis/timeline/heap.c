// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/timeline/heap.h"

static bool drop(struct bee_process_heap *process, uint64_t id)
{
	struct bee_event *sample = bee_map_get_ptr(&process->live, id);

	if (!sample)
		return false;
	process->live_bytes -= sample->mark.weight_bytes;
	bee_map_remove(&process->live, id);
	free(sample);
	return true;
}

static bool drop_all(struct bee_process_heap *process)
{
	bool had_any = process->live.len;

	bee_map_for_each(entry, &process->live)
		free(bee_map_pointer(entry->value));
	bee_map_free(&process->live);
	process->live_bytes = 0;
	return had_any;
}

static void keep(struct bee_process_heap *process, const struct bee_event *event)
{
	process->nr_samples++;
	process->thread = event->mark.thread;
	if (!event->mark.is_cut)
		process->allocated_bytes += event->mark.weight_bytes;
	if (event->mark.hides_free)
		return;
	bee_map_put_ptr(&process->live, event->mark.id, bee_memdup(event, sizeof(*event)));
	process->live_bytes += event->mark.weight_bytes;
	if (process->live_bytes > process->peak_bytes) {
		process->peak_bytes = process->live_bytes;
		process->peak_ns = event->time_ns;
		process->nr_samples_at_peak = process->nr_samples;
	}
}

/* An id's upper half is its program, of which a process has one for each copy of the library. */
static struct bee_process_heap *drop_program(struct bee_heap *heap, uint32_t program)
{
	bee_vec_for_each(process, &heap->processes) {
		BEE_VEC(uint64_t) ids = { 0 };

		bee_map_for_each(entry, &process->live)
			if (entry->key >> 32 == program)
				bee_vec_push(&ids, entry->key);
		if (!ids.len)
			continue;
		bee_vec_for_each(id, &ids)
			drop(process, *id);
		bee_vec_free(&ids);
		return process;
	}
	return NULL;
}

struct bee_process_heap *bee_heap_add(struct bee_heap *heap, const struct bee_event *event)
{
	if (event->type == BEE_EVENT_LOST && event->lost.kind == BEE_LOSS_HEAPS &&
	    event->lost.cause == BEE_HEAP_LOST_FREES)
		return drop_program(heap, event->lost.program);

	uint32_t thread = event->type == BEE_EVENT_EXEC ? event->thread : event->mark.thread;
	struct bee_process_heap *process;
	bool has_changed;

	if (event->type != BEE_EVENT_ALLOC && event->type != BEE_EVENT_FREE &&
	    event->type != BEE_EVENT_EXEC)
		return NULL;
	process = bee_vec_slot(&heap->processes, heap->capture->threads.at[thread].process);
	has_changed = event->type == BEE_EVENT_EXEC ? drop_all(process) :
						      drop(process, event->mark.id);
	if (event->type == BEE_EVENT_ALLOC)
		keep(process, event);
	return has_changed || event->type == BEE_EVENT_ALLOC ? process : NULL;
}

void bee_heap_clear(struct bee_heap *heap)
{
	bee_vec_for_each(process, &heap->processes)
		drop_all(process);
	bee_vec_free(&heap->processes);
}
