// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/views/sched_report.h"

#include <stdio.h>

#include "analysis/timeline/arguments.h"
#include "analysis/timeline/waits.h"
#include "analysis/views/sched_stats.h"
#include "analysis/views/scope_stats.h"
#include "analysis/views/stack_text.h"

#define BRIEF_ROWS 10
#define ROWS_PER_THREAD 3
#define GIST_FRAMES 5

/* clang-format off */
#define THREAD_COLUMNS { "tid", "TID", BEE_UNIT_ID }, { "thread", "Thread", BEE_UNIT_TEXT }
/* clang-format on */
#define THREAD_CELLS(r, thread)                                     \
	BEE_NUMBER((r)->timeline->capture->threads.at[thread].tid), \
		BEE_TEXT(bee_timeline_thread_name((r)->timeline, thread))

struct ranked_thread {
	uint32_t thread;
	uint64_t active_ns;
};

struct reporting {
	struct bee_timeline *timeline;
	struct bee_report *report;
	struct bee_sched_stats stats;
	BEE_VEC(struct ranked_thread) ranking; /* those that wanted a CPU the most come first */
	struct bee_buf scratch;
};

static struct bee_table *add_table(struct reporting *r, const char *key, const char *title,
				   const struct bee_column *columns, size_t nr_columns)
{
	struct bee_table *table = bee_report_table(r->report, key, title, columns, nr_columns);

	table->brief_rows = BRIEF_ROWS;
	return table;
}

static int compare_activity(const void *left, const void *right)
{
	const struct ranked_thread *a = left, *b = right;
	int order = BEE_COMPARE(b->active_ns, a->active_ns);

	return order ? order : BEE_COMPARE(a->thread, b->thread);
}

static void rank_threads(struct reporting *r)
{
	for (uint32_t thread = 1; thread < r->stats.threads.len; thread++) {
		const struct bee_thread_stats *stats = &r->stats.threads.at[thread];
		uint64_t active_ns = stats->ns[BEE_RUNNING] + stats->ns[BEE_RUNNABLE] +
				     stats->ns[BEE_PREEMPTED] + stats->ns[BEE_THROTTLED];

		if (active_ns || stats->ns[BEE_BLOCKED] || stats->switches)
			bee_vec_push(&r->ranking, (struct ranked_thread){ thread, active_ns });
	}
	bee_vec_sort(&r->ranking, compare_activity);
}

/* Whether threads of one name are in several processes, as those of a forking server are. */
static bool has_namesakes(const struct reporting *r)
{
	struct bee_map processes = { 0 }; /* by a thread's name */
	bool has_any = false;

	bee_vec_for_each(ranked, &r->ranking) {
		const struct bee_thread_info *info =
			&r->timeline->capture->threads.at[ranked->thread];
		uint64_t other = bee_map_get(&processes, info->name);

		has_any |= other && other != info->process + 1ULL;
		bee_map_put(&processes, info->name, info->process + 1ULL);
	}
	bee_map_free(&processes);
	return has_any;
}

