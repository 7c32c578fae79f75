// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/views/scope_stats.h"

#define BRIEF_ROWS 25

struct spread {
	double mean, deviation, min, median, p99, max;
};

struct bee_scope_stats *bee_stats_of(struct bee_stats_by_name *stats, uint32_t name)
{
	uint32_t *number = bee_vec_slot(&stats->row_numbers, name);

	if (!*number) {
		bee_vec_push(&stats->rows, (struct bee_scope_stats){ name });
		*number = (uint32_t)stats->rows.len;
	}
	return &stats->rows.at[*number - 1];
}

void bee_stats_add_length(struct bee_scope_stats *row, uint64_t length_ns)
{
	row->count++;
	row->total_ns += length_ns;
	bee_map_put(&row->lengths, length_ns, bee_map_get(&row->lengths, length_ns) + 1);
}

static int compare_keys(const void *a, const void *b)
{
	return BEE_COMPARE(((const struct bee_map_entry *)a)->key,
			   ((const struct bee_map_entry *)b)->key);
}

/* Percentiles are by nearest rank: p99 is the least length that 99% of the lengths do not exceed. */
static struct spread measure(const struct bee_scope_stats *row)
{
	struct spread spread = { NAN, NAN, NAN, NAN, NAN, NAN };
	BEE_VEC(struct bee_map_entry) sorted = { 0 };
	uint64_t seen = 0;
	double squares = 0;

	if (!row->count)
		return spread;
	bee_map_for_each(entry, &row->lengths)
		bee_vec_push(&sorted, *entry);
	bee_vec_sort(&sorted, compare_keys);
	spread.mean = (double)row->total_ns / (double)row->count;
	bee_vec_for_each(entry, &sorted) {
		double length = (double)entry->key;

		if (!seen)
			spread.min = length;
		if (seen * 2 < row->count)
			spread.median = length;
		if (seen * 100 < row->count * 99)
			spread.p99 = length;
		spread.max = length;
		squares += (double)entry->value * (length - spread.mean) * (length - spread.mean);
		seen += entry->value;
	}
	spread.deviation = sqrt(squares / (double)row->count);
	bee_vec_free(&sorted);
	return spread;
}

static int compare_rows(const void *a, const void *b)
{
	const struct bee_scope_stats *one = a, *other = b;

	return one->total_ns != other->total_ns ? BEE_COMPARE(other->total_ns, one->total_ns) :
						  BEE_COMPARE(one->name, other->name);
}

static const struct bee_column columns[] = {
	{ "count", "Count", BEE_UNIT_COUNT },
	{ "unfinished", "Cut", BEE_UNIT_COUNT, BEE_COLUMN_DETAIL },
	{ "total", "Total", BEE_UNIT_NS },
	{ "self", "Self", BEE_UNIT_NS },
	{ "mean", "Mean", BEE_UNIT_NS },
	{ "stddev", "Std dev", BEE_UNIT_NS },
	{ "min", "Min", BEE_UNIT_NS },
	{ "median", "Median", BEE_UNIT_NS },
	{ "p99", "p99", BEE_UNIT_NS },
	{ "max", "Max", BEE_UNIT_NS },
	{ "memory", "Memory", BEE_UNIT_BYTES },
	{ "running", "Running", BEE_UNIT_NS },
	{ "runnable", "Runnable", BEE_UNIT_NS },
	{ "throttled", "Throttled", BEE_UNIT_NS, BEE_COLUMN_RARE },
	{ "blocked", "Blocked", BEE_UNIT_NS },
	{ "queued", "Queued", BEE_UNIT_NS },
	{ "unknown", "Unknown", BEE_UNIT_NS, BEE_COLUMN_DETAIL },
	{ "name", "Name", BEE_UNIT_TEXT },
};

static void add_row(struct bee_table *table, const struct bee_scope_stats *row, const char *name,
		    struct bee_stats_extras extras)
{
	struct spread spread = measure(row);
	const struct bee_cell cells[BEE_ARRAY_LEN(columns)] = {
		BEE_NUMBER(row->count),
		BEE_NUMBER(row->nr_cut),
		BEE_NUMBER(row->total_ns),
		BEE_NUMBER(row->self_ns),
		BEE_NUMBER(spread.mean),
		BEE_NUMBER(spread.deviation),
		BEE_NUMBER(spread.min),
		BEE_NUMBER(spread.median),
		BEE_NUMBER(spread.p99),
		BEE_NUMBER(spread.max),
		bee_number_if(extras.has_heap, row->allocated_bytes),
		bee_number_if(extras.has_split, row->split.ns[BEE_PART_RUNNING]),
		bee_number_if(extras.has_split, row->split.ns[BEE_PART_RUNNABLE]),
		bee_number_if_any(row->split.ns[BEE_PART_THROTTLED]),
		bee_number_if(extras.has_split, row->split.ns[BEE_PART_BLOCKED]),
		bee_number_if(extras.has_queue, row->queued_ns),
		bee_number_if(extras.has_split,
			      bee_split_unknown_ns(&row->split, row->total_ns - row->queued_ns)),
		BEE_TEXT(name),
	};

	bee_table_add_row(table, cells);
}

void bee_stats_report(struct bee_stats_by_name *stats, const struct bee_capture *capture,
		      struct bee_stats_extras extras, const char *key, const char *title,
		      struct bee_report *report)
{
	struct bee_table *table;

	if (!stats->rows.len)
		return;
	table = bee_report_table(report, key, title, columns, BEE_ARRAY_LEN(columns));
	table->brief_rows = BRIEF_ROWS;
	bee_vec_sort(&stats->rows, compare_rows);
	bee_vec_for_each(row, &stats->rows) {
		add_row(table, row, bee_mark_name(capture, row->name), extras);
		bee_map_free(&row->lengths);
	}
	bee_vec_free(&stats->rows);
	bee_vec_free(&stats->row_numbers);
}
