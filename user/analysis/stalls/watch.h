/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Watches one thread's intervals for its stalls, and for the long turns of its event loop. */
#ifndef BEE_ANALYSIS_STALLS_WATCH_H
#define BEE_ANALYSIS_STALLS_WATCH_H

#include "analysis/stalls/judge.h"

/* A zeroed one has seen nothing. It owns no memory, so a copy can be tried out. */
struct bee_watch {
	/* The wait under way, if its @thread is not 0. */
	struct bee_subject stall;
	uint32_t wait;
	uint64_t held_up_ns, runnable_ns;
	bool may_retry; /* it was for a lock, and no thread ended it */

	/* The event loop. */
	uint32_t poll; /* a site's callers */
	uint32_t nr_polls, nr_sleepy_turns;
	uint64_t turn_start_ns; /* 0 if no turn is under way */
	uint64_t turn_runnable_ns, turn_asleep_ns;
};

void bee_watch_add(struct bee_watch *watch, const struct bee_judge *judge,
		   const struct bee_interval *interval, const struct bee_site *site);
/* The thread has just got a CPU. */
void bee_watch_run(struct bee_watch *watch, const struct bee_judge *judge);
/* A sample has caught the thread at @site, in a poll that need not have slept. */
void bee_watch_poll(struct bee_watch *watch, const struct bee_judge *judge, uint32_t thread,
		    const struct bee_site *site);
/* Judges what is under way, since no more will be seen of it. */
void bee_watch_end(struct bee_watch *watch, const struct bee_judge *judge, uint32_t thread,
		   uint64_t time_ns);

#endif
