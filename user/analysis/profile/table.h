/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The facts and tables of a report. Analyses add them; each format prints whatever is there. */
#ifndef BEE_ANALYSIS_PROFILE_TABLE_H
#define BEE_ANALYSIS_PROFILE_TABLE_H

#include <math.h>

#include "analysis/profile/finding.h"

/* Numbers are kept raw: formats for people round and scale them, formats for programs do not. */
enum bee_unit {
	BEE_UNIT_TEXT,
	BEE_UNIT_ID, /* a pid or a CPU number: digits only */
	BEE_UNIT_COUNT,
	BEE_UNIT_NS,
	BEE_UNIT_BYTES,
	BEE_UNIT_SHARE, /* 1 is 100% */
	BEE_UNIT_RATIO, /* such as instructions per cycle */
};

/* "text", "count", "nanoseconds" and so on. */
const char *bee_unit_name(enum bee_unit unit);

struct bee_cell {
	const char *text; /* for BEE_UNIT_TEXT; any bytes */
	double number; /* for the other units; NAN if there is none */
};

#define BEE_TEXT(value)         \
	{                       \
		.text = (value) \
	}
#define BEE_NUMBER(value)                 \
	{                                 \
		.number = (double)(value) \
	}

enum bee_column_flags {
	BEE_COLUMN_BAR = 1 << 0, /* also drawn as a bar */
	BEE_COLUMN_SIGNED = 1 << 1, /* a change, shown with its sign */
	BEE_COLUMN_DETAIL = 1 << 2, /* left out of the text report */
	BEE_COLUMN_RARE = 1 << 3, /* the same, if no row has a number in it */
};

/* Keys are lower_snake_case, for programs. Keys and titles are not copied. */
struct bee_column {
	const char *key, *title;
	enum bee_unit unit;
	unsigned int flags; /* enum bee_column_flags */
};

struct bee_table {
	const char *key, *title;
	struct bee_column *columns;
	size_t nr_columns, nr_rows;
	BEE_VEC(struct bee_cell) cells; /* row after row, the most important first */
	size_t brief_rows; /* how many rows the text report shows; 0 for all */
	bool is_told; /* the findings say the same, so a report for people leaves it out */
	struct bee_intern texts;
};

struct bee_fact {
	const char *key, *title;
	enum bee_unit unit;
	struct bee_cell value;
};

/* A zeroed one is empty. */
struct bee_report {
	BEE_VEC(struct bee_fact) facts;
	BEE_VEC(const char *) notes; /* what the reader must know to trust it: losses, cut stacks */
	BEE_VEC(struct bee_table *) tables;
	struct bee_finding_list findings; /* why it was slow, the worst first */
	bool is_private; /* a table has the arguments of a process that beeread did not start */
	bool is_one_table; /* formats that can, print that table and nothing else */
	struct bee_intern texts;
};

void bee_report_free(struct bee_report *report);

/* Texts are copied. */
void bee_report_text(struct bee_report *report, const char *key, const char *title,
		     const char *text);
void bee_report_number(struct bee_report *report, const char *key, const char *title,
		       enum bee_unit unit, double number);
void bee_report_note(struct bee_report *report, const char *format, ...) BEE_PRINTF(2, 3);

/* Drops every table but the one with @key, and shows all its rows. False if there is none. */
bool bee_report_keep_table(struct bee_report *report, const char *key);

/* The array of columns is copied. The table belongs to the report. */
struct bee_table *bee_report_table(struct bee_report *report, const char *key, const char *title,
				   const struct bee_column *columns, size_t nr_columns);
/* One cell for each column. Texts are copied. */
void bee_table_add_row(struct bee_table *table, const struct bee_cell *cells);

static inline size_t bee_table_rows(const struct bee_table *table)
{
	return table->nr_rows;
}

static inline const struct bee_cell *bee_table_row(const struct bee_table *table, size_t row)
{
	return &table->cells.at[row * table->nr_columns];
}

/* A number as people read it: "12,345", "1.25 ms", "3.0 MiB", "41.2%". */
struct bee_amount {
	char text[48];
};

struct bee_amount bee_amount(enum bee_unit unit, double number);

#endif
