// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/profile/table.h"

#include <stdarg.h>
#include <stdio.h>

static const char *keep(struct bee_intern *texts, const char *text)
{
	return bee_intern_get(texts, bee_intern_text(texts, text));
}

const char *bee_unit_name(enum bee_unit unit)
{
	static const char *const names[] = {
		[BEE_UNIT_TEXT] = "text",   [BEE_UNIT_ID] = "id",
		[BEE_UNIT_COUNT] = "count", [BEE_UNIT_NS] = "nanoseconds",
		[BEE_UNIT_BYTES] = "bytes", [BEE_UNIT_SHARE] = "share",
		[BEE_UNIT_RATIO] = "ratio",
	};

	return names[unit];
}

static void destroy_table(struct bee_table *table)
{
	free(table->columns);
	bee_vec_free(&table->cells);
	bee_intern_free(&table->texts);
	free(table);
}

bool bee_report_keep_table(struct bee_report *report, const char *key)
{
	struct bee_table *kept = NULL;

	bee_vec_for_each(table, &report->tables)
		if (!strcmp((*table)->key, key))
			kept = *table;
	if (!kept)
		return false;
	bee_vec_for_each(table, &report->tables)
		if (*table != kept)
			destroy_table(*table);
	kept->brief_rows = 0;
	report->tables.at[0] = kept;
	report->tables.len = 1;
	report->is_one_table = true;
	return true;
}

void bee_report_free(struct bee_report *report)
{
	bee_vec_for_each(table, &report->tables)
		destroy_table(*table);
	bee_vec_free(&report->tables);
	bee_finding_list_free(&report->findings);
	bee_vec_free(&report->facts);
	bee_vec_free(&report->notes);
	bee_intern_free(&report->texts);
}

void bee_report_text(struct bee_report *report, const char *key, const char *title,
		     const char *text)
{
	struct bee_fact fact = { key, title, BEE_UNIT_TEXT, BEE_TEXT(keep(&report->texts, text)) };

	bee_vec_push(&report->facts, fact);
}

void bee_report_number(struct bee_report *report, const char *key, const char *title,
		       enum bee_unit unit, double number)
{
	bee_vec_push(&report->facts, (struct bee_fact){ key, title, unit, { "", number } });
}

void bee_report_note(struct bee_report *report, const char *format, ...)
{
	char text[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	bee_vec_push(&report->notes, keep(&report->texts, text));
}

struct bee_table *bee_report_table(struct bee_report *report, const char *key, const char *title,
				   const struct bee_column *columns, size_t nr_columns)
{
	struct bee_table *table = bee_new(struct bee_table);

	table->key = key;
	table->title = title;
	table->columns = bee_memdup(columns, nr_columns * sizeof(*columns));
	table->nr_columns = nr_columns;
	bee_vec_push(&report->tables, table);
	return table;
}

void bee_table_add_row(struct bee_table *table, const struct bee_cell *cells)
{
	for (size_t i = 0; i < table->nr_columns; i++) {
		struct bee_cell cell = { keep(&table->texts, cells[i].text), cells[i].number };

		bee_vec_push(&table->cells, cell);
	}
	table->nr_rows++;
}

/* Not printf's grouping: that follows the locale, and outputs must not. */
static struct bee_amount grouped(double number)
{
	struct bee_amount amount = { 0 };
	char digits[32], *out = amount.text;
	size_t whole;

	if (fabs(number) >= 1e18 || (number != 0 && fabs(number) < 0.01)) {
		snprintf(amount.text, sizeof(amount.text), "%.3g", number);
		return amount;
	}
	snprintf(digits, sizeof(digits), "%.*f",
		 number == floor(number) || fabs(number) >= 100 ? 0 : 2, fabs(number));
	whole = strcspn(digits, ".");
	if (number < 0)
		*out++ = '-';
	for (size_t i = 0; digits[i]; i++) {
		if (i && i < whole && (whole - i) % 3 == 0)
			*out++ = ',';
		*out++ = digits[i];
	}
	return amount;
}

/* Three significant digits, in the largest of @units that leaves a whole part. */
static struct bee_amount scaled(double number, double step, const char *const *units)
{
	struct bee_amount amount;
	size_t unit = 0;
	int decimals;

	for (; units[unit + 1] && fabs(number) >= step - 0.5; unit++)
		number /= step;
	decimals = !unit || fabs(number) >= 99.95 ? 0 : fabs(number) >= 9.995 ? 1 : 2;
	snprintf(amount.text, sizeof(amount.text), "%.*f %s", decimals, number, units[unit]);
	return amount;
}

struct bee_amount bee_amount(enum bee_unit unit, double number)
{
	static const char *const times[] = { "ns", "us", "ms", "s", NULL };
	static const char *const sizes[] = { "B", "KiB", "MiB", "GiB", "TiB", NULL };
	struct bee_amount amount = { "-" };

	if (isnan(number))
		return amount;
	switch (unit) {
	case BEE_UNIT_COUNT:
		return grouped(number);
	case BEE_UNIT_NS:
		return scaled(number, 1000, times);
	case BEE_UNIT_BYTES:
		return scaled(number, 1024, sizes);
	case BEE_UNIT_SHARE:
		snprintf(amount.text, sizeof(amount.text), "%.1f%%", number * 100);
		break;
	default:
		snprintf(amount.text, sizeof(amount.text), "%.*f", unit == BEE_UNIT_RATIO ? 2 : 0,
			 number);
	}
	return amount;
}
