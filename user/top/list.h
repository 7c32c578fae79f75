/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A table on the screen, with a cursor that stays on its row while the rows change places. */
#ifndef BEE_TOP_LIST_H
#define BEE_TOP_LIST_H

#include "analysis/profile/table.h"

/* The rows of the screen that a list, a flamegraph or a text may use. */
struct bee_area {
	int top, height;
};

struct bee_row {
	uint64_t key; /* the same in each moment */
	uint32_t style; /* enum bee_style */
};

/* A zeroed one is empty. Columns that are BEE_COLUMN_DETAIL show only on a wide screen. */
struct bee_list {
	struct bee_report report; /* owns the table */
	struct bee_table *table;
	BEE_VEC(struct bee_row) rows;
	size_t cursor, first_shown;
	bool is_pinned; /* the cursor follows @pinned_key; until then it stays on the first row */
	uint64_t pinned_key;
};

/*
 * Replaces the rows, and keeps the cursor. The last column must be text. A cell of any other
 * may have a text too, which is then shown in place of its number.
 */
void bee_list_begin(struct bee_list *list, const struct bee_column *columns, size_t nr_columns);
/* Leaves the row out unless one of its texts holds @search, in any case. */
void bee_list_add(struct bee_list *list, struct bee_row row, const struct bee_cell *cells,
		  const char *search);
void bee_list_free(struct bee_list *list);

void bee_list_pin(struct bee_list *list, uint64_t key);
/* Moves @position among @count by an arrow or the like. False if @key is none of those. */
bool bee_scroll(int key, size_t count, int page, size_t *position);
bool bee_list_move(struct bee_list *list, int key, struct bee_area area);
void bee_list_draw(struct bee_list *list, struct bee_area area);
/* The last cell of the cursor's row, or NULL if there are no rows. */
const char *bee_list_selected(const struct bee_list *list);

#endif
