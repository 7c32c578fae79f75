// SPDX-License-Identifier: GPL-2.0-or-later
/* The report as XML. A row's elements are named by its table's column keys. */
#include "base/text.h"
#include "export/format.h"
#include "export/style.h"

static void print_attribute(FILE *out, const char *name, const char *text)
{
	fprintf(out, " %s=\"", name);
	bee_text_print_xml(out, text);
	fputc('"', out);
}

static void print_value(FILE *out, enum bee_unit unit, const struct bee_cell *cell)
{
	if (unit == BEE_UNIT_TEXT)
		bee_text_print_xml(out, cell->text);
	else if (isfinite(cell->number))
		bee_print_number(out, cell->number);
}

static void open_described(FILE *out, const char *start, const char *key, const char *title)
{
	fputs(start, out);
	print_attribute(out, "key", key);
	print_attribute(out, "title", title);
}

static void print_table(FILE *out, const struct bee_table *table)
{
	open_described(out, "  <table", table->key, table->title);
	fputs(">\n", out);
	for (size_t i = 0; i < table->nr_columns; i++) {
		open_described(out, "    <column", table->columns[i].key, table->columns[i].title);
		fprintf(out, " unit=\"%s\"/>\n", bee_unit_name(table->columns[i].unit));
	}
	for (size_t row = 0; row < bee_table_rows(table); row++) {
		fputs("    <row>", out);
		for (size_t i = 0; i < table->nr_columns; i++) {
			fprintf(out, "<%s>", table->columns[i].key);
			print_value(out, table->columns[i].unit, &bee_table_row(table, row)[i]);
			fprintf(out, "</%s>", table->columns[i].key);
		}
		fputs("</row>\n", out);
	}
	fputs("  </table>\n", out);
}

void bee_write_xml(const struct bee_profile *profile, FILE *out)
{
	const struct bee_profile_view *view = bee_profile_shown(profile);
	const struct bee_profile_view *base = bee_profile_base(profile, profile->shown_view);

	fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<report", out);
	print_attribute(out, "title", bee_profile_text(profile, profile->title));
	print_attribute(out, "view", view->name);
	fprintf(out, " unit=\"%s\" total=\"", bee_unit_name(view->unit));
	bee_print_number(out, view->total);
	if (base) {
		fputs("\" base_total=\"", out);
		bee_print_number(out, base->total);
	}
	fputs("\">\n", out);
	bee_vec_for_each(fact, &profile->report.facts) {
		open_described(out, "  <fact", fact->key, fact->title);
		fprintf(out, " unit=\"%s\">", bee_unit_name(fact->unit));
		print_value(out, fact->unit, &fact->value);
		fputs("</fact>\n", out);
	}
	bee_vec_for_each(note, &profile->report.notes) {
		fputs("  <note>", out);
		bee_text_print_xml(out, *note);
		fputs("</note>\n", out);
	}
	bee_vec_for_each(table, &profile->report.tables)
		print_table(out, *table);
	fputs("</report>\n", out);
}
