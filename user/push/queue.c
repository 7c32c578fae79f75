// SPDX-License-Identifier: GPL-2.0-or-later
/* Queues requests, and counts those that it drops. */
#include "push/queue.h"

static void take_out(struct bee_push_queue *queue, size_t index)
{
	struct bee_queued_request *request = &queue->requests.at[index];

	queue->bytes -= request->body.len;
	free(request->body.at);
	memmove(request, request + 1, (--queue->requests.len - index) * sizeof(*request));
}

void bee_push_queue_add(struct bee_push_queue *queue, struct bee_buf body, uint64_t now_ns)
{
	size_t first = queue->is_posting;

	body.at = bee_realloc(body.at, body.len, 1);
	body.cap = body.len;
	queue->bytes += body.len;
	bee_vec_push(&queue->requests, { .body = body, .made_ns = now_ns });
	while (queue->requests.len > first + 1 &&
	       (queue->bytes > BEE_MAX_QUEUED_BYTES ||
		now_ns - queue->requests.at[first].made_ns > BEE_MAX_QUEUED_NS)) {
		take_out(queue, first);
		queue->nr_dropped++;
	}
}

void bee_push_queue_pop(struct bee_push_queue *queue)
{
	take_out(queue, 0);
}

void bee_push_queue_clear(struct bee_push_queue *queue)
{
	queue->nr_dropped += queue->requests.len;
	while (queue->requests.len)
		take_out(queue, queue->requests.len - 1);
	bee_vec_free(&queue->requests);
}