static void report_threads(struct reporting *r)
{
	const struct bee_column columns[] = {
		THREAD_COLUMNS,
		{ "pid", "PID", BEE_UNIT_ID, has_namesakes(r) ? 0 : BEE_COLUMN_DETAIL },
		{ "priority", "Priority", BEE_UNIT_ID, BEE_COLUMN_DETAIL },
		{ "running", "Running", BEE_UNIT_NS },
		{ "runnable", "Runnable", BEE_UNIT_NS },
		{ "preempted", "Of it preempted", BEE_UNIT_NS, BEE_COLUMN_DETAIL },
		{ "throttled", "Throttled", BEE_UNIT_NS, BEE_COLUMN_RARE },
		{ "blocked", "Blocked", BEE_UNIT_NS },
		{ "unknown", "Unknown", BEE_UNIT_NS },
		{ "switches", "Switches", BEE_UNIT_COUNT },
		{ "preemptions", "Preemptions", BEE_UNIT_COUNT },
		{ "migrations", "Migrations", BEE_UNIT_COUNT, BEE_COLUMN_DETAIL },
		{ "title", "Process title", BEE_UNIT_TEXT },
	};
	struct bee_table *table =
		add_table(r, "threads", "Thread states", columns, BEE_ARRAY_LEN(columns));

	bee_vec_for_each(ranked, &r->ranking) {
		const struct bee_thread_stats *stats = &r->stats.threads.at[ranked->thread];
		const struct bee_cell cells[] = {
			THREAD_CELLS(r, ranked->thread),
			BEE_NUMBER(bee_timeline_process_of(r->timeline, ranked->thread)->pid),
			BEE_NUMBER(r->timeline->capture->threads.at[ranked->thread].priority),
			BEE_NUMBER(stats->ns[BEE_RUNNING]),
			BEE_NUMBER(stats->ns[BEE_RUNNABLE] + stats->ns[BEE_PREEMPTED]),
			BEE_NUMBER(stats->ns[BEE_PREEMPTED]),
			bee_number_if_any(stats->ns[BEE_THROTTLED]),
			BEE_NUMBER(stats->ns[BEE_BLOCKED]),
			BEE_NUMBER(stats->ns[BEE_UNKNOWN]),
			BEE_NUMBER(stats->switches),
			BEE_NUMBER(stats->preemptions),
			BEE_NUMBER(stats->migrations),
			BEE_TEXT(bee_process_title(
				r->timeline,
				r->timeline->capture->threads.at[ranked->thread].process,
				&r->report->is_private, &r->scratch)),
		};

		bee_table_add_row(table, cells);
	}
}

/* Valid until the next use of the scratch. */
static const char *with_tid(struct reporting *r, const char *name, uint32_t thread)
{
	char *text =
		thread ? bee_format("%s (%u)", name, r->timeline->capture->threads.at[thread].tid) :
			 bee_strdup(name);

	r->scratch.len = 0;
	bee_buf_add_text(&r->scratch, text);
	free(text);
	return bee_buf_text(&r->scratch);
}

static const char *holder_of(struct reporting *r, const struct bee_stall *stall)
{
	if (stall->throttled_ns > stall->waited_ns / 2) {
		r->scratch.len = 0;
		bee_buf_add_text(&r->scratch, "the limit of ");
		bee_buf_add_text(&r->scratch,
				 bee_capture_text(r->timeline->capture, stall->cgroup));
		return bee_buf_text(&r->scratch);
	}
	return stall->holder.held_ns ? with_tid(r, stall->holder_name, stall->holder.thread) : "";
}

/* From the capture's start, as --replay-start counts. */
static double time_of(const struct reporting *r, const struct bee_stall *stall)
{
	uint64_t origin_ns = r->timeline->capture->start_ns;

	return stall->start_ns > origin_ns ? (double)(stall->start_ns - origin_ns) : 0;
}

static void report_latencies(struct reporting *r)
{
	static const struct bee_column columns[] = {
		THREAD_COLUMNS,
		{ "wakeups", "Wakeups", BEE_UNIT_COUNT },
		{ "median", "Median", BEE_UNIT_NS },
		{ "p99", "p99", BEE_UNIT_NS },
		{ "worst", "Worst", BEE_UNIT_NS },
		{ "worst_at", "At", BEE_UNIT_NS },
		{ "worst_cpu", "CPU", BEE_UNIT_ID },
		{ "worst_holder", "Held by", BEE_UNIT_TEXT },
	};
	struct bee_table *table =
		add_table(r, "latency", "Wakeup latency", columns, BEE_ARRAY_LEN(columns));

	bee_vec_for_each(ranked, &r->ranking) {
		const struct bee_thread_stats *stats = &r->stats.threads.at[ranked->thread];
		const struct bee_cell cells[] = {
			THREAD_CELLS(r, ranked->thread),
			BEE_NUMBER(stats->latencies.count),
			BEE_NUMBER(bee_histogram_percentile(&stats->latencies, 50)),
			BEE_NUMBER(bee_histogram_percentile(&stats->latencies, 99)),
			BEE_NUMBER(stats->worst.waited_ns),
			BEE_NUMBER(time_of(r, &stats->worst)),
			BEE_NUMBER(stats->worst.cpu),
			BEE_TEXT(holder_of(r, &stats->worst)),
		};

		if (stats->latencies.count)
			bee_table_add_row(table, cells);
	}
}

