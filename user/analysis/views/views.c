// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/views/views.h"

#include <errno.h>

#include "analysis/timeline/arguments.h"
#include "analysis/views/health.h"
#include "analysis/views/heap_notes.h"
#include "analysis/views/projection.h"
#include "analysis/timeline/sample_time.h"
#include "analysis/views/sched_report.h"
#include "analysis/views/scope_views.h"
#include "analysis/views/time_views.h"
#include "analysis/views/source_notes.h"

#define OFF_CPU_NEEDS (BEE_RECORDED_SCHED | BEE_RECORDED_OFFCPU_STACKS)

static void fill_cpu(struct bee_projection *projection)
{
	struct bee_timeline *timeline = projection->timeline;
	const struct bee_machine *machine = &timeline->capture->machine;
	struct bee_profile_view about = { "cpu", "CPU", BEE_UNIT_COUNT, "samples" };
	bool is_clock = bee_samples_a_clock(timeline->capture);
	uint32_t view;

	if (!is_clock)
		about.title = about.counted =
			bee_capture_text(timeline->capture, machine->sample_event);
	else if (machine->sample_hz)
		about.period_ns = BEE_NS_PER_S / machine->sample_hz;
	if (!is_clock && !machine->sample_hz)
		about.counted = "hits";
	view = bee_profile_add_view(projection->profile, &about);
	bee_timeline_for_each(event, timeline) {
		const char *sampler;
		uint32_t stack;

		if (event->type != BEE_EVENT_SAMPLE)
			continue;
		stack = bee_project_stack(projection, event->sample.stack);
		if (!event->thread && !stack)
			stack = bee_project_marker(projection, 0, BEE_IDLE);
		sampler = bee_sampler_name(timeline, event->sample.sampler);
		if (sampler)
			stack = bee_project_marker(projection, stack, sampler);
		bee_profile_add_weight(projection->profile, view,
				       bee_project_thread(projection, event->thread, event->cpu),
				       stack, event->time_ns - timeline->start_ns,
				       is_clock ? (double)bee_sample_periods(timeline, event) :
						  (double)event->sample.period);
	}
}

static const struct {
	const char *name;
	void (*fill)(struct bee_projection *projection);
	uint32_t needs; /* enum bee_recorded */
	const char *remedy;
	uint32_t event; /* if not 0, there must be one of this type */
} views[BEE_NR_VIEWS] = {
	[BEE_VIEW_CPU] = { "cpu", fill_cpu, BEE_RECORDED_SAMPLES,
			   "record with -S timer, or choose another --view" },
	[BEE_VIEW_OFF_CPU] = { "off-cpu", bee_fill_off_cpu, OFF_CPU_NEEDS,
			       "record with -S offcpu" },
	[BEE_VIEW_WALL] = { "wall", bee_fill_wall, OFF_CPU_NEEDS | BEE_RECORDED_SAMPLES,
			    "record with -S timer,offcpu" },
	[BEE_VIEW_WAKER] = { "waker", bee_fill_waker, OFF_CPU_NEEDS | BEE_RECORDED_WAKER_STACKS,
			     "record with -S offcpu,waker" },
	[BEE_VIEW_SCOPES] = { "scopes", bee_fill_scopes, BEE_RECORDED_SCOPES,
			      "record a program that links libbeescope, with --view scopes",
			      BEE_EVENT_SCOPE_BEGIN },
	[BEE_VIEW_HEAP] = { "heap", bee_fill_heap, BEE_RECORDED_SCOPES,
			    NULL /* depends on the capture */, BEE_EVENT_ALLOC },
};

const char *bee_view_name(enum bee_view view)
{
	return views[view].name;
}

uint32_t bee_view_needs(enum bee_view view)
{
	return views[view].needs;
}

bool bee_view_is_held(struct bee_timeline *timeline, enum bee_view view)
{
	return !(~timeline->capture->machine.recorded & views[view].needs) &&
	       (!views[view].event || bee_health_of(timeline)->events[views[view].event]);
}

