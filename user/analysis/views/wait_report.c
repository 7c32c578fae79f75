// SPDX-License-Identifier: GPL-2.0-or-later
/* Adds up the blocked intervals of programs' threads by kind, system call and name. */
#include "analysis/views/wait_report.h"

#include "analysis/timeline/waits.h"
#include "analysis/views/time_views.h"
#include "capture/ordinary_wait.h"

#define BRIEF_ROWS 10
#define MAX_ROWS 1000

struct key {
	uint32_t kind, call, name; /* a text of the capture, and one of the names here */
	uint32_t is_ordinary, is_known;
};

struct row {
	struct key key;
	uint64_t ns, longest_ns, count;
	uint32_t nr_threads, longest_thread;
};

struct counting {
	struct bee_timeline *timeline;
	struct bee_report *report;
	struct bee_states states;
	struct bee_intern names, keys;
	BEE_VEC(struct row) rows; /* by a key's id, less 1 */
	struct bee_map row_numbers; /* by wait, stack and state */
	struct bee_map members; /* a set, by row and thread */
	bool knows_any;
};

static uint32_t add_row_for(struct counting *c, const struct bee_interval *interval)
{
	const struct bee_wait_info *info = &c->timeline->capture->waits.at[interval->wait];
	const char *name = bee_wait_name(c->timeline, interval->wait);
	struct key key = { .kind = bee_wait_kind_at(c->timeline, interval->wait, interval->stack),
			   .call = info->call,
			   .name = bee_intern_text(&c->names, name),
			   .is_known = interval->wait != 0 };

	key.is_ordinary = !key.is_known ||
			  bee_wait_is_ordinary(interval->state, key.kind, info->flags, name);

	uint32_t number = bee_intern(&c->keys, &key, sizeof(key));

	bee_vec_slot(&c->rows, number - 1)->key = key;
	return number;
}

static void add_interval(void *context, const struct bee_interval *interval)
{
	struct counting *c = context;
	uint64_t ns = interval->end_ns - interval->start_ns;
	bool is_deep = interval->state == BEE_THREAD_UNINTERRUPTIBLE;

	if (interval->activity != BEE_BLOCKED ||
	    (!is_deep && interval->state != BEE_THREAD_SLEEPING) ||
	    !bee_interval_is_shown(c->timeline, interval) ||
	    bee_timeline_process_of(c->timeline, interval->thread)->flags &
		    (BEE_PROCESS_KERNEL | BEE_PROCESS_RECORDER))
		return;

	uint64_t sort = bee_pair(interval->wait << 1 | is_deep, interval->stack);
	uint32_t number = (uint32_t)bee_map_get(&c->row_numbers, sort);

	if (!number) {
		number = add_row_for(c, interval);
		bee_map_put(&c->row_numbers, sort, number);
	}

	struct row *row = &c->rows.at[number - 1];

	c->knows_any |= interval->wait != 0;
	row->ns += ns;
	row->count++;
	if (ns >= row->longest_ns) {
		row->longest_ns = ns;
		row->longest_thread = interval->thread;
	}
	if (!bee_map_get(&c->members, bee_pair(number, interval->thread))) {
		bee_map_put(&c->members, bee_pair(number, interval->thread), 1);
		row->nr_threads++;
	}
}

static void add_event(void *self, const struct bee_event *event)
{
	struct counting *c = self;

	if (c->timeline->capture->waits.len > 1)
		bee_states_add(&c->states, event);
}

/* Threads with nothing to do would fill the first rows. */
static int compare_rows(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	return BEE_COMPARE(a->key.is_ordinary, b->key.is_ordinary) ?:
		       BEE_COMPARE(b->ns, a->ns)		   ?:
		       memcmp(&a->key, &b->key, sizeof(a->key));
}

static const struct bee_column columns[] = {
	{ "blocked", "Blocked", BEE_UNIT_NS },	  { "waits", "Waits", BEE_UNIT_COUNT },
	{ "longest", "Longest", BEE_UNIT_NS },	  { "longest_tid", "Its TID", BEE_UNIT_ID },
	{ "threads", "Threads", BEE_UNIT_COUNT }, { "idle", "Idle", BEE_UNIT_TEXT },
	{ "kind", "Kind", BEE_UNIT_TEXT },	  { "call", "Call", BEE_UNIT_TEXT },
	{ "object", "Object", BEE_UNIT_TEXT },
};

static void add_row(const struct counting *c, const struct row *row, struct bee_table *table)
{
	const struct bee_capture *capture = c->timeline->capture;
	const struct bee_cell cells[BEE_ARRAY_LEN(columns)] = {
		BEE_NUMBER(row->ns),
		BEE_NUMBER(row->count),
		BEE_NUMBER(row->longest_ns),
		BEE_NUMBER(capture->threads.at[row->longest_thread].tid),
		BEE_NUMBER(row->nr_threads),
		BEE_TEXT(!row->key.is_known   ? "" :
			 row->key.is_ordinary ? "yes" :
						"no"),
		BEE_TEXT(row->key.is_known ? bee_wait_kind_name(row->key.kind) : "unknown"),
		BEE_TEXT(bee_capture_text(capture, row->key.call)),
		BEE_TEXT(bee_intern_get(&c->names, row->key.name)),
	};

	bee_table_add_row(table, cells);
}

static void add_table(struct counting *c)
{
	struct bee_table *table = bee_report_table(c->report, "waits", "What threads waited on",
						   columns, BEE_ARRAY_LEN(columns));
	uint64_t left_out_ns = 0;

	table->brief_rows = BRIEF_ROWS;
	bee_vec_sort(&c->rows, compare_rows);
	for (size_t i = 0; i < c->rows.len; i++)
		if (i < MAX_ROWS)
			add_row(c, &c->rows.at[i], table);
		else
			left_out_ns += c->rows.at[i].ns;
	if (c->rows.len > MAX_ROWS)
		bee_report_note(
			c->report,
			"the table of waits leaves out its last %zu rows, with %s; the event log has every wait",
			c->rows.len - MAX_ROWS, bee_amount(BEE_UNIT_NS, (double)left_out_ns).text);
}

static void finish(void *self)
{
	struct counting *c = self;

	bee_states_finish(&c->states, c->timeline->end_ns);
	if (c->knows_any)
		add_table(c);
	bee_intern_free(&c->names);
	bee_intern_free(&c->keys);
	bee_vec_free(&c->rows);
	bee_map_free(&c->row_numbers);
	bee_map_free(&c->members);
	free(c);
}

struct bee_view bee_wait_report_begin(struct bee_timeline *timeline, struct bee_report *report)
{
	struct counting *c = bee_new(struct counting);

	*c = (struct counting){
		.timeline = timeline,
		.report = report,
		.states = { .on_interval = add_interval,
			    .context = c,
			    .start_ns = timeline->start_ns },
	};
	return (struct bee_view){ .self = c, .add = add_event, .finish = finish };
}
