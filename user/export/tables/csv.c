// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The report as CSV. A CSV file is one table, so all of the report's share one header: each row
 * says which it is from, and leaves the others' columns empty.
 */
#include "base/text.h"
#include "export/format.h"
#include "export/style.h"

static void print_text(FILE *out, const char *text, struct bee_buf *scratch)
{
	const char *clean = bee_text_clean(scratch, text), *start = clean + strspn(clean, " ");
	bool is_quoted = strpbrk(clean, "\",; ");

	fputs(is_quoted ? "\"" : "", out);
	/* A spreadsheet would run these as formulas. */
	if (*start && strchr("=+-@", *start))
		fputc('\'', out);
	for (; *clean; clean++) {
		if (*clean == '"')
			fputc('"', out);
		fputc(*clean, out);
	}
	fputs(is_quoted ? "\"" : "", out);
}

/* @coverage, unless it is empty, ends each row. */
static void print_rows(FILE *out, const struct bee_table *table, const struct bee_intern *keys,
		       bool is_named, const char *coverage)
{
	size_t *column_of = bee_alloc(bee_intern_last(keys) + 1, sizeof(*column_of)); /* plus 1 */
	struct bee_buf scratch = { 0 };

	for (size_t i = 0; i < table->nr_columns; i++) {
		const char *key = table->columns[i].key;

		column_of[bee_intern_find(keys, key, strlen(key))] = i + 1;
	}
	for (size_t row = 0; row < bee_table_rows(table); row++) {
		fputs(is_named ? table->key : "", out);
		for (uint32_t key = 1; key <= bee_intern_last(keys); key++) {
			size_t i = column_of[key];

			fputs(key > 1 || is_named ? "," : "", out);
			if (!i--)
				continue;
			if (table->columns[i].unit == BEE_UNIT_TEXT)
				print_text(out, bee_table_row(table, row)[i].text, &scratch);
			else if (isfinite(bee_table_row(table, row)[i].number))
				bee_print_number(out, bee_table_row(table, row)[i].number);
		}
		if (*coverage) {
			fputc(',', out);
			print_text(out, coverage, &scratch);
		}
		fputc('\n', out);
	}
	bee_vec_free(&scratch);
	free(column_of);
}

static void add_fact(struct bee_table *table, const char *key, enum bee_unit unit,
		     struct bee_cell value)
{
	const struct bee_cell cells[] = {
		BEE_TEXT(key),
		BEE_NUMBER(unit == BEE_UNIT_TEXT ? NAN : value.number),
		BEE_TEXT(bee_unit_name(unit)),
		BEE_TEXT(value.text),
	};

	bee_table_add_row(table, cells);
}

static struct bee_table *tabulate_facts(const struct bee_profile *profile, struct bee_report *owner)
{
	static const struct bee_column columns[] = {
		{ "fact", "", BEE_UNIT_TEXT },
		{ "fact_value", "", BEE_UNIT_COUNT },
		{ "fact_unit", "", BEE_UNIT_TEXT },
		{ "fact_text", "", BEE_UNIT_TEXT },
	};
	const struct bee_profile_view *view = bee_profile_shown(profile);
	struct bee_table *table =
		bee_report_table(owner, "facts", "", columns, BEE_ARRAY_LEN(columns));

	add_fact(table, "view", BEE_UNIT_TEXT, (struct bee_cell)BEE_TEXT(view->name));
	add_fact(table, "total", view->unit, (struct bee_cell)BEE_NUMBER(view->total));
	bee_vec_for_each(fact, &profile->report.facts)
		add_fact(table, fact->key, fact->unit, fact->value);
	bee_vec_for_each(note, &profile->report.notes)
		add_fact(table, "note", BEE_UNIT_TEXT, (struct bee_cell)BEE_TEXT(*note));
	return table;
}

void bee_write_csv(const struct bee_profile *profile, FILE *out)
{
	bool is_named = !profile->report.is_one_table;
	BEE_VEC(const struct bee_table *) tables = { 0 };
	struct bee_report facts = { 0 };
	struct bee_intern keys = { 0 };
	struct bee_buf coverage = { 0 };

	bee_vec_for_each(table, &profile->report.tables)
		if (bee_table_rows(*table) || !tables.len)
			bee_vec_push(&tables, *table);
	if (is_named)
		bee_vec_push(&tables, tabulate_facts(profile, &facts));
	else
		bee_profile_coverage(profile, &coverage);
	bee_vec_for_each(table, &tables)
		for (size_t i = 0; i < (*table)->nr_columns; i++)
			bee_intern_text(&keys, (*table)->columns[i].key);
	fputs(is_named ? "table" : "", out);
	for (uint32_t key = 1; key <= bee_intern_last(&keys); key++)
		fprintf(out, "%s%s", key > 1 || is_named ? "," : "", bee_intern_get(&keys, key));
	fputs(coverage.len ? ",covers\n" : "\n", out);
	bee_vec_for_each(table, &tables)
		print_rows(out, *table, &keys, is_named, bee_buf_text(&coverage));
	bee_vec_free(&coverage);
	bee_intern_free(&keys);
	bee_report_free(&facts);
	bee_vec_free(&tables);
}
