/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How far a timeline can be trusted: what it holds, which stacks are cut, and what was lost. */
#ifndef BEE_ANALYSIS_VIEWS_HEALTH_H
#define BEE_ANALYSIS_VIEWS_HEALTH_H

#include "analysis/profile/table.h"
#include "analysis/views/jit_notes.h"
#include "analysis/views/runtime_notes.h"
#include "analysis/views/view.h"

#define BEE_MAX_BLAMED_FILES 3
#define BEE_MAX_HEAP_CULPRITS 5

struct bee_blame {
	uint32_t file;
	uint64_t stacks; /* 0 marks an unused entry */
};

/* The first few files that had a heap go unsampled, for one cause. */
struct bee_heap_culprits {
	uint32_t texts[BEE_MAX_HEAP_CULPRITS];
	size_t count;
	bool has_more;
};

struct bee_health {
	uint64_t events[BEE_NR_EVENT_TYPES];
	uint64_t idle_samples;
	uint64_t unknown_wakers;
	uint64_t slowed_samples; /* taken at a lower rate, for --max-overhead */
	uint32_t max_slowdown;
	bool shows_only_unfollowed; /* the filters leave threads, but none that had stacks taken */
	uint32_t cutoff; /* enum bee_cutoff */
	uint64_t sampled_ns; /* what a clock's samples stand for */
	uint64_t late_ns; /* the part of that in which the timer was held off */
	uint32_t overhead_ppm; /* 0 if not known */
	uint64_t
		deep_stacks; /* of those cut at --stack-bytes, the ones that @needed_stack_bytes mends */
	uint32_t needed_stack_bytes;
	uint64_t user_stacks; /* whole or cut; of samples, switches and wakings */
	struct {
		uint64_t stacks;
		struct bee_blame blamed[BEE_MAX_BLAMED_FILES]; /* where most of them end */
	} stops[BEE_NR_STOPS];
	struct {
		uint64_t count;
		uint64_t without_ring; /* those of them on a CPU that had just come online */
		uint64_t unfinished_gaps; /* what they hide is not in the count */
	} losses[BEE_NR_LOSSES];
	uint64_t lost_marks[BEE_NR_MARK_LOSSES];
	struct bee_heap_culprits heap_culprits[BEE_NR_HEAP_LOSSES];
	struct bee_runtime_lacks runtimes;
	struct bee_unnamed_jit unnamed_jit;
	uint64_t produced, delivered; /* 0 if not known */
};

/*
 * Makes the timeline's @health. Other views depend on it, so it goes first. Its counts of events are
 * always up to date, and the rest is once it has finished.
 */
struct bee_view bee_health_begin(struct bee_timeline *timeline);

/* Adds a note for each thing that went badly, with its remedy. */
void bee_health_add_notes(struct bee_timeline *timeline, struct bee_report *report);

bool bee_health_has_losses(const struct bee_health *health);
/* Rounded down to a tenth of a percent, so that 100% means all. There must be user stacks. */
double bee_health_whole_share(const struct bee_health *health);
/* One word, such as "no-rule". */
const char *bee_stop_key(enum bee_stop stop);

#endif
