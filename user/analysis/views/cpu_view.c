// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/views/cpu_view.h"

#include "analysis/timeline/sample_events.h"
#include "analysis/timeline/sample_time.h"

struct cpu_view {
	struct bee_weigher *weigher;
	uint32_t index; /* in the profile */
	bool is_clock;
};

static void add_event(void *self, const struct bee_event *event)
{
	if (event->type != BEE_EVENT_SAMPLE)
		return;

	const struct cpu_view *view = self;
	struct bee_weigher *weigher = view->weigher;
	const struct bee_timeline *timeline = weigher->timeline;
	const char *sampler = bee_sampler_name(timeline->capture, event->sample.sampler);
	uint32_t stack = bee_project_stack(weigher->projection, event->sample.stack);

	if (!event->thread && !stack)
		stack = bee_project_marker(weigher->projection, 0, BEE_IDLE);
	if (sampler)
		stack = bee_project_marker(weigher->projection, stack, sampler);
	bee_profile_add_weight(weigher->profile, view->index,
			       bee_weigher_thread(weigher, event->thread, event->cpu), stack,
			       event->time_ns - timeline->start_ns,
			       view->is_clock ? (double)bee_sample_periods(timeline, event) :
						(double)event->sample.period);
}

struct bee_view bee_cpu_view_begin(struct bee_weigher *weigher)
{
	const struct bee_capture *capture = weigher->timeline->capture;
	const struct bee_machine *machine = &capture->machine;
	struct bee_profile_view about = {
		.name = "cpu", .title = "CPU", .unit = BEE_UNIT_COUNT, .counted = "samples"
	};
	struct cpu_view *view = bee_new(struct cpu_view);
	struct bee_buf events = { 0 };

	view->weigher = weigher;
	view->is_clock = bee_samples_a_clock(capture);
	if (!view->is_clock)
		about.title = about.counted = bee_join_sample_events(capture, &events);
	else if (machine->sample_hz)
		about.period_ns = BEE_NS_PER_S / machine->sample_hz;
	if (!view->is_clock && !machine->sample_hz)
		about.counted = "hits";
	view->index = bee_weigher_add_view(weigher, about);
	bee_vec_free(&events);
	return (struct bee_view){ .self = view, .add = add_event, .finish = free };
}
