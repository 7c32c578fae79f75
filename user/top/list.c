// SPDX-License-Identifier: GPL-2.0-or-later
/* Lays out and scrolls a table. Widths go by the screen alone, so that columns hold still. */
#include "top/list.h"

#include <stdio.h>

#include "top/terminal.h"

#define WIDE_COLUMNS 110
#define NUMBER_COLUMNS 7
#define SHARE_COLUMNS 6
#define BAR_COLUMNS 8
#define LEAST_TEXT_COLUMNS 8
#define MOST_TEXT_COLUMNS 24
/* The last column names the row, so the columns before it give way to leave it this much. */
#define LEAST_NAME_COLUMNS 16

void bee_list_begin(struct bee_list *list, const struct bee_column *columns, size_t nr_columns)
{
	bee_report_free(&list->report);
	list->table = bee_report_table(&list->report, "", "", columns, nr_columns);
	list->rows.len = 0;
	list->cursor = 0;
}

void bee_list_add(struct bee_list *list, struct bee_row row, const struct bee_cell *cells,
		  const char *search)
{
	bool is_found = !*search;

	for (size_t i = 0; i < list->table->nr_columns && !is_found; i++)
		is_found = cells[i].text && strcasestr(cells[i].text, search);
	if (!is_found)
		return;
	if (list->is_pinned && row.key == list->pinned_key)
		list->cursor = list->rows.len;
	bee_vec_push(&list->rows, row);
	bee_table_add_row(list->table, cells);
}

void bee_list_free(struct bee_list *list)
{
	bee_report_free(&list->report);
	bee_vec_free(&list->rows);
}

void bee_list_pin(struct bee_list *list, uint64_t key)
{
	list->is_pinned = true;
	list->pinned_key = key;
}

bool bee_scroll(int key, size_t count, int page, size_t *position)
{
	size_t step = key == BEE_KEY_UP || key == BEE_KEY_DOWN	? 1 :
		      key == BEE_KEY_HOME || key == BEE_KEY_END ? count :
								  (size_t)BEE_MAX(page, 1);

	if (key == BEE_KEY_UP || key == BEE_KEY_PAGE_UP || key == BEE_KEY_HOME)
		*position -= BEE_MIN(*position, step);
	else if (key == BEE_KEY_DOWN || key == BEE_KEY_PAGE_DOWN || key == BEE_KEY_END)
		*position = count ? BEE_MIN(*position + step, count - 1) : 0;
	else
		return false;
	return true;
}

bool bee_list_move(struct bee_list *list, int key, struct bee_area area)
{
	if (!bee_scroll(key, list->rows.len, area.height - 1, &list->cursor))
		return false;
	list->is_pinned = false;
	if (list->cursor)
		bee_list_pin(list, list->rows.at[list->cursor].key);
	return true;
}

static int width_of(const struct bee_column *column)
{
	int screen = bee_terminal_columns(), title = (int)strlen(column->title);

	if (column->flags & BEE_COLUMN_DETAIL && screen < WIDE_COLUMNS)
		return 0;
	if (column->unit == BEE_UNIT_TEXT)
		return BEE_MIN(BEE_MAX(screen / 5, LEAST_TEXT_COLUMNS), MOST_TEXT_COLUMNS);
	if (column->unit == BEE_UNIT_SHARE)
		return BEE_MAX(title, SHARE_COLUMNS + !(column->flags & BEE_COLUMN_BAR));
	return BEE_MAX(title, NUMBER_COLUMNS + (column->unit != BEE_UNIT_ID) +
				      !!(column->flags & BEE_COLUMN_SIGNED));
}

static void draw_bar(int line, int left, uint32_t style, double share)
{
	static const char *const eighths[] = { "",	 "\u258f", "\u258e", "\u258d", "\u258c",
					       "\u258b", "\u258a", "\u2589", "\u2588" };
	long length = share > 0 ? lround(fmin(share, 1) * BAR_COLUMNS * 8) : 0;

	for (int i = 0; length > 0; i++, length -= 8)
		bee_terminal_put(line, left + i, 1, style,
				 bee_terminal_has_utf8() ? eighths[BEE_MIN(length, 8)] :
				 length >= 4		 ? "#" :
							   "");
}

/* A figure that is cut would read as another. */
static void format_number(char *out, size_t size, const struct bee_column *column, int width,
			  double number)
{
	const char *sign = column->flags & BEE_COLUMN_SIGNED && number > 0 ? "+" : "";
	struct bee_amount amount = bee_amount(column->unit, number);

	if ((int)(strlen(sign) + strlen(amount.text)) > width)
		snprintf(amount.text, sizeof(amount.text), "%.2g", number);
	snprintf(out, size, "%*s%s", width - (int)strlen(amount.text), sign, amount.text);
}

/* With no @cells, draws the titles. */
static void draw_row(const struct bee_table *table, const struct bee_cell *cells, int line,
		     uint32_t style)
{
	int screen = bee_terminal_columns(), left = 1;
	size_t last = table->nr_columns - 1;

	/* The mark shows the cursor where the terminal has no attributes at all. */
	bee_terminal_put(line, 0, screen, style, style == BEE_STYLE_SELECTED ? ">" : "");
	for (size_t i = 0; i < last; i++) {
		const struct bee_column *column = &table->columns[i];
		int width = width_of(column),
		    bar = column->flags & BEE_COLUMN_BAR ? BAR_COLUMNS + 1 : 0;
		bool is_text = column->unit == BEE_UNIT_TEXT;
		char text[64];

		if (!width || (i && left + width + bar + LEAST_NAME_COLUMNS > screen))
			continue;
		if (!cells)
			snprintf(text, sizeof(text), "%*s", is_text ? 0 : width, column->title);
		else if (!is_text && *cells[i].text)
			snprintf(text, sizeof(text), "%*s", width, cells[i].text);
		else if (!is_text)
			format_number(text, sizeof(text), column, width, cells[i].number);
		left += is_text;
		bee_terminal_put(line, left, width, style, cells && is_text ? cells[i].text : text);
		if (cells && bar)
			draw_bar(line, left + width + 1, style, cells[i].number);
		left += width + bar + 1;
	}
	bee_terminal_put(line, left + 1, screen, style,
			 cells ? cells[last].text : table->columns[last].title);
}

void bee_list_draw(struct bee_list *list, struct bee_area area)
{
	size_t height = (size_t)BEE_MAX(area.height - 1, 1), count = list->rows.len;

	list->first_shown = BEE_MIN(list->first_shown, count > height ? count - height : 0);
	list->first_shown = BEE_MIN(list->first_shown, list->cursor);
	if (list->cursor >= list->first_shown + height)
		list->first_shown = list->cursor + 1 - height;
	draw_row(list->table, NULL, area.top, BEE_STYLE_HEADER);
	for (size_t i = 0, row = list->first_shown; i < height && row < count; i++, row++)
		draw_row(list->table, bee_table_row(list->table, row), area.top + 1 + (int)i,
			 row == list->cursor ? BEE_STYLE_SELECTED : list->rows.at[row].style);
}

const char *bee_list_selected(const struct bee_list *list)
{
	if (!list->rows.len)
		return NULL;
	return bee_table_row(list->table, list->cursor)[list->table->nr_columns - 1].text;
}
