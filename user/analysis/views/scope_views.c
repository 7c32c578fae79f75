// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/views/scope_views.h"

#include "analysis/timeline/heap.h"
#include "analysis/timeline/scopes.h"

struct scope_view {
	struct bee_projection *projection;
	uint32_t view;
	BEE_VEC(uint32_t) locations; /* by text */
	BEE_VEC(uint64_t) weighed_ns; /* by thread: how far its time has been handed out */
};

static void weigh_until(struct scope_view *view, uint32_t thread, const struct bee_scope *innermost,
			uint64_t time_ns)
{
	struct bee_projection *projection = view->projection;
	uint64_t *weighed_ns = bee_vec_slot(&view->weighed_ns, thread);
	uint64_t start_ns = projection->timeline->start_ns;

	if (innermost)
		bee_profile_add_span(projection->profile, view->view,
				     bee_project_thread(projection, thread, 0),
				     (uint32_t)innermost->cookie, *weighed_ns - start_ns,
				     time_ns - start_ns);
	*weighed_ns = time_ns;
}

static void begin_scope(void *context, struct bee_scope *scope, struct bee_scope *outer)
{
	struct scope_view *view = context;
	struct bee_profile *profile = view->projection->profile;
	uint32_t *location = bee_vec_slot(&view->locations, scope->name);

	if (!*location || !scope->name)
		*location = bee_profile_add_named(
			profile, bee_scope_name(view->projection->timeline->capture, scope),
			scope->name ? BEE_FRAME_USER : BEE_FRAME_MARKER);
	weigh_until(view, scope->thread, outer, scope->start_ns);
	scope->cookie =
		bee_profile_add_call(profile, outer ? (uint32_t)outer->cookie : 0, *location);
}

static void end_scope(void *context, struct bee_scope *scope, struct bee_scope *outer)
{
	(void)outer;
	weigh_until(context, scope->thread, scope, scope->end_ns);
}

void bee_fill_scopes(struct bee_projection *projection)
{
	static const struct bee_profile_view about = { "scopes", "Scopes", BEE_UNIT_NS };
	struct scope_view view = { projection, bee_profile_add_view(projection->profile, &about) };
	struct bee_scopes scopes = { projection->timeline, begin_scope, end_scope, &view };

	bee_timeline_for_each(event, projection->timeline)
		bee_scopes_add(&scopes, event);
	bee_scopes_finish(&scopes);
	bee_vec_free(&view.locations);
	bee_vec_free(&view.weighed_ns);
}

enum { LIVE, ALLOCATED, PEAK, LIVE_OBJECTS, ALLOCATED_OBJECTS, NR_HEAP_VIEWS };

static const struct bee_profile_view heap_views[NR_HEAP_VIEWS] = {
	[LIVE] = { "heap", "Live heap", BEE_UNIT_BYTES },
	[ALLOCATED] = { "alloc_space", "Allocated bytes", BEE_UNIT_BYTES },
	[PEAK] = { "peak_space", "Peak heap", BEE_UNIT_BYTES },
	[LIVE_OBJECTS] = { "inuse_objects", "Live objects", BEE_UNIT_COUNT, "objects" },
	[ALLOCATED_OBJECTS] = { "alloc_objects", "Allocated objects", BEE_UNIT_COUNT, "objects" },
};

static void weigh_sample(struct bee_projection *projection, size_t which,
			 const struct bee_event *sample)
{
	const struct bee_mark *mark = &sample->mark;
	double weight = (double)mark->weight_bytes;

	if (!bee_timeline_shows_thread(projection->timeline, mark->thread))
		return;
	if (heap_views[which].unit == BEE_UNIT_COUNT)
		weight /= (double)BEE_MAX(mark->value, 1);
	bee_profile_add_weight(projection->profile,
			       bee_profile_add_view(projection->profile, &heap_views[which]),
			       bee_project_thread(projection, mark->thread, 0),
			       bee_project_stack(projection, mark->stack),
			       sample->time_ns - projection->timeline->start_ns, weight);
}

static void weigh_live(struct bee_projection *projection, size_t which,
		       const struct bee_process_heap *process)
{
	bee_map_for_each(entry, &process->live)
		weigh_sample(projection, which, bee_map_pointer(entry->value));
}

/* In two passes, since only the end tells when each process had its peak. */
void bee_fill_heap(struct bee_projection *projection)
{
	struct bee_timeline *timeline = projection->timeline;
	struct bee_heap first = { timeline->capture }, second = first;

	for (size_t which = 0; which < NR_HEAP_VIEWS; which++)
		bee_profile_add_view(projection->profile, &heap_views[which]);
	bee_timeline_for_each(event, timeline)
		bee_heap_add(&first, event);
	bee_timeline_for_each(event, timeline) {
		const struct bee_process_heap *process = bee_heap_add(&second, event);

		if (event->type != BEE_EVENT_ALLOC)
			continue;
		if (!event->mark.is_cut) {
			weigh_sample(projection, ALLOCATED, event);
			weigh_sample(projection, ALLOCATED_OBJECTS, event);
		}
		if (process->nr_samples ==
		    bee_vec_slot(&first.processes, process - second.processes.at)
			    ->nr_samples_at_peak)
			weigh_live(projection, PEAK, process);
	}
	bee_vec_for_each(process, &second.processes) {
		weigh_live(projection, LIVE, process);
		weigh_live(projection, LIVE_OBJECTS, process);
	}
	bee_heap_clear(&first);
	bee_heap_clear(&second);
}
