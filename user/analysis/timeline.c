// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/timeline.h"

struct bee_timeline *bee_timeline_create(struct bee_capture *capture,
					 const struct bee_timeline_filter *filter,
					 const struct bee_naming_options *naming)
{
	struct bee_timeline *timeline = bee_new(struct bee_timeline);

	timeline->capture = capture;
	timeline->namer = bee_namer_create(capture, naming);
	timeline->start_ns = capture->start_ns;
	timeline->end_ns = BEE_MAX(capture->end_ns, capture->start_ns);
	if (filter->duration_ns && filter->duration_ns < timeline->end_ns - timeline->start_ns) {
		timeline->end_ns = timeline->start_ns + filter->duration_ns;
		timeline->ends_early = true;
	}
	return timeline;
}

void bee_timeline_destroy(struct bee_timeline *timeline)
{
	if (!timeline)
		return;
	bee_namer_destroy(timeline->namer);
	free(timeline);
}

const struct bee_event *bee_timeline_first(struct bee_timeline *timeline)
{
	bee_capture_rewind(timeline->capture);
	timeline->is_over = false;
	return bee_timeline_next(timeline);
}

const struct bee_event *bee_timeline_next(struct bee_timeline *timeline)
{
	const struct bee_event *event =
		timeline->is_over ? NULL : bee_capture_next(timeline->capture);

	timeline->is_over = !event || (timeline->ends_early && event->time_ns >= timeline->end_ns);
	return timeline->is_over ? NULL : event;
}

const char *bee_timeline_thread_name(const struct bee_timeline *timeline, uint32_t thread)
{
	const struct bee_capture *capture = timeline->capture;
	const char *name = bee_capture_text(capture, capture->threads.at[thread].name);

	if (!thread)
		return "[idle]";
	return *name ? name : "[unknown]";
}
