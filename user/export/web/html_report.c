// SPDX-License-Identifier: GPL-2.0-or-later
#include "export/web/html_report.h"

#include "base/text.h"
#include "export/json.h"
#include "export/web/packed.h"

static void print_columns(FILE *out, const struct bee_table *table)
{
	fputs(",\"columns\":[", out);
	for (size_t i = 0; i < table->nr_columns; i++) {
		const struct bee_column *column = &table->columns[i];

		bee_json_text(out, i ? ",{" : "{", "key", column->key);
		bee_json_text(out, ",", "title", column->title);
		bee_json_text(out, ",", "unit", bee_unit_name(column->unit));
		bee_json_number(out, ",", "bar", !!(column->flags & BEE_COLUMN_BAR));
		bee_json_number(out, ",", "isDetail", !!(column->flags & BEE_COLUMN_DETAIL));
		fputc('}', out);
	}
	fputc(']', out);
}

static void print_cells(FILE *out, const struct bee_table *table, struct bee_intern *texts)
{
	struct bee_numbers cells = { 0 };

	for (size_t i = 0; i < table->cells.len; i++) {
		const struct bee_cell *cell = &table->cells.at[i];
		bool is_text = table->columns[i % table->nr_columns].unit == BEE_UNIT_TEXT;

		bee_vec_push(&cells, is_text ? bee_intern_text(texts, cell->text) : cell->number);
	}
	bee_print_packed(out, "cells", &cells, table->nr_columns);
}

static void print_tables(FILE *out, const struct bee_report *report, struct bee_intern *texts)
{
	const char *before = "{";

	fputs(",\n\"tables\":[", out);
	bee_vec_for_each(table, &report->tables) {
		/* The page makes its own table of functions, for whatever is selected. */
		if (!bee_table_rows(*table) || !strcmp((*table)->key, "functions") ||
		    ((*table)->is_told && !report->is_one_table))
			continue;
		bee_json_text(out, before, "title", (*table)->title);
		print_columns(out, *table);
		print_cells(out, *table, texts);
		fputc('}', out);
		before = ",\n{";
	}
	fputc(']', out);
}

static void print_causes(FILE *out, const struct bee_finding *finding, struct bee_intern *texts)
{
	fputs(",\"causes\":[", out);
	bee_vec_for_each(cause, &finding->causes) {
		bee_json_number(out, cause == finding->causes.at ? "{" : ",{", "depth",
				cause->depth);
		bee_json_text(out, ",", "kind", bee_cause_kind_names[cause->kind]);
		bee_json_number(out, ",", "length", (double)cause->ns);
		bee_json_number(out, ",", "tid", cause->tid);
		bee_json_text(out, ",", "text", cause->text);
		bee_json_number(out, ",", "stack", bee_intern_text(texts, cause->stack));
		fputc('}', out);
	}
	fputc(']', out);
}

/* Their times count from the finding's start. */
static void print_intervals(FILE *out, const struct bee_finding *finding, struct bee_intern *texts)
{
	struct bee_numbers numbers = { 0 };

	bee_vec_for_each(interval, &finding->intervals) {
		bee_vec_push(&numbers, interval->tid);
		bee_vec_push(&numbers, bee_intern_text(texts, interval->thread));
		bee_vec_push(&numbers,
			     bee_intern_text(texts, bee_cause_kind_names[interval->kind]));
		bee_vec_push(&numbers, (double)interval->start_ns - (double)finding->start_ns);
		bee_vec_push(&numbers, (double)(interval->end_ns - interval->start_ns));
	}
	bee_print_packed(out, "intervals", &numbers, 5);
}

static void print_finding(FILE *out, const struct bee_finding *finding, struct bee_intern *texts)
{
	bee_json_text(out, "{", "headline", finding->headline);
	bee_json_number(out, ",", "tid", finding->tid);
	bee_json_number(out, ",", "start", (double)finding->start_ns);
	bee_json_number(out, ",", "end", (double)finding->end_ns);
	bee_json_number(out, ",", "isRepeated", finding->is_repeated);
	fputs(",\"sentences\":[", out);
	bee_vec_for_each(sentence, &finding->sentences) {
		fputs(sentence == finding->sentences.at ? "" : ",", out);
		bee_text_print_json(out, *sentence);
	}
	fputc(']', out);
	print_causes(out, finding, texts);
	print_intervals(out, finding, texts);
	fputc('}', out);
}

void bee_html_print_report(FILE *out, const struct bee_report *report, struct bee_intern *texts)
{
	bee_json_facts(out, report);
	print_tables(out, report, texts);
	fputs(",\n\"findings\":[", out);
	bee_vec_for_each(finding, &report->findings) {
		fputs(finding == report->findings.at ? "" : ",\n", out);
		print_finding(out, *finding, texts);
	}
	fputc(']', out);
}
