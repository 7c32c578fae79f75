/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The timer that takes cpu-clock samples. Time is cut into slots of one period, and each slot is
 * sampled at a random moment, so that no periodic work can keep step. perf's own clock has a fixed
 * period, forgets the periods that it misses, and is throttled on a CPU that has no tick.
 */
#ifndef BEE_CLOCK_H
#define BEE_CLOCK_H

#include <linux/hrtimer.h>

struct bee_sampler;

/* While the timer runs, only its handler touches these. */
struct bee_clock {
	struct hrtimer timer;
	const struct bee_sampler *sampler; /* NULL while it is stopped */
	unsigned int cpu;
	u32 period_ns; /* at the full rate */
	u32 slowdown; /* the slot in hand is 2^slowdown periods long */
	u32 random;
	u64 slot_ns; /* when that slot starts. Samples stand for all of the time before it. */
};

/* These run in process context. The first gives -ENODEV if @cpu is offline. */
int bee_clock_start(struct bee_clock *clock, const struct bee_sampler *sampler, unsigned int cpu);
/* On return, its handler is not running. */
void bee_clock_stop(struct bee_clock *clock);

#endif
