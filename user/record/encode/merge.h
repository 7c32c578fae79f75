/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Drains the queues of all sources in time order, and begins a segment whenever one is full. */
#ifndef BEE_RECORD_ENCODE_MERGE_H
#define BEE_RECORD_ENCODE_MERGE_H

#include "base/time_heap.h"
#include "capture/writer.h"
#include "record/encode/source.h"

/* Set the first three, and zero the rest. */
struct bee_merge {
	const struct bee_writer *writer;
	int (*begin_segment)(void *context, uint64_t time_ns, struct bee_error *err);
	void *context;

	struct bee_time_heap queues;
	int unchecked; /* records since the writer was last asked whether it is full */
};

void bee_merge_free(struct bee_merge *merge);

/* Begins a round: forgets all queues, and has each source add its own. @look is filled in. */
int bee_merge_look(struct bee_merge *merge, struct bee_record_source *const *sources,
		   size_t nr_sources, uint64_t handled_ns, struct bee_error *err,
		   struct bee_look *look);
/* For a source's look. @queue must last until the next round. */
void bee_merge_add(struct bee_merge *merge, struct bee_queue *queue);
/* Encodes the round's records from before @until_ns. */
int bee_merge_drain(struct bee_merge *merge, uint64_t until_ns, struct bee_error *err);

struct bee_encoder;

/*
 * Encodes all of a source that is not live, such as a file. The last round is the one in which it
 * leaves the look's complete_ns as it was. The first segment must have begun.
 */
int bee_merge_all(struct bee_encoder *encoder, struct bee_record_source *source,
		  struct bee_error *err);

#endif
