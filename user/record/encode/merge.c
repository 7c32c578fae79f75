// SPDX-License-Identifier: GPL-2.0-or-later
/* The one merge of all records: a heap of queues, keyed by the time and rank of their next record. */
#include "record/encode/merge.h"

#include "record/encode/encoder.h"

#define RANK_BITS 2
#define TEND_EVERY_NS BEE_NS_PER_S

static uint64_t key_of(const struct bee_queue *queue)
{
	return queue->next_ns << RANK_BITS | queue->rank;
}

void bee_merge_free(struct bee_merge *merge)
{
	bee_vec_free(&merge->queues);
}

void bee_merge_add(struct bee_merge *merge, struct bee_queue *queue)
{
	if (queue->next_ns < BEE_NEVER_NS)
		bee_vec_push(&merge->queues, { .time = key_of(queue), .item = queue });
}

int bee_merge_look(struct bee_merge *merge, struct bee_record_source *const *sources,
		   size_t nr_sources, uint64_t handled_ns, struct bee_error *err,
		   struct bee_look *look)
{
	*look = (struct bee_look){ .handled_ns = handled_ns, .complete_ns = BEE_NEVER_NS };
	merge->queues.len = 0;
	for (size_t i = 0; i < nr_sources; i++)
		if (sources[i]->look(sources[i], look, merge, err) < 0)
			return -1;
	bee_time_heap_order(&merge->queues);
	return 0;
}

int bee_merge_drain(struct bee_merge *merge, uint64_t until_ns, struct bee_error *err)
{
	struct bee_time_heap *queues = &merge->queues;
	uint64_t last_key = (BEE_MIN(until_ns, BEE_NEVER_NS) << RANK_BITS) - 1;

	while (until_ns && queues->len && queues->at[0].time <= last_key) {
		struct bee_queue *queue = queues->at[0].item;

		/* Not at a side-band event, which may be older than what has been written. */
		if (merge->unchecked >= BEE_DRAIN_RECORDS && queue->rank != BEE_RANK_SIDEBAND) {
			merge->unchecked = 0;
			if (bee_writer_is_full(merge->writer) &&
			    merge->begin_segment(merge->context, queue->next_ns, err) < 0)
				return -1;
		}

		/* The queue stays first with all its records up to the key of the second. */
		uint64_t lead_ns = (bee_time_heap_second(queues, last_key) - queue->rank) >>
				   RANK_BITS;
		int count = queue->drain(queue, lead_ns + 1, err);

		if (count < 0)
			return -1;
		merge->unchecked += count;
		if (queue->next_ns < BEE_NEVER_NS)
			bee_time_heap_postpone(queues, key_of(queue));
		else
			bee_time_heap_pop(queues);
	}
	return 0;
}

static int begin_segment(void *encoder, uint64_t time_ns, struct bee_error *err)
{
	(void)err;
	bee_encoder_begin_segment(encoder, time_ns);
	return 0;
}

int bee_merge_all(struct bee_encoder *encoder, struct bee_record_source *source,
		  struct bee_error *err)
{
	struct bee_merge merge = { .writer = encoder->writer,
				   .begin_segment = begin_segment,
				   .context = encoder };
	uint64_t handled_ns = 0, tended_ns = 0;
	struct bee_look look;
	int result = 0;

	while (result == 0 && handled_ns < BEE_NEVER_NS) {
		if (handled_ns - tended_ns >= TEND_EVERY_NS) {
			tended_ns = handled_ns;
			bee_encoder_tend(encoder, handled_ns, handled_ns);
		}
		result = bee_merge_look(&merge, &source, 1, handled_ns, err, &look);
		if (result == 0)
			result = bee_merge_drain(&merge, look.complete_ns, err);
		handled_ns = BEE_MAX(handled_ns, look.complete_ns);
	}
	bee_merge_free(&merge);
	return result;
}
