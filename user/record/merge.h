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

/* Gives that record's room back to the module. */
void bee_merge_consume(struct bee_merge *merge);

#endif
