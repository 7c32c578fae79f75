/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A capture's events, narrowed to what the user asked for. */
#ifndef BEE_ANALYSIS_TIMELINE_H
#define BEE_ANALYSIS_TIMELINE_H

#include "analysis/names.h"
#include "base/buf.h"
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
	struct bee_health *health; /* see bee_health_of() */

	/* The state of the current pass. */
	bool is_over;
	bool is_in_damage;
	const struct bee_event *held; /* read ahead, and not yet given */
	struct bee_event made;
	BEE_VEC(uint32_t) process_names; /* texts, by process */
};

/* @capture must outlive the timeline. The namer is the timeline's own. */
struct bee_timeline *bee_timeline_create(struct bee_capture *capture,
					 const struct bee_timeline_filter *filter,
					 const struct bee_naming_options *naming);
void bee_timeline_destroy(struct bee_timeline *timeline);

/*
 * Goes to the first event, and gives it. An event is valid until the next; NULL is the end. Damage
 * to the file shows as any other loss does: one event opens the gap, and one closes it.
 */
const struct bee_event *bee_timeline_first(struct bee_timeline *timeline);
const struct bee_event *bee_timeline_next(struct bee_timeline *timeline);

#define bee_timeline_for_each(event, timeline)                                    \
	for (const struct bee_event *event = bee_timeline_first(timeline); event; \
	     event = bee_timeline_next(timeline))

/* As of the latest event, and never empty: "[idle]" for thread 0, "[unknown]" if it has none. */
const char *bee_timeline_thread_name(const struct bee_timeline *timeline, uint32_t thread);
/* Its main thread's name, or else its executable's. */
const char *bee_timeline_process_name(const struct bee_timeline *timeline, uint32_t process);
/* Its arguments with spaces between them, in @scratch. Empty if they are not known. */
const char *bee_timeline_command_line(const struct bee_timeline *timeline, uint32_t process,
				      struct bee_buf *scratch);

#endif
