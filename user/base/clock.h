/* SPDX-License-Identifier: MIT */
/* Clocks, in nanoseconds. */
#ifndef BEE_BASE_CLOCK_H
#define BEE_BASE_CLOCK_H

#include <time.h>

#include "base/util.h"

static inline uint64_t bee_timespec_ns(struct timespec time)
{
	return (uint64_t)time.tv_sec * BEE_NS_PER_S + (uint64_t)time.tv_nsec;
}

static inline uint64_t bee_clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return bee_timespec_ns(now);
}

#endif
