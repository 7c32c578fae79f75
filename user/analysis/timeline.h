/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A capture's events, narrowed to what the user asked for. */
#ifndef BEE_ANALYSIS_TIMELINE_H
#define BEE_ANALYSIS_TIMELINE_H

#include "analysis/names.h"
#include "capture/reader.h"

/* Zeroed, it lets everything through. */
struct bee_timeline_filter {
	uint64_t duration_ns; /* from the start; 0 for all */
};

struct bee_timeline {
	struct bee_capture *capture;
	struct bee_namer *namer;
	uint64_t start_ns, end_ns; /* what the filter leaves of the capture's time */
	bool ends_early; /* the capture goes on past @end_ns */
	bool is_over;
};

/* @capture must outlive the timeline. The namer is the timeline's own. */
struct bee_timeline *bee_timeline_create(struct bee_capture *capture,
					 const struct bee_timeline_filter *filter,
					 const struct bee_naming_options *naming);
void bee_timeline_destroy(struct bee_timeline *timeline);

/* Goes to the first event, and gives it. An event is valid until the next; NULL is the end. */
const struct bee_event *bee_timeline_first(struct bee_timeline *timeline);
const struct bee_event *bee_timeline_next(struct bee_timeline *timeline);

#define bee_timeline_for_each(event, timeline)                                    \
	for (const struct bee_event *event = bee_timeline_first(timeline); event; \
	     event = bee_timeline_next(timeline))

/* As of the latest event, and never empty: "[idle]" for thread 0, "[unknown]" if it has none. */
const char *bee_timeline_thread_name(const struct bee_timeline *timeline, uint32_t thread);

#endif
