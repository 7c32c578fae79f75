// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/views/heap_view.h"

#include "analysis/timeline/heap.h"

enum { LIVE, ALLOCATED, PEAK, LIVE_OBJECTS, ALLOCATED_OBJECTS, NR_HEAP_VIEWS };

static const struct bee_profile_view heap_views[NR_HEAP_VIEWS] = {
	[LIVE] = { "heap", "Live heap", BEE_UNIT_BYTES },
	[ALLOCATED] = { "alloc_space", "Allocated bytes", BEE_UNIT_BYTES },
	[PEAK] = { "peak_space", "Peak heap", BEE_UNIT_BYTES },
	[LIVE_OBJECTS] = { "inuse_objects", "Live objects", BEE_UNIT_COUNT, "objects" },
	[ALLOCATED_OBJECTS] = { "alloc_objects", "Allocated objects", BEE_UNIT_COUNT, "objects" },
};

struct heap_view {
	struct bee_weigher *weigher;
	struct bee_heap first, second; /* as each pass finds them */
	bool is_open; /* the profile has @views */
	bool is_in_second_pass;
	uint32_t views[NR_HEAP_VIEWS];
};

static void weigh_sample(struct heap_view *view, size_t which, const struct bee_event *sample)
{
	struct bee_weigher *weigher = view->weigher;
	const struct bee_mark *mark = &sample->mark;
	double weight = (double)mark->weight_bytes;

	if (!bee_timeline_shows_thread(weigher->timeline, mark->thread))
		return;
	if (heap_views[which].unit == BEE_UNIT_COUNT)
		weight /= (double)BEE_MAX(mark->value, 1);
	bee_profile_add_weight(weigher->profile, view->views[which],
			       bee_weigher_thread(weigher, mark->thread, 0),
			       bee_project_stack(weigher->projection, mark->stack),
			       sample->time_ns - weigher->timeline->start_ns, weight);
}

static void weigh_live(struct heap_view *view, size_t which, const struct bee_process_heap *process)
{
	bee_map_for_each(entry, &process->live)
		weigh_sample(view, which, bee_map_pointer(entry->value));
}

static void add_event(void *self, const struct bee_event *event)
{
	struct heap_view *view = self;
	const struct bee_process_heap *process =
		bee_heap_add(view->is_in_second_pass ? &view->second : &view->first, event);

	if (event->type != BEE_EVENT_ALLOC || !view->is_in_second_pass)
		return;
	if (!event->mark.is_cut) {
		weigh_sample(view, ALLOCATED, event);
		weigh_sample(view, ALLOCATED_OBJECTS, event);
	}
	if (process->nr_samples ==
	    bee_vec_slot(&view->first.processes, process - view->second.processes.at)
		    ->nr_samples_at_peak)
		weigh_live(view, PEAK, process);
}

static void open_if_wanted(struct heap_view *view)
{
	if (view->is_open || !bee_weigher_is_wanted(view->weigher))
		return;
	for (size_t which = 0; which < NR_HEAP_VIEWS; which++)
		view->views[which] = bee_weigher_add_view(view->weigher, heap_views[which]);
	view->is_open = true;
}

/* Only the end tells when each process had its peak, so the first pass just finds those moments. */
static bool wants_second_pass(void *self)
{
	struct heap_view *view = self;

	open_if_wanted(view);
	view->is_in_second_pass = view->is_open &&
				  bee_view_is_held(view->weigher->timeline, BEE_VIEW_HEAP);
	return view->is_in_second_pass;
}

static void finish(void *self)
{
	struct heap_view *view = self;

	bee_vec_for_each(process, &view->second.processes) {
		weigh_live(view, LIVE, process);
		weigh_live(view, LIVE_OBJECTS, process);
	}
	bee_heap_clear(&view->first);
	bee_heap_clear(&view->second);
	free(view);
}

struct bee_view bee_heap_view_begin(struct bee_weigher *weigher)
{
	struct heap_view *view = bee_new(struct heap_view);

	view->weigher = weigher;
	view->first.capture = view->second.capture = weigher->timeline->capture;
	open_if_wanted(view);
	return (struct bee_view){ .self = view,
				  .add = add_event,
				  .wants_second_pass = wants_second_pass,
				  .finish = finish };
}