static void report_stalls(struct reporting *r)
{
	static const struct bee_column columns[] = {
		THREAD_COLUMNS,
		{ "waited", "Waited", BEE_UNIT_NS },
		{ "at", "At", BEE_UNIT_NS },
		{ "after", "After", BEE_UNIT_TEXT },
		{ "cpu", "CPU", BEE_UNIT_ID },
		{ "held", "Held for", BEE_UNIT_NS },
		{ "holder", "Held by", BEE_UNIT_TEXT },
		{ "length", "Length", BEE_UNIT_TEXT },
	};
	struct bee_table *table =
		add_table(r, "stalls", "Longest waits for a CPU", columns, BEE_ARRAY_LEN(columns));

	table->brief_rows = BRIEF_ROWS / 2;
	for (size_t i = 0; i < BEE_LONGEST_WAITS && r->stats.longest[i].thread; i++) {
		const struct bee_stall *stall = &r->stats.longest[i];
		const struct bee_cell cells[] = {
			THREAD_CELLS(r, stall->thread),
			BEE_NUMBER(stall->waited_ns),
			BEE_NUMBER(time_of(r, stall)),
			BEE_TEXT(stall->throttled_ns  ? "throttling" :
				 stall->was_preempted ? "preemption" :
							"wakeup"),
			BEE_NUMBER(stall->cpu),
			BEE_NUMBER(stall->throttled_ns ?: stall->holder.held_ns),
			BEE_TEXT(holder_of(r, stall)),
			BEE_TEXT(stall->is_partial ? "at least" : "exact"),
		};

		bee_table_add_row(table, cells);
	}
}

static char *explain_block(struct reporting *r, const struct bee_stall *stall)
{
	const char *function = bee_stack_own_function(r->timeline, stall->stack).name;

	r->scratch.len = 0;
	bee_wait_add_text(&r->scratch, r->timeline, stall->wait, stall->stack);
	return bee_format("%s%s%s%s", *function ? ", in " : "", function,
			  r->scratch.len ? ": " : "", bee_buf_text(&r->scratch));
}

static char *explain_queuing(struct reporting *r, const struct bee_stall *stall)
{
	if (stall->throttled_ns)
		return bee_format("; for %s it was throttled in cgroup %s",
				  bee_amount(BEE_UNIT_NS, (double)stall->throttled_ns).text,
				  bee_capture_text(r->timeline->capture, stall->cgroup));
	return bee_format("%s%s", stall->holder.held_ns ? "; it was held by " : "",
			  holder_of(r, stall));
}

static void report_trigger(struct reporting *r)
{
	const struct bee_stall *stall = &r->stats.trigger;
	char *why, *text, for_cpu[24] = "";

	if (!stall->thread)
		return;
	why = stall->is_block ? explain_block(r, stall) : explain_queuing(r, stall);
	if (!stall->is_block)
		snprintf(for_cpu, sizeof(for_cpu), " for CPU %u", stall->cpu);
	text = bee_format("%s %s %s%s%s from %s on%s",
			  with_tid(r, bee_timeline_thread_name(r->timeline, stall->thread),
				   stall->thread),
			  stall->is_block ? "was blocked for" : "waited",
			  stall->is_partial ? "at least " : "",
			  bee_amount(BEE_UNIT_NS, (double)stall->waited_ns).text, for_cpu,
			  bee_amount(BEE_UNIT_NS, time_of(r, stall)).text, why);
	bee_report_text(r->report, "trigger", "Trigger", text);
	free(text);
	free(why);
}

