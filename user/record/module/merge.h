/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Takes the records of all rings in time order. */
#ifndef BEE_RECORD_MODULE_MERGE_H
#define BEE_RECORD_MODULE_MERGE_H

#include "base/vec.h"
#include "record/module/ring.h"

struct bee_merge_entry {
	uint64_t time_ns;
	const struct bee_record *record;
	struct bee_ring *ring;
};

/* A zeroed one is ready for use. */
struct bee_merge {
	BEE_VEC(struct bee_merge_entry) heap;
};

/*
 * Looks at the rings. True if they now hold every record from before this call, give or take the
 * moment that a store needs to be seen. False if a CPU is held up in the middle of writing one.
 */
bool bee_merge_begin(struct bee_merge *merge, struct bee_ring *rings, size_t nr_rings);

/* The oldest record that the look found, or NULL. */
static inline const struct bee_merge_entry *bee_merge_peek(const struct bee_merge *merge)
{
	return merge->heap.len ? merge->heap.at : NULL;
}

/* That record's ring stays first with all its records from before this time. */
static inline uint64_t bee_merge_lead_until_ns(const struct bee_merge *merge)
{
	uint64_t next_ns = UINT64_MAX - 1;

	for (size_t child = 1; child < BEE_MIN(merge->heap.len, 3U); child++)
		next_ns = BEE_MIN(next_ns, merge->heap.at[child].time_ns);
	return next_ns + 1;
}

/* Puts the first ring where it belongs, once some of its records have been consumed. */
void bee_merge_reorder(struct bee_merge *merge);

/* Gives the oldest record's room back to the module. */
static inline void bee_merge_consume(struct bee_merge *merge)
{
	bee_ring_consume(merge->heap.at->ring, merge->heap.at->record);
	bee_merge_reorder(merge);
}

#endif
