// SPDX-License-Identifier: GPL-2.0-only
#include "sampler.h"

#include <linux/log2.h>

#include "stack.h"
#include "task.h"

static u32 raw_size(const struct bee_perf_event *event, const struct perf_sample_data *data)
{
	if (!(event->flags & BEE_EVENT_RAW_DATA))
		return 0;
	return min_t(u32, bee_raw_fragment(data->raw)->size, BEE_MAX_RAW_BYTES);
}

/*
 * Sets the pace of the samples to come, and gives that of this one. perf_event_period() sleeps, and
 * the CPU may be too busy for any task. So this writes what perf reads after the handler returns:
 * the period with which it restarts the clock's timer, or else the rate that it steers towards.
 */
static u32 set_pace(struct perf_event *counter, u32 hz, struct bee_budget *budget)
{
	u8 most = ilog2(hz / BEE_EPOCHS_PER_S ?: 1), slowdown = min(budget->slowdown, most);
	u32 before;

	budget->max_slowdown = max(budget->max_slowdown, most);
	if (counter->attr.freq) {
		before = ilog2(hz) - ilog2(counter->attr.sample_freq);
		counter->attr.sample_freq = hz >> slowdown;
	} else {
		before = ilog2(counter->hw.last_period) - ilog2(counter->attr.sample_period);
		counter->hw.sample_period = counter->attr.sample_period << slowdown;
		counter->hw.last_period = counter->hw.sample_period;
	}
	return before;
}

/*
 * perf stops a counter that overflows too often between two ticks. An idle CPU has no ticks, so its
 * clock would be stopped at any rate, and miss the work that wakes it. The budget is our guard.
 */
static void forget_interrupts(struct perf_event *counter)
{
	if (counter->hw.interrupts != U64_MAX) /* which marks one that is already stopped */
		counter->hw.interrupts = 0;
}

/*
 * Runs in a hard interrupt for cpu-clock, also on PREEMPT_RT, and perhaps in NMI for a PMU. For any
 * other event it runs wherever that happens, which may be under the runqueue lock.
 */
void bee_on_overflow(struct perf_event *counter, struct perf_sample_data *data,
		     struct pt_regs *regs)
{
	const struct bee_sampler *sampler = counter->overflow_handler_context;
	const struct bee_session *session = sampler->session;
	const struct bee_perf_event *event = &session->config.samplers[sampler->index];
	struct bee_stack_origin origin = { BEE_CLASS_SAMPLES, regs, .is_urgent = in_nmi() };
	u32 raw_bytes = raw_size(event, data);
	u32 size_bytes = sizeof(struct bee_sample_record) + round_up(raw_bytes, 8);
	struct bee_sample_record *record;
	struct bee_ring *ring;
	unsigned long flags;
	u32 slowdown = 0;

	if (bee_is_cpu_clock(event))
		forget_interrupts(counter);
	if (!bee_filter_follows(session, current))
		return;
	/* A reader that recorded its own system calls would never catch up. */
	if (!bee_comes_by_interrupt(event) && current->tgid == session->reader_tgid)
		return;
	if (!bee_comes_by_interrupt(event) && !user_mode(regs)) {
		/* These registers may be made up, with no more in them than a return address. */
		origin.caller = instruction_pointer(regs);
		origin.hook = BEE_CALL_SITE();
		origin.is_urgent = true;
	}
	ring = bee_ring_enter(session->rings[BEE_RING_SAMPLES], BEE_CLASS_SAMPLES, &flags);
	if (!ring)
		return;
	bee_budget_time_this(&ring->budget);
	if (event->flags & BEE_EVENT_BY_RATE)
		slowdown = set_pace(counter, event->period, &ring->budget);
	if (current->pid)
		record = bee_stack_reserve(ring, &origin, &size_bytes);
	else
		record = bee_ring_reserve(ring, BEE_CLASS_SAMPLES, size_bytes);
	if (record) {
		record->slowdown = slowdown;
		record->period = event->type == PERF_TYPE_TRACEPOINT ? 1 : data->period;
		bee_task_describe(session, current, &record->task);
		if (raw_bytes)
			memcpy(record + 1, bee_raw_fragment(data->raw)->data, raw_bytes);
		bee_ring_commit(ring, &record->header, BEE_RECORD_SAMPLE, sampler->index, raw_bytes,
				size_bytes);
	}
	bee_ring_leave(ring, flags);
}
