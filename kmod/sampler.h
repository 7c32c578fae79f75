/* SPDX-License-Identifier: GPL-2.0-only */
/* The overflow handler, which turns any perf counter into stack samples. */
#ifndef BEE_SAMPLER_H
#define BEE_SAMPLER_H

#include <linux/perf_event.h>

#include <beeprof/abi.h>

static inline bool bee_is_cpu_clock(const struct bee_perf_event *event)
{
	return event->type == PERF_TYPE_SOFTWARE && event->config == PERF_COUNT_SW_CPU_CLOCK;
}

static inline bool bee_comes_by_interrupt(const struct bee_perf_event *event)
{
	return bee_is_cpu_clock(event) ||
	       (event->type != PERF_TYPE_SOFTWARE && event->type != PERF_TYPE_TRACEPOINT);
}

/* The counter's context is a struct bee_sampler. */
void bee_on_overflow(struct perf_event *counter, struct perf_sample_data *data,
		     struct pt_regs *regs);

#endif
