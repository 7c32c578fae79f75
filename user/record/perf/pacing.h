/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Keeps perf's clock out of step with periodic work. Its timer runs faster than was asked, at a
 * random period. Random moments come at the rate that was asked for, and the sample that follows
 * each moment is kept.
 */
#ifndef BEE_RECORD_PERF_PACING_H
#define BEE_RECORD_PERF_PACING_H

#include "base/util.h"

/* One for each CPU. */
struct bee_pacing {
	uint64_t period_ns; /* of the rate that was asked for */
	uint64_t clock_ns; /* the time that the timer has covered */
	uint64_t moment_ns; /* the next, on that clock */
	uint64_t nr_owed; /* moments that have passed, and have no sample yet */
	unsigned short random[3];
};

void bee_pacing_init(struct bee_pacing *pacing, uint32_t hz, uint64_t seed);
/* A period for the timer. A thread's own timer is faster, so that brief threads are sampled too. */
uint64_t bee_pacing_draw_timer_ns(struct bee_pacing *pacing, bool is_per_thread);
/* The time that a sample stands for, @elapsed_ns after the one before. 0 if it is to be dropped. */
uint64_t bee_pacing_weigh(struct bee_pacing *pacing, uint64_t elapsed_ns);

#endif
