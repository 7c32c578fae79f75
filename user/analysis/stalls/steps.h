/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Remembers what each thread has done, in bounded memory. Short steps are merged as they age, so a
 * stretch that ends now is known to within a few percent of its length, however long it is.
 */
#ifndef BEE_ANALYSIS_STALLS_STEPS_H
#define BEE_ANALYSIS_STALLS_STEPS_H

#include "analysis/profile/finding.h"
#include "base/map.h"

enum bee_step_end {
	BEE_STEP_UNWOKEN,
	BEE_STEP_WOKEN_BY_THREAD,
	BEE_STEP_WOKEN_BY_SOFTIRQ, /* which ran on top of the thread @other, if any */
	BEE_STEP_WOKEN_BY_INTERRUPT,
	BEE_STEP_MERGED, /* it is the sum of several near this time, with no wakers or CPUs */
};

struct bee_step {
	uint64_t start_ns, end_ns;
	uint8_t kind; /* enum bee_cause_kind */
	uint8_t state; /* enum bee_thread_state, when blocked; or dead, when unknown */
	uint8_t end; /* enum bee_step_end */
	uint32_t stack, wait; /* when blocked */
	uint32_t other; /* by kind: the waker, the CPU, or the text of a cgroup or an interrupt */
	uint32_t holder; /* thread: the last that was seen to hold the lock */
};

/* Whether two waits at one stack may be on one object. Through perf, a short one has none. */
static inline bool bee_may_be_same_wait(uint32_t one, uint32_t other)
{
	return one == other || !one || !other;
}

struct bee_kept_sample {
	uint64_t time_ns;
	uint32_t stack, weight;
};

struct bee_thread_steps {
	BEE_VEC(struct bee_step) steps; /* in order */
	BEE_VEC(struct bee_kept_sample) samples;
	bool is_dead;
};

/* A zeroed one is empty. */
struct bee_steps {
	BEE_VEC(struct bee_thread_steps) threads;
	unsigned int nr_halvings; /* of what a thread may keep */
	size_t live_bytes, dead_bytes;
	BEE_VEC(uint32_t) dead; /* threads, in the order of their deaths */
};

void bee_steps_add(struct bee_steps *all, uint32_t thread, const struct bee_step *step);
void bee_steps_add_sample(struct bee_steps *all, uint32_t thread, struct bee_kept_sample sample);
/* Its steps are kept for a while, as it may be why another thread waits. */
void bee_steps_bury(struct bee_steps *all, uint32_t thread);
void bee_steps_free(struct bee_steps *all);

/* The index of the first step that ends after @time_ns. */
size_t bee_steps_find(const struct bee_thread_steps *kept, uint64_t time_ns);
/* Adds the weights of the samples between the two times to @weights, by stack. */
void bee_steps_weigh(const struct bee_thread_steps *kept, uint64_t start_ns, uint64_t end_ns,
		     struct bee_map *weights);

static inline struct bee_thread_steps *bee_steps_of(struct bee_steps *all, uint32_t thread)
{
	return bee_vec_slot(&all->threads, thread);
}

#endif
