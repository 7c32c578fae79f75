/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Pairs the beginnings and ends of interrupts and work items. */
#ifndef BEE_ANALYSIS_TIMELINE_SPANS_H
#define BEE_ANALYSIS_TIMELINE_SPANS_H

#include "base/vec.h"
#include "capture/event.h"

#define BEE_MAX_SPAN_DEPTH 6

struct bee_timed_span {
	uint32_t kind; /* enum bee_span */
	uint32_t number, name; /* as in the event that began it */
	uint32_t cpu, thread; /* where it began */
	uint64_t start_ns, end_ns;
	uint64_t nested_ns; /* spent in the interrupts inside this one */
	bool is_open;
};

struct bee_span_stack {
	struct bee_timed_span at[BEE_MAX_SPAN_DEPTH];
	uint32_t len;
	bool is_in_gap;
};

/* Set the first two fields, if you want to, and zero the rest. */
struct bee_spans {
	void (*on_span)(void *context, const struct bee_timed_span *span);
	void *context;
	BEE_VEC(struct bee_span_stack) cpus; /* the interrupts under way */
	BEE_VEC(struct bee_timed_span) work; /* by thread */
	uint32_t nr_gaps;
};

/*
 * Takes every event, and gives true if this one began a span. Each that begins is reported once: at
 * its end, or where a loss starts. An end without a beginning is dropped.
 */
bool bee_spans_add(struct bee_spans *spans, const struct bee_event *event);
/* Reports those that are still open, and frees the memory. */
void bee_spans_finish(struct bee_spans *spans, uint64_t end_ns);

/* The innermost interrupt under way on @cpu, or NULL. */
const struct bee_timed_span *bee_spans_interrupt(const struct bee_spans *spans, uint32_t cpu);

/* "irq", "softirq", "ipi" and "work". */
extern const char *const bee_span_keys[BEE_NR_SPANS];

#endif
