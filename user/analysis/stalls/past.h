/* SPDX-License-Identifier: GPL-2.0-or-later */
/* All that is remembered of a timeline's events, in order to explain a stall when it ends. */
#ifndef BEE_ANALYSIS_STALLS_PAST_H
#define BEE_ANALYSIS_STALLS_PAST_H

#include "analysis/stalls/locks.h"
#include "analysis/stalls/steps.h"
#include "analysis/timeline/cpu_history.h"

/* After a timeout, a thread that waits again within this time is still in the same wait. */
#define BEE_RETRY_NS BEE_NS_PER_MS

struct bee_thread_past {
	uint32_t parent; /* thread */
	uint64_t born_ns, died_ns; /* 0 if that was not seen */
	bool is_counted; /* among its process's threads */
	uint32_t softirq_host; /* thread: the one on which its latest waking's softirq ran */
	uint64_t unnamed_release_ns; /* when it last released a lock that is not known */
	uint32_t tried_stack; /* where its latest wait, for a lock, has timed out */
	uint64_t tried_ns; /* how long that was; 0 if there is none */

	/* While it runs. */
	uint64_t stepped_ns; /* it has steps up to here */
	uint64_t interrupted_ns, longest_interrupt_ns; /* since then */
	uint32_t interrupt; /* text: the longest's name */
};

struct bee_past {
	struct bee_timeline *timeline;
	/* Gets each interval once it is remembered. A blocked one has its @site. */
	void (*on_interval)(void *context, const struct bee_interval *interval,
			    const struct bee_site *site);
	void *context;
	uint64_t now_ns;

	struct bee_states states;
	struct bee_steps steps;
	struct bee_sites sites;
	struct bee_locks locks;
	struct bee_cpu_history cpus;
	BEE_VEC(struct bee_thread_past) threads;
	BEE_VEC(uint32_t) nr_threads; /* by process */
	struct bee_map main_threads; /* by pid */
};

/* Set the first three fields and zero the rest. It must not move afterwards. */
void bee_past_init(struct bee_past *past);
void bee_past_add(struct bee_past *past, const struct bee_event *event);
/* The timeline has ended: counts the waits for locks that still go on. */
void bee_past_count_unended(struct bee_past *past);
void bee_past_free(struct bee_past *past);

/* Whether the report is about @interval's thread: neither the kernel's nor the recorder's. */
bool bee_past_is_subject(struct bee_past *past, const struct bee_interval *interval);

/* What @thread is doing now, up to @past->now_ns. False if it is dead. */
bool bee_past_open_step(struct bee_past *past, uint32_t thread, struct bee_step *out);
/* Its first step that ends after @time_ns, which may be that one. False if there is none. */
bool bee_past_step_after(struct bee_past *past, uint32_t thread, uint64_t time_ns,
			 struct bee_step *out);
/* The process's thread, if it has only one; or 0. */
uint32_t bee_past_only_thread(struct bee_past *past, uint32_t pid);

static inline struct bee_site bee_past_site(struct bee_past *past, const struct bee_step *step)
{
	return bee_site_of(&past->sites, step->state, step->wait, step->stack);
}

#endif
