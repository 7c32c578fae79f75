/* SPDX-License-Identifier: GPL-2.0-only */
/* A timer that stays on its CPU, and expires in a hard interrupt even on PREEMPT_RT. */
#ifndef BEE_COMPAT_HRTIMER_H
#define BEE_COMPAT_HRTIMER_H

#include <linux/hrtimer.h>

#ifdef BEE_HAVE_HARD_HRTIMERS
#define BEE_HRTIMER_MODE HRTIMER_MODE_ABS_PINNED_HARD
#else
#define BEE_HRTIMER_MODE HRTIMER_MODE_ABS_PINNED
#endif

static inline void bee_hrtimer_setup(struct hrtimer *timer,
				     enum hrtimer_restart (*function)(struct hrtimer *))
{
#ifdef BEE_HAVE_HRTIMER_SETUP
	hrtimer_setup(timer, function, CLOCK_MONOTONIC, BEE_HRTIMER_MODE);
#else
	hrtimer_init(timer, CLOCK_MONOTONIC, BEE_HRTIMER_MODE);
	timer->function = function;
#endif
#ifdef BEE_HAVE_IRQSAFE_HRTIMERS
	timer->irqsafe = 1;
#endif
}

#endif
