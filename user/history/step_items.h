/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The items of a file that is being written. Each has an id in memory, and another once it is used. */
#ifndef BEE_HISTORY_STEP_ITEMS_H
#define BEE_HISTORY_STEP_ITEMS_H

#include "base/intern.h"
#include "history/coding.h"

struct bee_item_table {
	struct bee_intern contents; /* with ids in memory */
	BEE_VEC(uint32_t) file_ids;
	BEE_VEC(uint32_t) unwritten; /* ids in memory, in the order of their ids in the file */
	uint32_t last_file_id;
};

/* Zeroed, there are none. */
struct bee_step_items {
	struct bee_item_table tables[BEE_NR_ITEMS];
	struct bee_callees callees;
};

void bee_step_items_free(struct bee_step_items *items);

/* @id must not be 0. */
static inline const union bee_history_fields *bee_step_items_get(const struct bee_step_items *items,
								 enum bee_history_record kind,
								 uint32_t id)
{
	return (const void *)items->tables[kind].contents.items.at[id - 1].bytes;
}

/* Gives the item's id in the file, and has it written unless it has been. 0 gives 0. */
uint32_t bee_step_items_use(struct bee_step_items *items, enum bee_history_record kind,
			    uint32_t id);
/* The same for many rows, in the order that takes the fewest bytes. */
void bee_step_items_use_rows(struct bee_step_items *items, const uint32_t *rows, size_t count);
/* Appends the records of the items that have come into use, and of all that they refer to. */
void bee_step_items_write(struct bee_step_items *items, struct bee_buf *texts,
			  struct bee_buf *others);
/* After that: frees those of a kind. One that comes again is written again, under another id. */
void bee_step_items_forget(struct bee_step_items *items, enum bee_history_record kind);

/* Begins a record, whose fields then follow one after the other, each for all of its items. */
void bee_record_begin(struct bee_buf *out, enum bee_history_record type, size_t nr_fields,
		      size_t nr_items);

#endif
