// SPDX-License-Identifier: GPL-2.0-only
#include "sampler.h"

#include <linux/log2.h>

#include "stack.h"
#include "task.h"

const struct bee_perf_event *bee_sampler_event(const struct bee_sampler *sampler)
{
	return &sampler->session->config.samplers[sampler->index];
}

u32 bee_sampler_slowdown(const struct bee_sampler *sampler)
{
	struct bee_budget *budget =
		&this_cpu_ptr(sampler->session->rings[BEE_RING_SAMPLES])->budget;
	u8 most = ilog2((u32)bee_sampler_event(sampler)->period / BEE_EPOCHS_PER_S ?: 1);

	budget->max_slowdown = max(budget->max_slowdown, most);
	return min(budget->slowdown, most);
}

static bool wants_current(const struct bee_sampler *sampler)
{
	const struct bee_session *session = sampler->session;

	if (!bee_filter_follows(session, current))
		return session->config.sources & BEE_SOURCE_OTHERS_SAMPLES && current->pid &&
		       current->tgid != session->reader_tgid;
	/* A reader that recorded its own system calls would never catch up. */
	return bee_comes_by_interrupt(bee_sampler_event(sampler)) ||
	       current->tgid != session->reader_tgid;
}

static struct bee_stack_origin origin_at(struct pt_regs *regs)
{
	return (struct bee_stack_origin){
		.class = BEE_CLASS_SAMPLES,
		.regs = regs,
		.is_urgent = in_nmi(),
	};
}

static void write_sample(const struct bee_sampler *sampler, const struct bee_sample *sample,
			 const struct bee_stack_origin *origin)
{
	const struct bee_session *session = sampler->session;
	u32 size_bytes = sizeof(struct bee_sample_record) + round_up(sample->raw_bytes, 8);
	struct bee_sample_record *record;
	struct bee_ring *ring;
	unsigned long flags;

	ring = bee_ring_enter(session->rings[BEE_RING_SAMPLES], BEE_CLASS_SAMPLES, &flags);
	if (!ring)
		return;
	bee_budget_time_this(&ring->budget);
	/* A softirq is work, even if it runs on the idle task's stack. */
	if (current->pid || in_serving_softirq())
		record = bee_stack_reserve(ring, origin, &size_bytes);
	else
		record = bee_ring_reserve(ring, BEE_CLASS_SAMPLES, size_bytes);
	if (record) {
		record->slowdown = sample->slowdown;
		record->period = sample->period;
		bee_task_describe(session, current, &record->task);
		if (sample->raw_bytes)
			memcpy(record + 1, sample->raw, sample->raw_bytes);
		bee_ring_commit(ring, &record->header, BEE_RECORD_SAMPLE, sampler->index,
				sample->raw_bytes, size_bytes);
	}
	bee_ring_leave(ring, flags);
}

void bee_sampler_write(const struct bee_sampler *sampler, const struct bee_sample *sample)
{
	struct bee_stack_origin origin = origin_at(sample->regs);

	if (wants_current(sampler))
		write_sample(sampler, sample, &origin);
}

/*
 * perf has no call that changes a counter's rate from its handler. So at a lower rate, most overflows
 * only add their events to a later sample. False for those.
 */
static bool is_due(const struct bee_sampler *sampler, struct bee_sample *sample)
{
	struct bee_skipped *skipped =
		&this_cpu_ptr(sampler->session->cpus)->skipped[sampler->index];
	u32 count = ++skipped->count;

	skipped->period += sample->period;
	if (count < BIT(bee_sampler_slowdown(sampler)))
		return false;
	sample->period = skipped->period;
	sample->slowdown = ilog2(count);
	*skipped = (struct bee_skipped){};
	return true;
}

/*
 * Runs in a hard interrupt or an NMI for a PMU. For any other event it runs wherever that happens,
 * which may be under the runqueue lock.
 */
void bee_on_overflow(struct perf_event *counter, struct perf_sample_data *data,
		     struct pt_regs *regs)
{
	const struct bee_sampler *sampler = counter->overflow_handler_context;
	const struct bee_perf_event *event = bee_sampler_event(sampler);
	struct bee_stack_origin origin = origin_at(regs);
	struct bee_sample sample = {
		.regs = regs,
		.period = event->type == PERF_TYPE_TRACEPOINT ? 1 : data->period,
	};

	if (!wants_current(sampler))
		return;
	if (event->flags & BEE_EVENT_BY_RATE && !is_due(sampler, &sample))
		return;
	if (event->flags & BEE_EVENT_RAW_DATA) {
		sample.raw = bee_raw_fragment(data->raw)->data;
		sample.raw_bytes = min_t(u32, bee_raw_fragment(data->raw)->size, BEE_MAX_RAW_BYTES);
	}
	if (!bee_comes_by_interrupt(event) && !user_mode(regs)) {
		/* These registers may be made up, with no more in them than a return address. */
		origin.caller = instruction_pointer(regs);
		origin.hook = BEE_CALL_SITE();
		origin.is_urgent = true;
	}
	write_sample(sampler, &sample, &origin);
}
