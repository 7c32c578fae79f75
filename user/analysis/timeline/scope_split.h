/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Splits any stretch of a thread's time by what the scheduler did with it. */
#ifndef BEE_ANALYSIS_TIMELINE_SCOPE_SPLIT_H
#define BEE_ANALYSIS_TIMELINE_SCOPE_SPLIT_H

#include "analysis/timeline/states.h"

/* What is left of a stretch after these is unknown. */
enum bee_part {
	BEE_PART_RUNNING,
	BEE_PART_RUNNABLE,
	BEE_PART_BLOCKED,
	BEE_PART_THROTTLED,
	BEE_NR_PARTS
};

struct bee_split {
	uint64_t ns[BEE_NR_PARTS];
};

struct bee_splitter {
	struct bee_states states;
	BEE_VEC(struct bee_split) totals; /* of each thread's finished intervals */
	/* May be set after bee_splitter_init(). */
	void (*on_blocked)(void *context, const struct bee_interval *interval);
	void *context;
};

/* Feed @states with bee_states_add(). The splitter must not move. */
void bee_splitter_init(struct bee_splitter *splitter, uint64_t start_ns);
void bee_splitter_free(struct bee_splitter *splitter);

/* All of the thread's time so far. */
struct bee_split bee_splitter_read(struct bee_splitter *splitter, uint32_t thread, uint64_t now_ns);

/* Adds what lies between two readings to @sum. */
static inline void bee_split_add(struct bee_split *sum, const struct bee_split *from,
				 struct bee_split until)
{
	for (size_t part = 0; part < BEE_NR_PARTS; part++)
		sum->ns[part] += until.ns[part] - BEE_MIN(from->ns[part], until.ns[part]);
}

static inline uint64_t bee_split_unknown_ns(const struct bee_split *split, uint64_t whole_ns)
{
	for (size_t part = 0; part < BEE_NR_PARTS; part++)
		whole_ns -= BEE_MIN(whole_ns, split->ns[part]);
	return whole_ns;
}

#endif
