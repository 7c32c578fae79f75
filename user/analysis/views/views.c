// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/views/views.h"

#include <errno.h>

#include "analysis/views/cpu_view.h"
#include "analysis/views/health.h"
#include "analysis/views/heap_notes.h"
#include "analysis/views/heap_view.h"
#include "analysis/views/scope_views.h"
#include "analysis/views/time_views.h"

#define OFF_CPU_NEEDS (BEE_RECORDED_SCHED | BEE_RECORDED_OFFCPU_STACKS)

static const struct {
	const char *name;
	struct bee_view (*begin)(struct bee_weigher *weigher);
	uint32_t needs; /* enum bee_recorded */
	const char *remedy;
	uint32_t event; /* if not 0, there must be one of this type */
} views[BEE_NR_VIEWS] = {
	[BEE_VIEW_CPU] = { "cpu", bee_cpu_view_begin, BEE_RECORDED_SAMPLES,
			   "record with -S timer, or choose another --view" },
	[BEE_VIEW_OFF_CPU] = { "off-cpu", bee_off_cpu_view_begin, OFF_CPU_NEEDS,
			       "record with -S offcpu" },
	[BEE_VIEW_WALL] = { "wall", bee_wall_view_begin, OFF_CPU_NEEDS | BEE_RECORDED_SAMPLES,
			    "record with -S timer,offcpu" },
	[BEE_VIEW_WAKER] = { "waker", bee_waker_view_begin,
			     OFF_CPU_NEEDS | BEE_RECORDED_WAKER_STACKS,
			     "record with -S offcpu,waker" },
	[BEE_VIEW_SCOPES] = { "scopes", bee_scopes_view_begin, BEE_RECORDED_SCOPES,
			      "record a program that links libbeescope, with --view scopes",
			      BEE_EVENT_SCOPE_BEGIN },
	[BEE_VIEW_HEAP] = { "heap", bee_heap_view_begin, BEE_RECORDED_SCOPES,
			    NULL /* depends on the capture */, BEE_EVENT_ALLOC },
};

const char *bee_view_name(enum bee_view_kind view)
{
	return views[view].name;
}

uint32_t bee_view_needs(enum bee_view_kind view)
{
	return views[view].needs;
}

static bool is_recorded(const struct bee_timeline *timeline, enum bee_view_kind view)
{
	return !(~timeline->capture->machine.recorded & views[view].needs);
}

bool bee_view_is_held(struct bee_timeline *timeline, enum bee_view_kind view)
{
	return is_recorded(timeline, view) &&
	       (!views[view].event || timeline->health->events[views[view].event]);
}

static bool is_chosen_by_marks(const struct bee_timeline *timeline)
{
	return !timeline->filter->has_view &&
	       timeline->capture->machine.recorded == BEE_RECORDED_SCOPES;
}

enum bee_view_kind bee_view_chosen(struct bee_timeline *timeline)
{
	uint32_t recorded = timeline->capture->machine.recorded;

	if (is_chosen_by_marks(timeline))
		return !bee_view_is_held(timeline, BEE_VIEW_SCOPES) &&
				       bee_view_is_held(timeline, BEE_VIEW_HEAP) ?
			       BEE_VIEW_HEAP :
			       BEE_VIEW_SCOPES;
	if (timeline->filter->has_view || recorded & BEE_RECORDED_SAMPLES)
		return timeline->filter->view;
	return bee_view_is_held(timeline, BEE_VIEW_OFF_CPU) ? BEE_VIEW_OFF_CPU : BEE_VIEW_CPU;
}

bool bee_view_may_be_wanted(struct bee_timeline *timeline, enum bee_view_kind view, bool wants_all)
{
	if (view == BEE_VIEW_OFF_CPU && timeline->filter->weighs_bare_waits)
		return timeline->capture->machine.recorded & BEE_RECORDED_SCHED;
	return is_recorded(timeline, view) && (wants_all || is_chosen_by_marks(timeline));
}

static const char *remedy_for(struct bee_timeline *timeline, enum bee_view_kind view)
{
	if (timeline->capture->machine.source != BEE_FROM_PERF_FILE)
		return views[view].remedy ?: bee_heap_remedy(timeline);
	if (view == BEE_VIEW_SCOPES || view == BEE_VIEW_HEAP)
		return "perf cannot record that, so record with beeread";
	return "record with 'perf record -a -g -e cpu-clock -e sched:sched_switch -e sched:sched_waking'";
}

int bee_view_check_chosen(struct bee_timeline *timeline, struct bee_error *err)
{
	enum bee_view_kind view = bee_view_chosen(timeline);

	/* Unasked for, an empty view does no harm. */
	if (timeline->filter->has_view ? !bee_view_is_held(timeline, view) :
					 !is_recorded(timeline, view))
		return bee_fail(err, ENODATA, "%s lacks what the %s view needs; %s",
				timeline->capture->path, views[view].name,
				remedy_for(timeline, view));
	return 0;
}

struct bee_view bee_view_begin(struct bee_weigher *weigher)
{
	return views[weigher->kind].begin(weigher);
}
