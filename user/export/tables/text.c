// SPDX-License-Identifier: GPL-2.0-or-later
/* The report as plain text: its findings, its facts, its notes and the first rows of each table. */
#include "base/text.h"
#include "export/format.h"
#include "export/style.h"

#define BAR_COLUMNS 10
#define TEXT_COLUMNS 28 /* but the last column is never cut */
#define HEADING_COLUMNS 200
#define BRIEF_FINDINGS 5

struct layout {
	const struct bee_table *table;
	size_t nr_rows;
	size_t last; /* the last column shown */
	struct {
		size_t width; /* 0 if the column is not shown */
		double largest;
	} * columns;
	struct bee_buf scratch;
};

/* Valid until the next call. */
static const char *cell_text(struct layout *layout, size_t row, size_t index)
{
	const struct bee_column *column = &layout->table->columns[index];
	const struct bee_cell *cell = &bee_table_row(layout->table, row)[index];

	if (column->unit == BEE_UNIT_TEXT)
		return bee_text_fit(&layout->scratch, cell->text,
				    index == layout->last ? SIZE_MAX : TEXT_COLUMNS);
	layout->scratch.len = 0;
	if (column->flags & BEE_COLUMN_SIGNED && cell->number > 0)
		bee_buf_add_text(&layout->scratch, "+");
	bee_buf_add_text(&layout->scratch, bee_amount(column->unit, cell->number).text);
	return bee_buf_text(&layout->scratch);
}

static void measure(struct layout *layout, size_t index)
{
	const struct bee_table *table = layout->table;
	size_t width = 0;
	double largest = 0;

	for (size_t row = 0; row < layout->nr_rows; row++) {
		size_t needed = bee_text_width(cell_text(layout, row, index));

		width = BEE_MAX(width, needed);
		largest = fmax(largest, fabs(bee_table_row(table, row)[index].number));
	}
	if (width || index == layout->last)
		layout->columns[index].width = BEE_MAX(width, strlen(table->columns[index].title));
	layout->columns[index].largest = largest;
}

static void print_cell(FILE *out, const struct layout *layout, size_t index, const char *text,
		       double number)
{
	const struct bee_column *column = &layout->table->columns[index];
	int padding = (int)(layout->columns[index].width - bee_text_width(text));
	double share = fabs(number) / layout->columns[index].largest;
	bool is_last = index == layout->last;

	if (column->unit == BEE_UNIT_TEXT)
		fprintf(out, "  %s%*s", text, is_last ? 0 : padding, "");
	else
		fprintf(out, "  %*s%s", padding, "", text);
	if (column->flags & BEE_COLUMN_BAR)
		fprintf(out, " %-*.*s", is_last ? 0 : BAR_COLUMNS,
			share > 0 ? (int)lround(share * BAR_COLUMNS) : 0, "##########");
	if (is_last)
		fputc('\n', out);
}

static bool is_shown(struct layout *layout, size_t index)
{
	unsigned int flags = layout->table->columns[index].flags;

	if (flags & BEE_COLUMN_DETAIL)
		return false;
	for (size_t row = 0; row < layout->nr_rows; row++)
		if (flags & BEE_COLUMN_RARE ?
			    !isnan(bee_table_row(layout->table, row)[index].number) :
			    *cell_text(layout, row, index))
			return true;
	return false;
}

static void print_table(FILE *out, const struct bee_table *table)
{
	struct layout layout = { .table = table, .nr_rows = bee_table_rows(table) };

	layout.columns = bee_alloc(table->nr_columns, sizeof(*layout.columns));
	fprintf(out, "\n%s", table->title);
	if (table->brief_rows && layout.nr_rows > table->brief_rows) {
		fprintf(out, " (%zu of %s)", table->brief_rows,
			bee_amount(BEE_UNIT_COUNT, (double)layout.nr_rows).text);
		layout.nr_rows = table->brief_rows;
	}
	fputc('\n', out);
	for (size_t i = 0; i < table->nr_columns; i++)
		if (is_shown(&layout, i))
			layout.last = i;
	for (size_t i = 0; i < table->nr_columns; i++) {
		if (is_shown(&layout, i) || i == layout.last)
			measure(&layout, i);
		if (layout.columns[i].width)
			print_cell(out, &layout, i, table->columns[i].title, 0);
	}
	for (size_t row = 0; row < layout.nr_rows; row++)
		for (size_t i = 0; i < table->nr_columns; i++)
			if (layout.columns[i].width)
				print_cell(out, &layout, i, cell_text(&layout, row, i),
					   bee_table_row(table, row)[i].number);
	free(layout.columns);
	bee_vec_free(&layout.scratch);
}

static void print_facts(FILE *out, const struct bee_report *report)
{
	size_t width = 0;

	bee_vec_for_each(fact, &report->facts)
		width = BEE_MAX(width, strlen(fact->title));
	bee_vec_for_each(fact, &report->facts) {
		fputs("  ", out);
		bee_text_print(out, fact->title);
		fprintf(out, "%*s  ", (int)(width - strlen(fact->title)), "");
		if (fact->unit == BEE_UNIT_TEXT)
			bee_text_print(out, fact->value.text);
		else
			fputs(bee_amount(fact->unit, fact->value.number).text, out);
		fputc('\n', out);
	}
	bee_vec_for_each(note, &report->notes) {
		fputs("  Note: ", out);
		bee_text_print(out, *note);
		fputc('\n', out);
	}
}

static void print_finding(FILE *out, const struct bee_finding *finding)
{
	fprintf(out, "%s\n", finding->headline);
	bee_vec_for_each(sentence, &finding->sentences)
		fprintf(out, "  %s\n", *sentence);
	if (finding->nr_alike > 1)
		fprintf(out, "  It is the longest of %s like it, which took %s in all.\n",
			bee_amount(BEE_UNIT_COUNT, (double)finding->nr_alike).text,
			bee_amount(BEE_UNIT_NS, (double)finding->alike_ns).text);
	fputc('\n', out);
}

static void print_findings(FILE *out, const struct bee_report *report)
{
	size_t count = 0;

	bee_vec_for_each(finding, &report->findings)
		if (!(*finding)->is_repeated && count++ < BRIEF_FINDINGS)
			print_finding(out, *finding);
	if (count > BRIEF_FINDINGS)
		fputs("For shorter stalls, and all of their causes, add --table causes.\n\n", out);
}

void bee_write_text(const struct bee_profile *profile, FILE *out)
{
	char *heading = bee_heading(profile), *totals = bee_totals(profile);
	struct bee_buf scratch = { 0 };

	if (!profile->report.is_one_table)
		print_findings(out, &profile->report);
	fprintf(out, "%s: ", bee_text_fit(&scratch, heading, HEADING_COLUMNS));
	fprintf(out, "%s\n", bee_text_clean(&scratch, totals));
	print_facts(out, &profile->report);
	bee_vec_for_each(table, &profile->report.tables)
		if (bee_table_rows(*table) && (!(*table)->is_told || profile->report.is_one_table))
			print_table(out, *table);
	bee_vec_free(&scratch);
	free(totals);
	free(heading);
}
