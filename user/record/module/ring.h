/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The reader's end of one of the module's rings. */
#ifndef BEE_RECORD_MODULE_RING_H
#define BEE_RECORD_MODULE_RING_H

#include <beeprof/abi.h>

#include "record/encode/source.h"

struct bee_ring {
	struct bee_ring_control *control;
	const uint8_t *data; /* NULL until its CPU has been online */
	uint32_t size_bytes;
	uint32_t head, tail; /* the head as of the latest look */
	uint32_t cpu;
	enum bee_ring_kind kind;
	bool is_corrupt;
	struct bee_queue queue;
	const struct bee_record *next; /* the queue's */
	struct bee_ring_decoder *decoder;
};

/* These are what the module counts as produced. The rest are a ring's own. */
static inline bool bee_is_from_hook(const struct bee_record *record)
{
	return record->type > BEE_RECORD_RUNNING;
}

/*
 * Updates the head. True if the ring now holds every record from before this call, give or take the
 * moment that a store needs to be seen. False if its CPU is held up in the middle of writing one.
 */
static inline bool bee_ring_look(struct bee_ring *ring)
{
	/* Far longer than a record takes, unless a virtual CPU has been descheduled. */
	const int max_spins = 200000;

	for (int spins = 0; spins < max_spins; spins++) {
		/* These pair with the module's releases in bee_ring_leave() and bee_ring_commit(). */
		bool is_writing = __atomic_load_n(&ring->control->is_writing, __ATOMIC_ACQUIRE);

		ring->head = __atomic_load_n(&ring->control->head, __ATOMIC_ACQUIRE);
		if (!is_writing)
			return true;
	}
	return false;
}

/* The oldest record, or NULL. A size that makes no sense sets @is_corrupt. */
static inline const struct bee_record *bee_ring_peek(struct bee_ring *ring)
{
	while (ring->tail != ring->head) {
		uint32_t offset = ring->tail & (ring->size_bytes - 1);
		const struct bee_record *record = (const void *)(ring->data + offset);
		uint32_t size = record->size_bytes;
		bool fits = size % 8 == 0 && size <= ring->head - ring->tail &&
			    size <= ring->size_bytes - offset;

		if (BEE_LIKELY(fits && size >= sizeof(*record) && record->type != BEE_RECORD_PAD))
			return record;
		if (!fits || !size || record->type != BEE_RECORD_PAD) {
			ring->is_corrupt = true;
			break;
		}
		ring->tail += size;
	}
	return NULL;
}

/* Where the records that lie in a row with the oldest end. */
static inline const uint8_t *bee_ring_run_end(const struct bee_ring *ring)
{
	uint32_t offset = ring->tail & (ring->size_bytes - 1);

	return ring->data + offset + BEE_MIN(ring->head - ring->tail, ring->size_bytes - offset);
}

/* Whether a sound record is there, and so small that the module can wait for its room. */
static inline bool bee_is_small_record(const struct bee_record *record, const uint8_t *end)
{
	const uint32_t spare_sizes = 256 - 8; /* a mask */

	return (size_t)(end - (const uint8_t *)record) >= sizeof(*record) + spare_sizes &&
	       !((record->size_bytes - sizeof(*record)) & ~(size_t)spare_sizes) &&
	       record->type != BEE_RECORD_PAD;
}

/* Gives back all before @until, which lies in a row with the oldest record. */
static inline void bee_ring_consume_until(struct bee_ring *ring, const void *until)
{
	ring->tail += (uint32_t)((const uint8_t *)until - ring->data) -
		      (ring->tail & (ring->size_bytes - 1));
	/* Finish reading before the module may reuse the bytes. Pairs with its acquire of the tail. */
	__atomic_store_n(&ring->control->tail, ring->tail, __ATOMIC_RELEASE);
}

static inline void bee_ring_consume(struct bee_ring *ring, const struct bee_record *record)
{
	bee_ring_consume_until(ring, (const uint8_t *)record + record->size_bytes);
}

#endif
