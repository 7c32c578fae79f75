/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Exact statistics of scopes or requests by name, and the table that shows them. */
#ifndef BEE_ANALYSIS_VIEWS_SCOPE_STATS_H
#define BEE_ANALYSIS_VIEWS_SCOPE_STATS_H

#include "analysis/timeline/scopes.h"
#include "analysis/profile/table.h"

struct bee_scope_stats {
	uint32_t name; /* text */
	uint64_t count, nr_cut; /* the cut ones are in no other figure */
	uint64_t total_ns, self_ns, queued_ns, allocated_bytes;
	struct bee_split split;
	struct bee_map lengths; /* how often each has come */
};

/* A zeroed one is empty. */
struct bee_stats_by_name {
	BEE_VEC(struct bee_scope_stats) rows;
	BEE_VEC(uint32_t) row_numbers; /* by text, from 1 */
};

/* Which figures the capture can give. The others are left empty. */
struct bee_stats_extras {
	bool has_split, has_heap, has_queue;
};

struct bee_scope_stats *bee_stats_of(struct bee_stats_by_name *stats, uint32_t name);
void bee_stats_add_length(struct bee_scope_stats *row, uint64_t length_ns);
/* Adds a table, unless it would be empty, and frees @stats. */
void bee_stats_report(struct bee_stats_by_name *stats, const struct bee_capture *capture,
		      struct bee_stats_extras extras, const char *key, const char *title,
		      struct bee_report *report);

static inline struct bee_cell bee_number_if(bool is_known, uint64_t number)
{
	return (struct bee_cell){ .number = is_known ? (double)number : NAN };
}

/* For a column with BEE_COLUMN_RARE. */
static inline struct bee_cell bee_number_if_any(uint64_t number)
{
	return bee_number_if(number, number);
}

#endif
