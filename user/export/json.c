// SPDX-License-Identifier: GPL-2.0-or-later
/* The report as JSON. */
#include "export/json.h"

#include "base/text.h"
#include "export/format.h"
#include "export/style.h"

static void print_key(FILE *out, const char *before, const char *key)
{
	fputs(before, out);
	bee_text_print_json(out, key);
	fputc(':', out);
}

void bee_json_text(FILE *out, const char *before, const char *key, const char *text)
{
	print_key(out, before, key);
	bee_text_print_json(out, text);
}

void bee_json_number(FILE *out, const char *before, const char *key, double number)
{
	print_key(out, before, key);
	if (isfinite(number))
		bee_print_number(out, number);
	else
		fputs("null", out);
}

static void print_cell(FILE *out, const char *before, const char *key, enum bee_unit unit,
		       const struct bee_cell *cell)
{
	if (unit == BEE_UNIT_TEXT)
		bee_json_text(out, before, key, cell->text);
	else
		bee_json_number(out, before, key, cell->number);
}

static void print_table(FILE *out, const struct bee_table *table)
{
	bee_json_text(out, "{", "title", table->title);
	fputs(",\"columns\":[", out);
	for (size_t i = 0; i < table->nr_columns; i++) {
		bee_json_text(out, i ? ",{" : "{", "key", table->columns[i].key);
		bee_json_text(out, ",", "title", table->columns[i].title);
		bee_json_text(out, ",", "unit", bee_unit_name(table->columns[i].unit));
		fputs(table->columns[i].flags & BEE_COLUMN_BAR ? ",\"bar\":true}" : "}", out);
	}
	fputs("],\"rows\":[", out);
	for (size_t row = 0; row < bee_table_rows(table); row++) {
		fputs(row ? ",\n" : "\n", out);
		for (size_t i = 0; i < table->nr_columns; i++)
			print_cell(out, i ? "," : "{", table->columns[i].key,
				   table->columns[i].unit, &bee_table_row(table, row)[i]);
		fputc('}', out);
	}
	fputs("]}", out);
}

void bee_json_facts(FILE *out, const struct bee_report *report)
{
	fputs(",\n\"facts\":{", out);
	bee_vec_for_each(fact, &report->facts) {
		print_key(out, fact == report->facts.at ? "\n" : ",\n", fact->key);
		bee_json_text(out, "{", "title", fact->title);
		bee_json_text(out, ",", "unit", bee_unit_name(fact->unit));
		print_cell(out, ",", "value", fact->unit, &fact->value);
		fputc('}', out);
	}
	fputs("},\n\"notes\":[", out);
	bee_vec_for_each(note, &report->notes) {
		fputs(note == report->notes.at ? "\n" : ",\n", out);
		bee_text_print_json(out, *note);
	}
	fputc(']', out);
}

static void print_tables(FILE *out, const struct bee_report *report)
{
	fputs(",\n\"tables\":{", out);
	for (size_t i = 0; i < report->tables.len; i++) {
		print_key(out, i ? ",\n" : "\n", report->tables.at[i]->key);
		print_table(out, report->tables.at[i]);
	}
	fputc('}', out);
}

void bee_write_stats(const struct bee_profile *profile, FILE *out)
{
	const struct bee_profile_view *view = bee_profile_shown(profile);
	const struct bee_profile_view *base = bee_profile_base(profile, profile->shown_view);

	bee_json_text(out, "{", "title", bee_profile_text(profile, profile->title));
	bee_json_text(out, ",", "view", view->name);
	bee_json_text(out, ",", "unit", bee_unit_name(view->unit));
	bee_json_number(out, ",", "total", view->total);
	if (base)
		bee_json_number(out, ",", "base_total", base->total);
	bee_json_facts(out, &profile->report);
	print_tables(out, &profile->report);
	fputs("}\n", out);
}