static int compare_tallies(const void *left, const void *right)
{
	const struct bee_tally *a = left, *b = right;
	int order = BEE_COMPARE(b->ns, a->ns);

	for (size_t i = 0; !order && i < BEE_ARRAY_LEN(a->key); i++)
		order = BEE_COMPARE(a->key[i], b->key[i]);
	return order;
}

/* The largest few of each thread, in the order of the threads. */
static void add_top_rows(struct reporting *r, struct bee_table *table, struct bee_tallies *tallies,
			 void (*add_row)(struct reporting *, struct bee_table *,
					 const struct bee_tally *))
{
	struct {
		const struct bee_tally *rows[ROWS_PER_THREAD];
		size_t count;
	} *tops = bee_alloc(r->stats.threads.len + 1, sizeof(*tops));

	bee_vec_sort(&tallies->rows, compare_tallies);
	bee_vec_for_each(row, &tallies->rows)
		if (tops[row->key[0]].count < ROWS_PER_THREAD)
			tops[row->key[0]].rows[tops[row->key[0]].count++] = row;
	bee_vec_for_each(ranked, &r->ranking)
		for (size_t i = 0; i < tops[ranked->thread].count; i++)
			add_row(r, table, tops[ranked->thread].rows[i]);
	free(tops);
}

static void add_blocking(struct reporting *r, struct bee_table *table, const struct bee_tally *row)
{
	struct bee_buf gist = { 0 }, whole = { 0 };

	bee_stack_add_gist(&gist, r->timeline, row->key[1], GIST_FRAMES);
	bee_stack_add_text(&whole, r->timeline, row->key[1], " < ");
	bee_table_add_row(table,
			  (const struct bee_cell[]){
				  THREAD_CELLS(r, row->key[0]), BEE_NUMBER(row->ns),
				  BEE_NUMBER(row->count), BEE_NUMBER(row->longest_ns),
				  BEE_TEXT(bee_stack_wait_channel(r->timeline, row->key[1])),
				  BEE_TEXT(bee_buf_text(&gist)), BEE_TEXT(bee_buf_text(&whole)) });
	bee_vec_free(&gist);
	bee_vec_free(&whole);
}

/* Rows that would read alike become one, which keeps the heaviest of their stacks. */
static void merge_lookalikes(struct reporting *r, struct bee_tallies *tallies)
{
	struct bee_intern looks = { 0 };
	size_t nr_kept = 0;

	bee_vec_sort(&tallies->rows, compare_tallies);
	bee_vec_for_each(row, &tallies->rows) {
		struct bee_tally *kept;

		r->scratch.len = 0;
		bee_buf_add(&r->scratch, &row->key[0], sizeof(row->key[0]));
		bee_buf_add_text(&r->scratch, bee_stack_wait_channel(r->timeline, row->key[1]));
		bee_stack_add_gist(&r->scratch, r->timeline, row->key[1], GIST_FRAMES);
		kept = &tallies->rows.at[bee_intern(&looks, r->scratch.at, r->scratch.len) - 1];
		if (kept == &tallies->rows.at[nr_kept]) {
			tallies->rows.at[nr_kept++] = *row;
			continue;
		}
		kept->ns += row->ns;
		kept->count += row->count;
		kept->longest_ns = BEE_MAX(kept->longest_ns, row->longest_ns);
	}
	tallies->rows.len = nr_kept;
	bee_intern_free(&looks);
}

