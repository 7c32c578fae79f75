/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Cuts each thread's life into intervals: running, waiting for a CPU, throttled or blocked. */
#ifndef BEE_ANALYSIS_TIMELINE_STATES_H
#define BEE_ANALYSIS_TIMELINE_STATES_H

#include "analysis/timeline/spans.h"

enum bee_activity {
	BEE_ABSENT, /* not yet seen, or dead; never reported */
	BEE_UNKNOWN, /* a loss may hide what it did */
	BEE_RUNNING,
	BEE_RUNNABLE, /* woken or new, and waiting for a CPU */
	BEE_PREEMPTED, /* it left its CPU without blocking, and waits to get one again */
	BEE_BLOCKED,
	BEE_THROTTLED, /* it could run, but its cgroup has used up its share of CPU time */
	BEE_NR_ACTIVITIES
};

struct bee_waker {
	bool is_known;
	uint8_t context; /* enum bee_wake_context */
	uint32_t thread; /* 0 for an interrupt: the thread that it landed on had no part in it */
	uint32_t interrupt; /* text: its name, if interrupts were recorded */
	uint32_t stack; /* a thread's, if known */
};

enum bee_ending {
	BEE_ENDED, /* by what the thread did next */
	BEE_ENDED_BY_LOSS,
	BEE_UNENDED, /* it goes on past the timeline */
};

struct bee_interval {
	uint32_t thread;
	uint8_t activity; /* enum bee_activity */
	uint8_t state; /* enum bee_thread_state, when blocked */
	uint8_t ending; /* enum bee_ending */
	bool is_clipped; /* it began before @start_ns */
	uint32_t cpu; /* where it runs, where it blocked, or where it queued the longest */
	uint32_t stack; /* where it left its CPU, if known; none when running or unknown */
	uint32_t wait; /* what a blocked one is on, if known: see waits.h */
	uint32_t holder; /* thread: who was last seen to hold that lock, if anyone */
	uint32_t cgroup; /* text, when throttled: the one whose limit it is */
	uint64_t start_ns, end_ns;
	uint64_t earlier_ns; /* how long before @start_ns it began, if that is known */
	struct bee_waker waker; /* what ended a blocked one, or began a runnable one */
};

struct bee_thread_status {
	struct bee_interval now;
	struct bee_waker early_waker; /* came while the thread was still on its CPU */
	uint32_t queue_cpu; /* while it waits for a CPU */
	uint64_t queued_ns, longest_stay_ns;
	bool has_migrated;
	bool was_seen; /* an event has told its state */
};

struct bee_cpu_status {
	uint32_t thread; /* 0 if idle or not known */
	uint64_t since_ns;
	bool is_known, is_in_gap;
};

/* Set the first three fields, and zero the rest. */
struct bee_states {
	/*
	 * A thread's intervals come in order and leave no holes, each as soon as it has ended. Some
	 * take no time. May be NULL.
	 */
	void (*on_interval)(void *context, const struct bee_interval *interval);
	void *context;
	uint64_t start_ns; /* the timeline's */

	struct bee_spans spans; /* fed by bee_states_add(); its callback is free for the caller */
	BEE_VEC(struct bee_thread_status) threads;
	BEE_VEC(struct bee_cpu_status) cpus;
	uint32_t nr_gaps; /* open ones */
	uint64_t last_loss_ns;
};

/* Takes every event of the timeline. Gives what bee_spans_add() gives. */
bool bee_states_add(struct bee_states *states, const struct bee_event *event);
/* Reports the intervals and spans that are still open, and frees the memory. */
void bee_states_finish(struct bee_states *states, uint64_t end_ns);

/*
 * The interval that @thread is in, which has no end yet. Valid until the next call. A blocked one
 * can still be reported as runnable: when its waking turns out to have preceded its switch. A
 * wait for a CPU can still be reported as throttled, in whole or in part.
 */
static inline const struct bee_interval *bee_states_now(struct bee_states *states, uint32_t thread)
{
	return &bee_vec_slot(&states->threads, thread)->now;
}

static inline bool bee_waits_for_cpu(const struct bee_interval *interval)
{
	return interval->activity == BEE_RUNNABLE || interval->activity == BEE_PREEMPTED;
}

#endif
