/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Decodes one file of steps. Every id in its items has been checked. */
#ifndef BEE_HISTORY_STEP_READER_H
#define BEE_HISTORY_STEP_READER_H

#include <zlib.h>

#include "base/intern.h"
#include "history/coding.h"

struct bee_row_weight {
	double weight; /* in the steps that count; call bee_step_reader_settle() first */
	uint32_t sleepers;
	uint64_t settled_ns; /* @counted_ns, when the sleepers' time was last added */
};

/* Tables are indexed by id, and entry 0 of each is zeroed. */
struct bee_step_reader {
	/* Gets each record that is about a step, but for the weights and the sleepers; or NULL. */
	void (*on_record)(void *context, enum bee_history_record type,
			  const union bee_history_fields *fields);
	void *context;

	struct bee_intern strings;
	BEE_VEC(uint32_t) texts; /* in @strings */
	BEE_VEC(union bee_history_fields) items[BEE_NR_ITEMS]; /* but for the texts */
	BEE_VEC(uint16_t) depths; /* by stack */
	BEE_VEC(struct bee_row_weight) weights; /* by row */
	uint64_t counted_ns; /* the steps that have counted so far */
	size_t nr_items;
	struct bee_callees callees;
	z_stream stream;
	struct bee_buf inflated;
};

/* Set the callback afterwards. */
void bee_step_reader_init(struct bee_step_reader *reader);
void bee_step_reader_free(struct bee_step_reader *reader);

/* Steps must come in order. Weights are added only if it @counts. False if it makes no sense. */
bool bee_step_reader_add(struct bee_step_reader *reader, const struct bee_stored_step *step,
			 bool counts);
/* Brings @row's weight up to date. The caller may then take it, and zero it. */
struct bee_row_weight *bee_step_reader_settle(struct bee_step_reader *reader, uint32_t row);

static inline const char *bee_step_reader_text(const struct bee_step_reader *reader, uint32_t text)
{
	return bee_intern_get(&reader->strings, reader->texts.at[text]);
}

#endif
