// SPDX-License-Identifier: GPL-2.0-or-later
#include "export/web/html_report.h"

#include "base/text.h"
#include "export/json.h"
#include "export/style.h"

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

/* Row after row, with no keys: a table may have a row for each of thousands of threads. */
static void print_cells(FILE *out, const struct bee_table *table, struct bee_intern *texts)
{
	fputs(",\"cells\":[", out);
	for (size_t i = 0; i < table->cells.len; i++) {
		const struct bee_cell *cell = &table->cells.at[i];

		fputs(i ? "," : "", out);
		if (table->columns[i % table->nr_columns].unit == BEE_UNIT_TEXT)
			bee_print_number(out, bee_intern_text(texts, cell->text));
		else if (isfinite(cell->number))
			bee_print_number(out, cell->number);
		else
			fputs("null", out);
	}
	fputc(']', out);
}

static void print_tables(FILE *out, const struct bee_report *report, struct bee_intern *texts)
{
	const char *before = "{";

	fputs(",\n\"tables\":[", out);
	bee_vec_for_each(table, &report->tables) {
		/* The page makes its own table of functions, for whatever is selected. */
		if (!bee_table_rows(*table) || !strcmp((*table)->key, "functions"))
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

/* Each is five numbers: tid, thread, state, its start after the finding's, and its length. */
static void print_intervals(FILE *out, const struct bee_finding *finding, struct bee_intern *texts)
{
	fputs(",\"intervals\":[", out);
	bee_vec_for_each(interval, &finding->intervals) {
		fprintf(out, "%s%u,%u,", interval == finding->intervals.at ? "" : ",",
			interval->tid, bee_intern_text(texts, interval->thread));
		fprintf(out, "%u,", bee_intern_text(texts, bee_cause_kind_names[interval->kind]));
		bee_print_number(out, (double)(int64_t)(interval->start_ns - finding->start_ns));
		fputc(',', out);
		bee_print_number(out, (double)(interval->end_ns - interval->start_ns));
	}
	fputc(']', out);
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
