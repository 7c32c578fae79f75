// SPDX-License-Identifier: GPL-2.0-or-later
#include "record/module/merge.h"

/* Far longer than a record takes, unless a virtual CPU has been descheduled. */
#define MAX_SPINS 200000

/* Updates the head. True if no record that was begun before this call lies beyond it. */
static bool look(struct bee_ring *ring)
{
	for (int spins = 0; spins < MAX_SPINS; spins++) {
		/* These pair with the module's releases in bee_ring_leave() and bee_ring_commit(). */
		bool is_writing = __atomic_load_n(&ring->control->is_writing, __ATOMIC_ACQUIRE);

		ring->head = __atomic_load_n(&ring->control->head, __ATOMIC_ACQUIRE);
		if (!is_writing)
			return true;
	}
	return false;
}

static inline void sift_down(struct bee_merge *merge, size_t index, struct bee_merge_entry entry)
{
	struct bee_merge_entry *heap = merge->heap.at;

	for (size_t child; (child = 2 * index + 1) < merge->heap.len; index = child) {
		if (child + 1 < merge->heap.len && heap[child + 1].time_ns < heap[child].time_ns)
			child++;
		if (entry.time_ns <= heap[child].time_ns)
			break;
		heap[index] = heap[child];
	}
	heap[index] = entry;
}

bool bee_merge_begin(struct bee_merge *merge, struct bee_ring *rings, size_t nr_rings)
{
	bool is_settled = true;

	merge->heap.len = 0;
	for (struct bee_ring *ring = rings; ring < rings + nr_rings; ring++) {
		if (!ring->data)
			continue;
		is_settled &= look(ring);

		const struct bee_record *record = bee_ring_peek(ring);

		if (record)
			bee_vec_push(&merge->heap,
				     (struct bee_merge_entry){ record->time_ns, record, ring });
	}
	for (size_t i = merge->heap.len / 2; i--;)
		sift_down(merge, i, merge->heap.at[i]);
	return is_settled;
}

void bee_merge_reorder(struct bee_merge *merge)
{
	struct bee_ring *ring = merge->heap.at[0].ring;
	const struct bee_record *record = bee_ring_peek(ring);

	if (record)
		sift_down(merge, 0, (struct bee_merge_entry){ record->time_ns, record, ring });
	else if (--merge->heap.len)
		sift_down(merge, 0, merge->heap.at[merge->heap.len]);
}
