/* SPDX-License-Identifier: MIT */
/* A binary heap that keeps the earliest of its items first, for merging sorted streams. */
#ifndef BEE_BASE_TIME_HEAP_H
#define BEE_BASE_TIME_HEAP_H

#include "base/util.h"

struct bee_timed {
	uint64_t time;
	void *item;
};

/* A vector: push to it in any order, and then call bee_time_heap_order(). */
struct bee_time_heap {
	struct bee_timed *at;
	size_t len, cap;
};

static inline void bee_time_heap_sift_down(struct bee_time_heap *heap, size_t index,
					   struct bee_timed entry)
{
	struct bee_timed *at = heap->at;

	for (size_t child, len = heap->len; (child = 2 * index + 1) < len; index = child) {
		if (child + 1 < len && at[child + 1].time < at[child].time)
			child++;
		if (entry.time <= at[child].time)
			break;
		at[index] = at[child];
	}
	at[index] = entry;
}

static inline void bee_time_heap_order(struct bee_time_heap *heap)
{
	for (size_t i = heap->len / 2; i--;)
		bee_time_heap_sift_down(heap, i, heap->at[i]);
}

/* Gives the first item a new time. */
static inline void bee_time_heap_postpone(struct bee_time_heap *heap, uint64_t time)
{
	bee_time_heap_sift_down(heap, 0,
				(struct bee_timed){ .time = time, .item = heap->at[0].item });
}

static inline void bee_time_heap_pop(struct bee_time_heap *heap)
{
	if (--heap->len)
		bee_time_heap_sift_down(heap, 0, heap->at[heap->len]);
}

/* The time of the item that comes second, or @limit if that is earlier. */
static inline uint64_t bee_time_heap_second(const struct bee_time_heap *heap, uint64_t limit)
{
	if (heap->len > 1)
		limit = BEE_MIN(limit, heap->at[1].time);
	return heap->len > 2 ? BEE_MIN(limit, heap->at[2].time) : limit;
}

#endif
