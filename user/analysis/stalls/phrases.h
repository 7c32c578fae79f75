/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The pieces of which a finding's sentences are made. Functions that take @text append to it. */
#ifndef BEE_ANALYSIS_STALLS_PHRASES_H
#define BEE_ANALYSIS_STALLS_PHRASES_H

#include "analysis/timeline/timeline.h"

struct bee_link;
struct bee_past;

/* Where a link's time went. The texts are clean, and empty if they are not known. */
struct bee_whereabouts {
	struct bee_buf function; /* the program's own */
	struct bee_buf
		callers; /* that, and its callers for as long as their names only say "wait" */
	struct bee_buf object; /* or the library's function that was running */
	struct bee_buf stack;
	struct bee_buf gist; /* the stack's innermost named functions of the program's own */
	bool is_mixed; /* only most of the samples were there */
};

struct bee_whereabouts bee_whereabouts_of(struct bee_past *past, const struct bee_link *link);
/* For a thread that left its CPU at @stack without blocking. */
struct bee_whereabouts bee_whereabouts_at(struct bee_timeline *timeline, uint32_t stack);
void bee_whereabouts_free(struct bee_whereabouts *place);

void bee_add_words(struct bee_buf *text, const char *format, ...) BEE_PRINTF(2, 3);
/* "api (812)" */
void bee_add_thread(struct bee_buf *text, const struct bee_timeline *timeline, uint32_t thread);
/* "14:02:07 UTC" */
void bee_add_clock_time(struct bee_buf *text, const struct bee_timeline *timeline,
			uint64_t time_ns);
/* "in fsync of /data/journal, under write_batch", "throttled in cgroup /batch" */
void bee_add_doing(struct bee_buf *text, struct bee_past *past, const struct bee_link *link);
/* "on the mutex `cache_lock`", "waiting for fsync of /data/journal" */
void bee_add_waiting(struct bee_buf *text, struct bee_past *past, const struct bee_link *link);

static inline struct bee_amount bee_duration(uint64_t ns)
{
	return bee_amount(BEE_UNIT_NS, (double)ns);
}

static inline uint64_t bee_since_start_ns(const struct bee_timeline *timeline, uint64_t time_ns)
{
	return time_ns - BEE_MIN(time_ns, timeline->capture->start_ns);
}

#endif
