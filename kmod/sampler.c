// SPDX-License-Identifier: GPL-2.0-only
#include "sampler.h"

#include "stack.h"
#include "task.h"

static u32 raw_size(const struct bee_perf_event *event, const struct perf_sample_data *data)
{
	if (!(event->flags & BEE_EVENT_RAW_DATA))
		return 0;
	return min_t(u32, bee_raw_fragment(data->raw)->size, BEE_MAX_RAW_BYTES);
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

	if (!bee_filter_follows(session, current))
		return;
	if (!bee_comes_by_interrupt(event) && !user_mode(regs)) {
		/* A reader that recorded its own system calls would never catch up. */
		if (current->tgid == session->reader_tgid)
			return;
		/* These registers may be made up, with no more in them than a return address. */
		origin.caller = instruction_pointer(regs);
		origin.is_urgent = true;
	}
	ring = bee_ring_enter(session->rings[BEE_RING_SAMPLES], BEE_CLASS_SAMPLES, &flags);
	if (!ring)
		return;
	if (current->pid)
		record = bee_stack_reserve(ring, &origin, &size_bytes);
	else
		record = bee_ring_reserve(ring, BEE_CLASS_SAMPLES, size_bytes);
	if (record) {
		record->reserved = 0;
		record->period = data->period;
		bee_task_describe(session, current, &record->task);
		if (raw_bytes)
			memcpy(record + 1, bee_raw_fragment(data->raw)->data, raw_bytes);
		bee_ring_commit(ring, &record->header, BEE_RECORD_SAMPLE, sampler->index, raw_bytes,
				size_bytes);
	}
	bee_ring_leave(ring, flags);
}
