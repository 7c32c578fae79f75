// SPDX-License-Identifier: GPL-2.0-or-later
/* The view that puts the findings into a report, with a table of their causes. */
#include "analysis/stalls/stalls.h"

struct reporting {
	struct bee_stalls *stalls; /* NULL if the capture has no switches */
	struct bee_report *report;
	struct bee_table *table; /* once the findings are handed over */
	bool has_stacks;
};

static const struct bee_column columns[] = {
	{ "finding", "No.", BEE_UNIT_ID },
	{ "depth", "Depth", BEE_UNIT_ID },
	{ "time", "Time", BEE_UNIT_NS },
	{ "at", "At", BEE_UNIT_NS },
	{ "kind", "Kind", BEE_UNIT_TEXT },
	{ "times", "Times", BEE_UNIT_COUNT, BEE_COLUMN_DETAIL },
	{ "pid", "PID", BEE_UNIT_ID, BEE_COLUMN_DETAIL },
	{ "tid", "TID", BEE_UNIT_ID, BEE_COLUMN_DETAIL },
	{ "thread", "Thread", BEE_UNIT_TEXT, BEE_COLUMN_DETAIL },
	{ "function", "Function", BEE_UNIT_TEXT, BEE_COLUMN_DETAIL },
	{ "object", "Object", BEE_UNIT_TEXT, BEE_COLUMN_DETAIL },
	{ "text", "What happened", BEE_UNIT_TEXT },
	{ "stack", "Stack", BEE_UNIT_TEXT, BEE_COLUMN_DETAIL },
};

static void add_cause(struct bee_table *table, size_t number, const struct bee_cause *cause)
{
	const struct bee_cell cells[BEE_ARRAY_LEN(columns)] = {
		BEE_NUMBER(number),
		BEE_NUMBER(cause->depth + 1),
		BEE_NUMBER(cause->ns),
		BEE_NUMBER(NAN),
		BEE_TEXT(bee_cause_kind_names[cause->kind]),
		BEE_NUMBER(NAN),
		BEE_NUMBER(cause->tid ? (double)cause->pid : NAN),
		BEE_NUMBER(cause->tid ? (double)cause->tid : NAN),
		BEE_TEXT(cause->thread),
		BEE_TEXT(cause->function),
		BEE_TEXT(cause->object),
		BEE_TEXT(cause->text),
		BEE_TEXT(cause->stack),
	};

	bee_table_add_row(table, cells);
}

static void add_finding(struct bee_table *table, size_t number, const struct bee_finding *finding)
{
	const struct bee_cell cells[BEE_ARRAY_LEN(columns)] = {
		BEE_NUMBER(number),
		BEE_NUMBER(0),
		BEE_NUMBER(finding->end_ns - finding->start_ns),
		BEE_NUMBER(finding->start_ns),
		BEE_TEXT(bee_finding_kind_names[finding->kind]),
		BEE_NUMBER(finding->nr_alike),
		BEE_NUMBER(finding->pid),
		BEE_NUMBER(finding->tid),
		BEE_TEXT(finding->thread),
		BEE_TEXT(finding->function),
		BEE_TEXT(finding->object),
		BEE_TEXT(finding->headline),
		BEE_TEXT(finding->stack),
	};

	bee_table_add_row(table, cells);
	bee_vec_for_each(cause, &finding->causes)
		add_cause(table, number, cause);
}

static void add_event(void *self, const struct bee_event *event)
{
	const struct reporting *r = self;

	bee_stalls_add(r->stalls, event);
}

/* It needs no second pass, but is done before one, so that those in it know the findings. */
static bool hand_over(void *self)
{
	struct reporting *r = self;

	if (r->stalls) {
		r->table = bee_report_table(r->report, "causes", "Stalls and causes", columns,
					    BEE_ARRAY_LEN(columns));
		r->table->is_told = true;
		bee_stalls_finish(r->stalls, r->report);
		r->stalls = NULL;
	}
	return false;
}

static void finish(void *self)
{
	struct reporting *r = self;

	hand_over(r);
	if (r->table) {
		for (size_t i = 0; i < r->report->findings.len; i++)
			add_finding(r->table, i + 1, r->report->findings.at[i]);
		if (!r->has_stacks)
			bee_report_text(r->report, "stalls_found", "Stalls",
					"waits for locks and peers are found only with -S offcpu");
		else if (!r->report->findings.len)
			bee_report_text(r->report, "stalls_found", "Stalls", "none");
	}
	free(r);
}

struct bee_view bee_stalls_report_begin(struct bee_timeline *timeline, struct bee_report *report)
{
	uint32_t recorded = timeline->capture->machine.recorded;
	struct reporting *r = bee_new(struct reporting);

	r->report = report;
	r->has_stacks = recorded & BEE_RECORDED_OFFCPU_STACKS;
	if (recorded & BEE_RECORDED_SCHED)
		r->stalls = bee_stalls_create(timeline, BEE_LONGEST_FIRST);
	return (struct bee_view){ .self = r,
				  .add = r->stalls ? add_event : NULL,
				  .wants_second_pass = hand_over,
				  .finish = finish };
}
