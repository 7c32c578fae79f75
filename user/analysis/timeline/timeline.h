/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A capture's events, narrowed to what the user asked for. */
#ifndef BEE_ANALYSIS_TIMELINE_TIMELINE_H
#define BEE_ANALYSIS_TIMELINE_TIMELINE_H

#include "analysis/timeline/filter.h"
#include "analysis/naming/names.h"
#include "analysis/timeline/initial_state.h"
#include "base/buf.h"
#include "capture/reader.h"

struct bee_timeline {
	struct bee_capture *capture;
	struct bee_namer *namer;
	const struct bee_timeline_filter *filter;
	uint64_t start_ns, end_ns; /* what the filter leaves of the capture's time */
	bool ends_early; /* the capture goes on past @end_ns */
	bool hides_threads;
	struct bee_health *health; /* see bee_health_begin() */

	/* The state of the current pass. */
	bool is_over;
	bool is_in_damage;
	const struct bee_event *after_damage, *after_opening; /* read ahead, and not yet given */
	struct bee_event damage, culprit;
	struct bee_event_list opening;
	size_t nr_opened;
	BEE_VEC(uint32_t) process_names; /* texts, by process */
	struct bee_filter_cache filter_cache;
};

/* @capture and @filter must outlive the timeline. The namer is the timeline's own. */
struct bee_timeline *bee_timeline_create(struct bee_capture *capture,
					 const struct bee_timeline_filter *filter,
					 const struct bee_naming_options *naming);
void bee_timeline_destroy(struct bee_timeline *timeline);
/* Fails if the filter asks for a time or a CPU that the capture does not have. */
int bee_timeline_check(const struct bee_timeline *timeline, struct bee_error *err);

/*
 * For whoever feeds the views: they do not call these.
 *
 * Goes to the first event, and gives it. An event is valid until the next; NULL is the end. Damage
 * to the file shows as any other loss does: one event opens the gap, and one closes it. A window
 * opens as a capture does, with the threads and what each is doing.
 *
 * Of hidden threads and CPUs only the samples are left out; a hidden thread's come as
 * BEE_EVENT_CULPRIT. The other events are needed to follow what is shown, so ask the functions below before showing them.
 */
const struct bee_event *bee_timeline_first(struct bee_timeline *timeline);
const struct bee_event *bee_timeline_next(struct bee_timeline *timeline);

/* By the names that it has now. Thread 0 is idle. */
static inline bool bee_timeline_shows_thread(struct bee_timeline *timeline, uint32_t thread)
{
	return !timeline->hides_threads || bee_filter_cache_passes(timeline, thread);
}

static inline bool bee_timeline_shows_cpu(const struct bee_timeline *timeline, uint32_t cpu)
{
	const struct bee_timeline_filter *filter = timeline->filter;

	return !filter->cpus.len || (cpu < filter->cpus.len && filter->cpus.at[cpu]);
}

/* Whether it is on a CPU that is shown, and is about that CPU or a thread that is shown. */
bool bee_timeline_shows_event(struct bee_timeline *timeline, const struct bee_event *event);

static inline const struct bee_process_info *bee_timeline_process_of(
	const struct bee_timeline *timeline, uint32_t thread)
{
	return &timeline->capture->processes.at[timeline->capture->threads.at[thread].process];
}

/* The path of its process's cgroup as of the latest event, or "". */
static inline const char *bee_timeline_cgroup(const struct bee_timeline *timeline, uint32_t thread)
{
	return bee_capture_text(timeline->capture,
				bee_timeline_process_of(timeline, thread)->cgroup);
}

/* Whether it is shown, and the recording was about it: under -p, others are there by the way. */
bool bee_timeline_follows(struct bee_timeline *timeline, uint32_t thread);

/* As of the latest event, and never empty: "[idle]" for thread 0, "[unknown]" if it has none. */
const char *bee_timeline_thread_name(const struct bee_timeline *timeline, uint32_t thread);
/* Its main thread's name, or else its executable's. */
const char *bee_timeline_process_name(const struct bee_timeline *timeline, uint32_t process);

#endif
