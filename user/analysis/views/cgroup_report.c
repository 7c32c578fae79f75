// SPDX-License-Identifier: GPL-2.0-or-later
/* Adds each interval to the cgroup that its process is in when it ends. */
#include "analysis/views/cgroup_report.h"

#include "analysis/timeline/sample_time.h"
#include "analysis/views/scope_stats.h"
#include "analysis/views/time_views.h"
#include "base/cgroup_name.h"

#define BRIEF_ROWS 10

struct row {
	uint32_t cgroup, limited_by; /* texts */
	uint32_t nr_processes;
	uint64_t ns[BEE_NR_ACTIVITIES];
};

struct counting {
	struct bee_timeline *timeline;
	struct bee_report *report;
	bool has_states; /* or else only samples tell the CPU time */
	struct bee_states states;
	BEE_VEC(struct row) rows;
	struct bee_map row_numbers; /* by cgroup, from 1 */
	struct bee_map members; /* the same, by cgroup and process */
};

static struct row *row_of(struct counting *c, uint32_t thread)
{
	uint32_t process = c->timeline->capture->threads.at[thread].process;
	uint32_t cgroup = c->timeline->capture->processes.at[process].cgroup;
	size_t number = (size_t)bee_map_get(&c->members, bee_pair(cgroup, process));

	if (number)
		return &c->rows.at[number - 1];
	number = (size_t)bee_map_get(&c->row_numbers, cgroup);
	if (!number) {
		bee_vec_push(&c->rows, (struct row){ .cgroup = cgroup });
		number = c->rows.len;
		bee_map_put(&c->row_numbers, cgroup, number);
	}
	bee_map_put(&c->members, bee_pair(cgroup, process), number);
	c->rows.at[number - 1].nr_processes++;
	return &c->rows.at[number - 1];
}

static void add_interval(void *context, const struct bee_interval *interval)
{
	struct counting *c = context;
	struct row *row;

	if (!bee_interval_is_shown(c->timeline, interval))
		return;
	row = row_of(c, interval->thread);
	row->ns[interval->activity] += interval->end_ns - interval->start_ns;
	if (interval->activity == BEE_THROTTLED)
		row->limited_by = interval->cgroup;
}

static void add_event(void *self, const struct bee_event *event)
{
	struct counting *c = self;

	if (c->has_states)
		bee_states_add(&c->states, event);
	else if (event->type == BEE_EVENT_SAMPLE && event->thread)
		row_of(c, event->thread)->ns[BEE_RUNNING] += bee_sample_ns(c->timeline, event);
}

static uint64_t runnable_ns(const struct row *row)
{
	return row->ns[BEE_RUNNABLE] + row->ns[BEE_PREEMPTED];
}

static uint64_t wanted_cpu_ns(const struct row *row)
{
	return row->ns[BEE_RUNNING] + runnable_ns(row) + row->ns[BEE_THROTTLED];
}

static int compare_rows(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	return BEE_COMPARE(wanted_cpu_ns(b), wanted_cpu_ns(a)) ?: BEE_COMPARE(a->cgroup, b->cgroup);
}

static const struct bee_column columns[] = {
	{ "running", "Running", BEE_UNIT_NS },
	{ "runnable", "Runnable", BEE_UNIT_NS },
	{ "throttled", "Throttled", BEE_UNIT_NS, BEE_COLUMN_RARE },
	{ "blocked", "Blocked", BEE_UNIT_NS },
	{ "unknown", "Unknown", BEE_UNIT_NS, BEE_COLUMN_DETAIL },
	{ "processes", "Processes", BEE_UNIT_COUNT },
	{ "limited_by", "Limit of", BEE_UNIT_TEXT },
	{ "name", "Name", BEE_UNIT_TEXT },
	{ "cgroup", "Cgroup", BEE_UNIT_TEXT },
};

static void add_row(const struct counting *c, const struct row *row, struct bee_table *table)
{
	const struct bee_capture *capture = c->timeline->capture;
	const char *path = bee_capture_text(capture, row->cgroup);
	struct bee_cgroup_name name = bee_cgroup_name(path);
	const struct bee_cell cells[BEE_ARRAY_LEN(columns)] = {
		BEE_NUMBER(row->ns[BEE_RUNNING]),
		bee_number_if(c->has_states, runnable_ns(row)),
		bee_number_if_any(row->ns[BEE_THROTTLED]),
		bee_number_if(c->has_states, row->ns[BEE_BLOCKED]),
		bee_number_if(c->has_states, row->ns[BEE_UNKNOWN]),
		BEE_NUMBER(row->nr_processes),
		BEE_TEXT(bee_capture_text(capture, row->limited_by)),
		BEE_TEXT(name.text),
		BEE_TEXT(*path ? path : BEE_NO_CGROUP),
	};

	if (c->has_states || row->ns[BEE_RUNNING])
		bee_table_add_row(table, cells);
}

static bool tells_something(const struct counting *c)
{
	bee_vec_for_each(row, &c->rows)
		if (strlen(bee_capture_text(c->timeline->capture, row->cgroup)) > 1 ||
		    row->ns[BEE_THROTTLED])
			return true;
	return false;
}

static void finish(void *self)
{
	struct counting *c = self;

	bee_states_finish(&c->states, c->timeline->end_ns);
	if (tells_something(c)) {
		struct bee_table *table = bee_report_table(c->report, "cgroups", "Cgroups", columns,
							   BEE_ARRAY_LEN(columns));

		table->brief_rows = BRIEF_ROWS;
		bee_vec_sort(&c->rows, compare_rows);
		bee_vec_for_each(row, &c->rows)
			add_row(c, row, table);
	}
	bee_vec_free(&c->rows);
	bee_map_free(&c->row_numbers);
	bee_map_free(&c->members);
	free(c);
}

struct bee_view bee_cgroup_report_begin(struct bee_timeline *timeline, struct bee_report *report)
{
	struct counting *c = bee_new(struct counting);

	*c = (struct counting){
		.timeline = timeline,
		.report = report,
		.has_states = timeline->capture->machine.recorded & BEE_RECORDED_SCHED,
		.states = { .on_interval = add_interval,
			    .context = c,
			    .start_ns = timeline->start_ns },
	};
	return (struct bee_view){ .self = c, .add = add_event, .finish = finish };
}
