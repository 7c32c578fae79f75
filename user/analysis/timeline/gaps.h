/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Pairs the events that open and close a loss. */
#ifndef BEE_ANALYSIS_TIMELINE_GAPS_H
#define BEE_ANALYSIS_TIMELINE_GAPS_H

#include "base/vec.h"
#include "capture/event.h"

struct bee_gap {
	uint32_t kind; /* enum bee_loss */
	uint32_t cpu;
	uint64_t start_ns, end_ns;
	uint64_t count;
	bool is_unfinished; /* its closing event was not seen, so the count is unknown */
};

/* Set the first two fields, and zero the rest. */
struct bee_gaps {
	void (*on_gap)(void *context, const struct bee_gap *gap);
	void *context;
	BEE_VEC(struct bee_gap) latest; /* by CPU and kind */
};

/* Takes a BEE_EVENT_LOST. The gaps of one kind and CPU never overlap. */
void bee_gaps_add(struct bee_gaps *gaps, const struct bee_event *event);
/* Reports the gaps that are still open, and frees the memory. */
void bee_gaps_finish(struct bee_gaps *gaps, uint64_t end_ns);

static inline bool bee_loss_opens_gap(const struct bee_event *event)
{
	return !event->lost.count && !event->lost.duration_ns;
}

struct bee_loss_name {
	const char *key; /* "sched" */
	const char *what; /* "switches and wakings" */
};

extern const struct bee_loss_name bee_loss_names[BEE_NR_LOSSES];

#endif
