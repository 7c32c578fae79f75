// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/views.h"

#include <errno.h>

#include "analysis/health.h"
#include "analysis/projection.h"

static void fill_cpu(struct bee_projection *projection)
{
	struct bee_timeline *timeline = projection->timeline;
	uint32_t hz = timeline->capture->machine.sample_hz;
	struct bee_profile_view about = { "cpu", "CPU", BEE_UNIT_COUNT, "samples",
					  hz ? BEE_NS_PER_S / hz : 0 };
	uint32_t view = bee_profile_add_view(projection->profile, &about), idle = 0;

	bee_timeline_for_each(event, timeline) {
		uint32_t stack;

		if (event->type != BEE_EVENT_SAMPLE)
			continue;
		stack = bee_project_stack(projection, event->sample.stack);
		if (!event->thread && !stack)
			stack = idle = idle ? idle : bee_project_marker(projection, 0, BEE_IDLE);
		bee_profile_add_weight(projection->profile, view,
				       bee_project_thread(projection, event->thread), stack,
				       event->time_ns - timeline->start_ns, 1);
	}
}

static const struct {
	void (*fill)(struct bee_projection *projection);
	uint32_t needs; /* enum bee_recorded */
	const char *lack;
} views[BEE_NR_VIEWS] = {
	[BEE_VIEW_CPU] = { fill_cpu, BEE_RECORDED_SAMPLES, "holds no samples; record it again" },
};

/* The followed command, or else the host. The timeline must be at its end. */
static void add_title(const struct bee_timeline *timeline, struct bee_profile *profile)
{
	const struct bee_capture *capture = timeline->capture;
	uint32_t followed_pid = capture->machine.followed_pid;
	struct bee_buf scratch = { 0 };
	const char *title = "";

	for (uint32_t id = 1; followed_pid && !*title && id < capture->processes.len; id++)
		if (capture->processes.at[id].pid == followed_pid)
			title = bee_timeline_command_line(timeline, id, &scratch);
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
	bee_report_number(report, "duration", "Duration", BEE_UNIT_NS,
			  (double)(timeline->end_ns - timeline->start_ns));
	bee_report_number(report, "sample_hz", "Rate (Hz)", BEE_UNIT_COUNT, machine->sample_hz);
	if (health->user_stacks)
		bee_report_number(report, "whole_stacks", "Whole stacks", BEE_UNIT_SHARE,
				  bee_health_whole_share(health));
}

int bee_view_fill(struct bee_timeline *timeline, enum bee_view view, struct bee_profile *profile,
		  struct bee_error *err)
{
	const struct bee_machine *machine = &timeline->capture->machine;
	struct bee_projection projection = { timeline, profile };
	bool is_first = !profile->views.len;

	if (~machine->recorded & views[view].needs)
		return bee_fail(err, ENODATA, "%s %s", timeline->capture->path, views[view].lack);
	profile->duration_ns += timeline->end_ns - timeline->start_ns;
	views[view].fill(&projection);
	bee_projection_free(&projection);
	if (is_first) {
		profile->start_realtime_ns =
			machine->start_realtime_ns + (timeline->start_ns - machine->start_ns);
		add_title(timeline, profile);
		add_facts(timeline, &profile->report);
	}
	bee_health_add_notes(timeline, &profile->report);
	return 0;
}
