// SPDX-License-Identifier: GPL-2.0-only
#include "sampler.h"

#include <linux/perf_event.h>

#include "stack.h"
#include "task.h"

/* Runs in a hard interrupt for cpu-clock, also on PREEMPT_RT, and perhaps in NMI for a PMU. */
static void on_overflow(struct perf_event *counter, struct perf_sample_data *data,
			struct pt_regs *regs)
{
	struct bee_session *session = counter->overflow_handler_context;
	u32 size_bytes = sizeof(struct bee_sample_record);
	struct bee_sample_record *record;
	struct bee_ring *ring;
	unsigned long flags;

	if (!bee_filter_follows(session, current))
		return;
	ring = bee_ring_enter(session->rings[BEE_RING_SAMPLES], BEE_CLASS_SAMPLES, &flags);
	if (!ring)
		return;
	if (!current->pid)
		record = bee_ring_reserve(ring, BEE_CLASS_SAMPLES, size_bytes);
	else
		record = bee_stack_reserve(ring, BEE_CLASS_SAMPLES, regs, &size_bytes);
	if (record) {
		record->reserved = 0;
		record->period = data->period;
		bee_task_describe(session, current, &record->task);
		bee_ring_commit(ring, &record->header, BEE_RECORD_SAMPLE, 0, 0, size_bytes);
	}
	bee_ring_leave(ring, flags);
}

/* The system call's own checks do not apply to a kernel counter. */
bool bee_sampler_accepts(const struct bee_config *config)
{
	return !(config->sources & BEE_SOURCE_SAMPLES) ||
	       (config->sample_hz && config->sample_hz <= BEE_MAX_SAMPLE_HZ);
}

int bee_sampler_start(struct bee_session *session, unsigned int cpu)
{
	/* Without samples, a counter of nothing still tells whether its CPU has been offline. */
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.pinned = 1,
	};
	struct perf_event *counter;

	if (session->config.sources & BEE_SOURCE_SAMPLES) {
		attr.config = PERF_COUNT_SW_CPU_CLOCK;
		attr.sample_period = (u32)NSEC_PER_SEC / session->config.sample_hz;
	}
	bee_sampler_stop(session, cpu);
	counter = perf_event_create_kernel_counter(&attr, cpu, NULL, on_overflow, session);
	if (IS_ERR(counter))
		return PTR_ERR(counter);
	session->counters[cpu] = counter;
	return 0;
}

void bee_sampler_stop(struct bee_session *session, unsigned int cpu)
{
	/* This removes the counter by a call on its CPU, which a running handler holds off. */
	if (session->counters[cpu])
		perf_event_release_kernel(session->counters[cpu]);
	session->counters[cpu] = NULL;
}

bool bee_sampler_is_live(const struct bee_session *session, unsigned int cpu)
{
	const struct perf_event *counter = session->counters[cpu];

	return counter && (READ_ONCE(counter->attach_state) & PERF_ATTACH_CONTEXT);
}