static void report_blockings(struct reporting *r)
{
	static const struct bee_column columns[] = {
		THREAD_COLUMNS,
		{ "blocked", "Blocked", BEE_UNIT_NS },
		{ "times", "Times", BEE_UNIT_COUNT },
		{ "longest", "Longest", BEE_UNIT_NS },
		{ "channel", "In", BEE_UNIT_TEXT },
		{ "where", "Where", BEE_UNIT_TEXT },
		{ "stack", "Heaviest stack", BEE_UNIT_TEXT, BEE_COLUMN_DETAIL },
	};

	merge_lookalikes(r, &r->stats.blockings);
	add_top_rows(
		r, add_table(r, "blocking", "Top blocking stacks", columns, BEE_ARRAY_LEN(columns)),
		&r->stats.blockings, add_blocking);
}

static void add_waker(struct reporting *r, struct bee_table *table, const struct bee_tally *row)
{
	struct bee_waker waker = { true, (uint8_t)row->key[1], row->key[2], row->key[3] };
	struct bee_buf name = { 0 };

	bee_waker_add_name(&name, r->timeline, &waker);
	bee_table_add_row(table,
			  (const struct bee_cell[]){
				  THREAD_CELLS(r, row->key[0]), BEE_NUMBER(row->ns),
				  BEE_NUMBER(row->count),
				  BEE_TEXT(with_tid(r, bee_buf_text(&name), waker.thread)) });
	bee_vec_free(&name);
}

static void report_wakers(struct reporting *r)
{
	static const struct bee_column columns[] = {
		THREAD_COLUMNS,
		{ "blocked", "Blocked", BEE_UNIT_NS },
		{ "wakeups", "Wakeups", BEE_UNIT_COUNT },
		{ "waker", "Waker", BEE_UNIT_TEXT },
	};

	add_top_rows(r, add_table(r, "wakers", "Top wakers", columns, BEE_ARRAY_LEN(columns)),
		     &r->stats.wakers, add_waker);
}

/* A column's strings must last as long as the report. */
static struct bee_column counter_column(struct bee_report *report, const char *name)
{
	char *key = bee_strdup(name);
	struct bee_column column = { .unit = BEE_UNIT_COUNT };

	for (char *dash = key; (dash = strchr(dash, '-'));)
		*dash = '_';
	column.key = bee_intern_get(&report->texts, bee_intern_text(&report->texts, key));
	column.title = bee_intern_get(&report->texts, bee_intern_text(&report->texts, name));
	free(key);
	return column;
}

static void report_counters(struct reporting *r)
{
	const struct bee_capture *capture = r->timeline->capture;
	struct bee_column columns[BEE_NR_COUNTERS + 3] = { THREAD_COLUMNS };
	bool has_ipc = !isnan(bee_ipc(capture, (const uint64_t[BEE_NR_COUNTERS]){ 1, 1, 1, 1 }));
	struct bee_table *table;
	size_t count = 0;

	for (; count < BEE_NR_COUNTERS && capture->machine.counters[count]; count++)
		columns[2 + count] = counter_column(
			r->report, bee_capture_text(capture, capture->machine.counters[count]));
	if (!count)
		return;
	columns[2 + count] = (struct bee_column){ "ipc", "IPC", BEE_UNIT_RATIO };
	table = add_table(r, "counters", "Counters", columns, 2 + count + has_ipc);
	bee_vec_for_each(ranked, &r->ranking) {
		const uint64_t *counts = r->stats.threads.at[ranked->thread].counts;
		struct bee_cell cells[BEE_ARRAY_LEN(columns)] = { THREAD_CELLS(r, ranked->thread) };

		for (size_t i = 0; i < count; i++)
			cells[2 + i].number = (double)counts[i];
		cells[2 + count].number = bee_ipc(capture, counts);
		bee_table_add_row(table, cells);
	}
}