enum bee_view bee_view_chosen(struct bee_timeline *timeline)
{
	uint32_t recorded = timeline->capture->machine.recorded;

	if (timeline->filter->has_view || recorded & BEE_RECORDED_SAMPLES)
		return timeline->filter->view;
	if (recorded != BEE_RECORDED_SCOPES)
		return bee_view_is_held(timeline, BEE_VIEW_OFF_CPU) ? BEE_VIEW_OFF_CPU :
								      BEE_VIEW_CPU;
	return !bee_view_is_held(timeline, BEE_VIEW_SCOPES) &&
			       bee_view_is_held(timeline, BEE_VIEW_HEAP) ?
		       BEE_VIEW_HEAP :
		       BEE_VIEW_SCOPES;
}

/* The followed command, or else the host. The timeline must be at its end. */
static void add_title(struct bee_timeline *timeline, struct bee_profile *profile)
{
	const struct bee_capture *capture = timeline->capture;
	uint32_t followed_pid = capture->machine.followed_pid;
	struct bee_buf scratch = { 0 };
	const char *title = "";

	for (uint32_t id = 1; followed_pid && !*title && id < capture->processes.len; id++)
		if (capture->processes.at[id].pid == followed_pid)
			title = bee_join_words(bee_shown_arguments(timeline, id), &scratch);
	profile->is_title_private |= timeline->is_private;
	profile->title = bee_profile_add_text(
		profile, *title ? title : bee_capture_text(capture, capture->machine.hostname));
	bee_vec_free(&scratch);
}

static void add_facts(struct bee_timeline *timeline, struct bee_report *report)
{
	const struct bee_capture *capture = timeline->capture;
	const struct bee_machine *machine = &capture->machine;
	const struct bee_health *health = bee_health_of(timeline);

	bee_report_text(report, "host", "Host", bee_capture_text(capture, machine->hostname));
	bee_report_text(report, "kernel", "Kernel", bee_capture_text(capture, machine->release));
	if (machine->source)
		bee_report_text(report, "source", "Source", bee_source_name(machine));
	bee_report_number(report, "duration", "Duration", BEE_UNIT_NS,
			  (double)(timeline->end_ns - timeline->start_ns));
	if ((machine->recorded & BEE_RECORDED_SAMPLES) && machine->sample_hz)
		bee_report_number(report, "sample_hz", "Rate (Hz)", BEE_UNIT_COUNT,
				  machine->sample_hz);
	if (health->late_ns)
		bee_report_number(report, "sampled_late", "Sampled late", BEE_UNIT_NS,
				  (double)health->late_ns);
	if (health->user_stacks)
		bee_report_number(report, "whole_stacks", "Whole stacks", BEE_UNIT_SHARE,
				  bee_health_whole_share(health));
}

int bee_view_check_chosen(struct bee_timeline *timeline, struct bee_error *err)
{
	enum bee_view view = bee_view_chosen(timeline);

	/* Unasked for, an empty view does no harm. */
	if (timeline->filter->has_view ? !bee_view_is_held(timeline, view) :
					 ~timeline->capture->machine.recorded & views[view].needs)
		return bee_fail(err, ENODATA, "%s lacks what the %s view needs; %s",
				timeline->capture->path, views[view].name,
				views[view].remedy ?: bee_heap_remedy(timeline));
	return 0;
}

void bee_view_add(struct bee_timeline *timeline, enum bee_view view, struct bee_profile *profile)
{
	struct bee_projection projection = bee_projection_of(timeline, profile);

	views[view].fill(&projection);
	bee_projection_free(&projection);
}

void bee_profile_describe(struct bee_timeline *timeline, struct bee_profile *profile)
{
	const struct bee_machine *machine = &timeline->capture->machine;

	bee_health_add_notes(timeline, &profile->report);
	if (profile->report.facts.len)
		return;
	profile->start_realtime_ns =
		machine->start_realtime_ns + (timeline->start_ns - machine->start_ns);
	add_title(timeline, profile);
	add_facts(timeline, &profile->report);
}
