// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/timeline/spans.h"

#include "analysis/timeline/gaps.h"

const char *const bee_span_keys[BEE_NR_SPANS] = {
	[BEE_SPAN_HARDIRQ] = "irq",
	[BEE_SPAN_SOFTIRQ] = "softirq",
	[BEE_SPAN_IPI] = "ipi",
	[BEE_SPAN_WORK] = "work",
};

static void close_span(struct bee_spans *spans, struct bee_timed_span *span, uint64_t time_ns)
{
	if (!span->is_open)
		return;
	span->is_open = false;
	span->end_ns = BEE_MAX(time_ns, span->start_ns);
	if (spans->on_span)
		spans->on_span(spans->context, span);
}

static void unwind_to(struct bee_spans *spans, struct bee_span_stack *stack, uint32_t depth,
		      uint64_t time_ns)
{
	while (stack->len > depth) {
		struct bee_timed_span *span = &stack->at[--stack->len];

		close_span(spans, span, time_ns);
		if (stack->len)
			stack->at[stack->len - 1].nested_ns += span->end_ns - span->start_ns;
	}
}

static void close_work(struct bee_spans *spans, uint64_t time_ns)
{
	bee_vec_for_each(span, &spans->work)
		close_span(spans, span, time_ns);
}

static void close_all(struct bee_spans *spans, uint64_t time_ns)
{
	bee_vec_for_each(stack, &spans->cpus) {
		unwind_to(spans, stack, 0, time_ns);
		stack->is_in_gap = false;
	}
	spans->nr_gaps = 0;
	close_work(spans, time_ns);
}

static bool begin(struct bee_spans *spans, const struct bee_event *event)
{
	struct bee_span_stack *stack = bee_vec_slot(&spans->cpus, event->cpu);
	struct bee_timed_span *span;

	if (event->span.kind == BEE_SPAN_WORK) {
		/* A span's thread may move to the CPU that is losing events, and end the span unseen. */
		if (spans->nr_gaps || !event->thread)
			return false;
		span = bee_vec_slot(&spans->work, event->thread);
		close_span(spans, span, event->time_ns);
	} else if (stack->len < BEE_MAX_SPAN_DEPTH) {
		span = &stack->at[stack->len++];
	} else {
		return false;
	}
	*span = (struct bee_timed_span){ event->span.kind, event->span.number, event->span.name,
					 event->cpu,	   event->thread,      event->time_ns,
					 .is_open = true };
	return true;
}

static void end(struct bee_spans *spans, const struct bee_event *event)
{
	struct bee_span_stack *stack = bee_vec_slot(&spans->cpus, event->cpu);

	if (event->span.kind == BEE_SPAN_WORK) {
		close_span(spans, bee_vec_slot(&spans->work, event->thread), event->time_ns);
		return;
	}
	for (uint32_t depth = stack->len; depth--;) {
		if (stack->at[depth].kind == event->span.kind) {
			unwind_to(spans, stack, depth, event->time_ns);
			return;
		}
	}
}

static void note_loss(struct bee_spans *spans, const struct bee_event *event)
{
	struct bee_span_stack *stack = bee_vec_slot(&spans->cpus, event->cpu);
	bool opens = bee_loss_opens_gap(event);

	if (event->lost.kind == BEE_LOSS_DAMAGE)
		close_all(spans, event->time_ns);
	if (event->lost.kind != BEE_LOSS_DETAIL)
		return;
	unwind_to(spans, stack, 0, event->time_ns);
	close_work(spans, event->time_ns);
	spans->nr_gaps += (uint32_t)opens - stack->is_in_gap;
	stack->is_in_gap = opens;
}

bool bee_spans_add(struct bee_spans *spans, const struct bee_event *event)
{
	switch (event->type) {
	case BEE_EVENT_SPAN_BEGIN:
		return begin(spans, event);
	case BEE_EVENT_SPAN_END:
		end(spans, event);
		break;
	case BEE_EVENT_SWITCH:
		/* On RT a softirq can be preempted. The rest of it counts as its thread's time. */
		if (event->cpu < spans->cpus.len)
			unwind_to(spans, &spans->cpus.at[event->cpu], 0, event->time_ns);
		break;
	case BEE_EVENT_LOST:
		note_loss(spans, event);
		break;
	default:
		break;
	}
	return false;
}

void bee_spans_finish(struct bee_spans *spans, uint64_t end_ns)
{
	close_all(spans, end_ns);
	bee_vec_free(&spans->cpus);
	bee_vec_free(&spans->work);
}

const struct bee_timed_span *bee_spans_interrupt(const struct bee_spans *spans, uint32_t cpu)
{
	if (cpu >= spans->cpus.len || !spans->cpus.at[cpu].len)
		return NULL;
	return &spans->cpus.at[cpu].at[spans->cpus.at[cpu].len - 1];
}
