/* SPDX-License-Identifier: GPL-2.0-only */
/* Turns the clock's interrupts, and any perf counter's overflows, into stack samples. */
#ifndef BEE_SAMPLER_H
#define BEE_SAMPLER_H

#include <linux/perf_event.h>

#include <beeprof/abi.h>

struct bee_session;

static inline bool bee_is_cpu_clock(const struct bee_perf_event *event)
{
	return event->type == PERF_TYPE_SOFTWARE && event->config == PERF_COUNT_SW_CPU_CLOCK;
}

static inline bool bee_comes_by_interrupt(const struct bee_perf_event *event)
{
	return bee_is_cpu_clock(event) ||
	       (event->type != PERF_TYPE_SOFTWARE && event->type != PERF_TYPE_TRACEPOINT);
}

/* What a sampler's timer or counters know it by. */
struct bee_sampler {
	struct bee_session *session;
	unsigned int index;
};

/* The overflows of one CPU's counter that the next sample will stand for. */
struct bee_skipped {
	u64 period;
	u32 count;
};

struct bee_sample {
	struct pt_regs *regs;
	u64 period;
	u32 slowdown;
	u32 raw_bytes;
	const void *raw;
};

const struct bee_perf_event *bee_sampler_event(const struct bee_sampler *sampler);

/* These two run in any context, with preemption off. */

/* How often the overhead budget wants this CPU's rate halved. */
u32 bee_sampler_slowdown(const struct bee_sampler *sampler);
/* Records the current task, if it is followed. */
void bee_sampler_write(const struct bee_sampler *sampler, const struct bee_sample *sample);

/* The counter's context is a struct bee_sampler. */
void bee_on_overflow(struct perf_event *counter, struct perf_sample_data *data,
		     struct pt_regs *regs);

#endif
