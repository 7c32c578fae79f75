/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The requests that wait for a server, within a size and an age. */
#ifndef BEE_PUSH_QUEUE_H
#define BEE_PUSH_QUEUE_H

#include "base/buf.h"

#define BEE_MAX_QUEUED_BYTES (8 * BEE_MIB)
/* Pyroscope's defaults refuse a profile that is an hour old. */
#define BEE_MAX_QUEUED_NS (3300 * BEE_NS_PER_S)

struct bee_queued_request {
	struct bee_buf body;
	uint64_t made_ns;
};

/* Zeroed, it is empty. */
struct bee_push_queue {
	BEE_VEC(struct bee_queued_request) requests; /* the oldest first */
	size_t bytes;
	bool is_posting; /* the first, which must then stay */
	uint64_t nr_dropped;
};

/* Takes over @body, and drops the oldest that are past the bounds. The newest always stays. */
void bee_push_queue_add(struct bee_push_queue *queue, struct bee_buf body, uint64_t now_ns);
/* Removes the first, which has had its answer. */
void bee_push_queue_pop(struct bee_push_queue *queue);
/* Drops all that still wait. Only the count is left. */
void bee_push_queue_clear(struct bee_push_queue *queue);

#endif
