/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Takes the records of all rings in time order. */
#ifndef BEE_RECORD_MERGE_H
#define BEE_RECORD_MERGE_H

#include "base/vec.h"
#include "record/ring.h"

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

/* Puts the first ring, whose oldest record is now @record or none, where it belongs. */
void bee_merge_reorder(struct bee_merge *merge, const struct bee_record *record);

/* Gives the oldest record's room back to the module. */
static inline void bee_merge_consume(struct bee_merge *merge)
{
	struct bee_merge_entry *first = merge->heap.at;

	bee_ring_consume(first->ring, first->record);

	const struct bee_record *record = bee_ring_peek(first->ring);

	if (record && merge->heap.len == 1) {
		first->time_ns = record->time_ns;
		first->record = record;
	} else {
		bee_merge_reorder(merge, record);
	}
}

#endif