static void report_cpus(struct reporting *r)
{
	static const struct bee_column columns[] = {
		{ "cpu", "CPU", BEE_UNIT_ID },
		{ "node", "Node", BEE_UNIT_ID },
		{ "busy", "Busy", BEE_UNIT_NS },
		{ "irq", "IRQ", BEE_UNIT_NS },
		{ "softirq", "Of it soft", BEE_UNIT_NS },
		{ "idle", "Idle", BEE_UNIT_NS },
		{ "unknown", "Unknown", BEE_UNIT_NS },
		{ "switches", "Switches", BEE_UNIT_COUNT },
	};
	struct bee_table *table = add_table(r, "cpus", "CPUs", columns, BEE_ARRAY_LEN(columns));
	bool has_irqs = r->timeline->capture->machine.recorded &
			(BEE_RECORDED_IRQ | BEE_RECORDED_IPI);
	uint64_t duration_ns = r->timeline->end_ns - r->timeline->start_ns;

	table->brief_rows = 0;
	for (uint32_t number = 0; number < r->stats.cpus.len; number++) {
		const struct bee_cpu_stats *cpu = &r->stats.cpus.at[number];
		uint64_t known_ns = cpu->busy_ns + cpu->idle_ns;
		const struct bee_cell cells[] = {
			BEE_NUMBER(number),
			BEE_NUMBER(cpu->has_node ? (double)cpu->node : NAN),
			BEE_NUMBER(cpu->busy_ns - BEE_MIN(cpu->busy_irq_ns, cpu->busy_ns)),
			BEE_NUMBER(has_irqs ? (double)(cpu->busy_irq_ns + cpu->idle_irq_ns) : NAN),
			BEE_NUMBER(has_irqs ? (double)cpu->softirq_ns : NAN),
			BEE_NUMBER(cpu->idle_ns - BEE_MIN(cpu->idle_irq_ns, cpu->idle_ns)),
			BEE_NUMBER(duration_ns - BEE_MIN(known_ns, duration_ns)),
			BEE_NUMBER(cpu->switches),
		};

		if ((known_ns || cpu->has_node) && bee_timeline_shows_cpu(r->timeline, number))
			bee_table_add_row(table, cells);
	}
}

static void report_spans(struct reporting *r)
{
	static const struct bee_column columns[] = {
		{ "total", "Total", BEE_UNIT_NS },     { "times", "Times", BEE_UNIT_COUNT },
		{ "longest", "Longest", BEE_UNIT_NS }, { "kind", "Kind", BEE_UNIT_TEXT },
		{ "name", "Name", BEE_UNIT_TEXT },
	};
	struct bee_table *table = add_table(r, "interrupts", "Interrupts and work items", columns,
					    BEE_ARRAY_LEN(columns));

	table->brief_rows = BRIEF_ROWS / 2;
	bee_vec_sort(&r->stats.spans.rows, compare_tallies);
	bee_vec_for_each(row, &r->stats.spans.rows) {
		const struct bee_cell cells[] = {
			BEE_NUMBER(row->ns),
			BEE_NUMBER(row->count),
			BEE_NUMBER(row->longest_ns),
			BEE_TEXT(bee_span_keys[row->key[0]]),
			BEE_TEXT(bee_capture_text(r->timeline->capture, row->key[1])),
		};

		bee_table_add_row(table, cells);
	}
}

static void finish(void *self)
{
	struct reporting *r = self;

	rank_threads(r);
	report_trigger(r);
	report_threads(r);
	report_latencies(r);
	report_stalls(r);
	report_blockings(r);
	report_wakers(r);
	report_counters(r);
	report_cpus(r);
	report_spans(r);
	bee_sched_stats_free(&r->stats);
	bee_vec_free(&r->ranking);
	bee_vec_free(&r->scratch);
	free(r);
}

void bee_sched_report_begin(struct bee_timeline *timeline, struct bee_report *report,
			    struct bee_views *views)
{
	struct reporting *r;

	if (!(timeline->capture->machine.recorded & BEE_RECORDED_SCHED))
		return;
	r = bee_new(struct reporting);
	r->timeline = timeline;
	r->report = report;
	bee_vec_push(views, bee_sched_stats_begin(timeline, &r->stats));
	bee_vec_push(views, (struct bee_view){ .self = r, .finish = finish });
}
