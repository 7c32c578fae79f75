/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Adds up where the time of each thread and each CPU went. */
#ifndef BEE_ANALYSIS_VIEWS_SCHED_STATS_H
#define BEE_ANALYSIS_VIEWS_SCHED_STATS_H

#include "analysis/views/histogram.h"
#include "analysis/timeline/cpu_history.h"
#include "analysis/views/view.h"

#define BEE_LONGEST_WAITS 10

/* A wait for a CPU; or for a trigger, also a block. */
struct bee_stall {
	uint32_t thread, cpu;
	uint64_t start_ns, waited_ns;
	bool was_preempted;
	bool is_partial; /* its start or its end was not seen, so it lasted at least this long */
	bool is_block;
	uint32_t stack, wait; /* a block's */
	uint32_t cgroup; /* text: the one whose limit took @throttled_ns of it */
	uint64_t throttled_ns;
	struct bee_holder holder;
	const char *holder_name; /* as it was then */
};

struct bee_thread_stats {
	uint64_t ns[BEE_NR_ACTIVITIES];
	uint64_t switches, preemptions; /* away from the thread */
	uint64_t migrations;
	uint64_t counts[BEE_NR_COUNTERS];
	struct bee_histogram latencies; /* from a waking to the CPU */
	struct bee_stall worst; /* of those */
};

struct bee_cpu_stats {
	uint64_t busy_ns, idle_ns; /* interrupts included */
	uint64_t busy_irq_ns, idle_irq_ns, softirq_ns; /* the first two include the third */
	uint64_t switches;
	uint32_t node;
	bool has_node;
	uint64_t counted_ns; /* up to here */
};

struct bee_tally {
	uint32_t key[4];
	uint64_t ns, count, longest_ns;
};

struct bee_tallies {
	struct bee_intern keys;
	BEE_VEC(struct bee_tally) rows;
};

struct bee_sched_stats {
	BEE_VEC(struct bee_thread_stats) threads;
	BEE_VEC(struct bee_cpu_stats) cpus;
	struct bee_tallies blockings; /* by thread and stack */
	struct bee_tallies wakers; /* by thread, and its waker's context, thread and interrupt */
	struct bee_tallies spans; /* by kind and name */
	struct bee_stall longest[BEE_LONGEST_WAITS]; /* in order; a thread of 0 ends them */
	struct bee_stall trigger; /* the first; a thread of 0 if there is none */
};

/* @out is complete once the view has finished. */
struct bee_view bee_sched_stats_begin(struct bee_timeline *timeline, struct bee_sched_stats *out);
void bee_sched_stats_free(struct bee_sched_stats *stats);

/* Instructions per cycle, of counts in the order of the machine's counters; or NAN. */
double bee_ipc(const struct bee_capture *capture, const uint64_t *counts);

#endif
