// SPDX-License-Identifier: GPL-2.0-or-later
/* The report's tables of scopes, requests and heaps. */
#include <inttypes.h>

#include "analysis/views/health.h"
#include "analysis/timeline/arguments.h"
#include "analysis/timeline/heap.h"
#include "analysis/timeline/requests.h"
#include "analysis/views/scope_stats.h"
#include "analysis/views/scope_views.h"
#include "analysis/views/stack_text.h"

#define SLOWEST_REQUESTS 100
#define BRIEF_ROWS 10
#define GIST_FRAMES 5

struct marks {
	struct bee_timeline *timeline;
	struct bee_report *report;
	struct bee_stats_extras extras;
	struct bee_scopes scopes;
	struct bee_requests requests;
	struct bee_heap heap;
	struct bee_stats_by_name scope_stats, request_stats;
	struct bee_request slowest[SLOWEST_REQUESTS + 1]; /* the slowest first */
	size_t nr_slowest;
	uint64_t nr_cut_scopes, nr_cut_requests;
	bool has_met_trigger;
	struct bee_request
		tripping; /* what tripped the flight recorder first, if @process is set */
};

static void begin_scope(void *context, struct bee_scope *scope, struct bee_scope *outer)
{
	struct marks *marks = context;

	(void)outer;
	if (marks->extras.has_split)
		scope->split = bee_splitter_read(&marks->requests.splitter, scope->thread,
						 scope->start_ns);
}

static void end_scope(void *context, struct bee_scope *scope, struct bee_scope *outer)
{
	struct marks *marks = context;
	struct bee_scope_stats *row;

	(void)outer;
	if (scope->is_nameless)
		return;
	row = bee_stats_of(&marks->scope_stats, scope->name);
	if (scope->is_cut) {
		row->nr_cut++;
		marks->nr_cut_scopes++;
		return;
	}
	bee_stats_add_length(row, scope->end_ns - scope->start_ns);
	row->self_ns += scope->end_ns - scope->start_ns - scope->inner_ns;
	row->allocated_bytes += scope->allocated_bytes;
	if (marks->extras.has_split)
		bee_split_add(&row->split, &scope->split,
			      bee_splitter_read(&marks->requests.splitter, scope->thread,
						scope->end_ns));
}

static uint64_t length_ns(const struct bee_request *request)
{
	return request->end_ns - request->start_ns;
}

static bool is_same_request(const struct bee_request *one, const struct bee_request *other)
{
	return one->process == other->process && one->id == other->id;
}

/* The trigger's event comes before the request's end, and tells only how long it was so far. */
static void add_trigger(struct marks *marks, const struct bee_event *event)
{
	if (event->trigger.kind != BEE_TRIGGER_REQUEST)
		return;
	marks->tripping = (struct bee_request){
		.id = event->trigger.request,
		.process = marks->timeline->capture->threads.at[event->trigger.waiter].process,
		.first_thread = event->trigger.waiter,
		.is_cut = true,
		.start_ns = event->time_ns - BEE_MIN(event->trigger.waited_ns, event->time_ns),
		.end_ns = event->time_ns,
	};
}

static void end_request(void *context, struct bee_request *request)
{
	struct marks *marks = context;
	struct bee_scope_stats *row = bee_stats_of(&marks->request_stats, request->kind);
	size_t place = marks->nr_slowest;

	if (is_same_request(request, &marks->tripping) &&
	    request->start_ns <= marks->tripping.end_ns) {
		marks->tripping.kind = request->kind;
		marks->tripping.end_ns = request->end_ns;
		marks->tripping.is_cut = request->is_cut;
	}
	if (request->is_cut) {
		row->nr_cut++;
		marks->nr_cut_requests++;
		return;
	}
	bee_stats_add_length(row, length_ns(request));
	row->self_ns += request->held_ns - request->inner_ns;
	row->queued_ns += bee_request_queued_ns(request);
	row->allocated_bytes += request->allocated_bytes;
	bee_split_add(&row->split, &(struct bee_split){ 0 }, request->split);
	for (; place && length_ns(&marks->slowest[place - 1]) < length_ns(request); place--)
		marks->slowest[place] = marks->slowest[place - 1];
	marks->slowest[place] = *request;
	marks->nr_slowest += marks->nr_slowest < SLOWEST_REQUESTS;
}

static void add_part(struct bee_buf *text, const char *before, uint64_t part_ns, const char *after)
{
	bee_buf_add_text(text, before);
	bee_buf_add_text(text, bee_amount(BEE_UNIT_NS, (double)part_ns).text);
	bee_buf_add_text(text, after);
}

static void add_split(struct marks *marks, const struct bee_request *request, struct bee_buf *text)
{
	uint64_t blocked_ns = request->split.ns[BEE_PART_BLOCKED];
	uint64_t unknown_ns = bee_split_unknown_ns(&request->split, request->held_ns);

	add_part(text, ": ", request->split.ns[BEE_PART_RUNNING], " on a CPU");
	add_part(text, ", ", blocked_ns, " blocked");
	if (request->worst_stack) {
		if (request->worst_stack_ns == blocked_ns)
			bee_buf_add_text(text, " (in ");
		else
			add_part(text, " (", request->worst_stack_ns, " of it in ");
		bee_stack_add_gist(text, marks->timeline, request->worst_stack, GIST_FRAMES);
		bee_buf_add_text(text, ")");
	}
	add_part(text, ", ", request->split.ns[BEE_PART_RUNNABLE], " waiting for a CPU");
	if (request->split.ns[BEE_PART_THROTTLED])
		add_part(text, ", ", request->split.ns[BEE_PART_THROTTLED], " throttled");
	if (unknown_ns)
		add_part(text, ", ", unknown_ns, " unknown");
}

static void tell_slowest(struct marks *marks, struct bee_report *report)
{
	const struct bee_request *request = &marks->slowest[0];
	char *start = bee_format("Request %" PRIu64 " (%s) took ", request->id,
				 bee_mark_name(marks->timeline->capture, request->kind));
	struct bee_buf text = { 0 };

	add_part(&text, start, length_ns(request), "");
	if (marks->extras.has_split)
		add_split(marks, request, &text);
	if (bee_request_queued_ns(request))
		add_part(&text, ", ", bee_request_queued_ns(request), " queued");
	bee_report_text(report, "slowest_request", "Slowest", bee_buf_text(&text));
	bee_vec_free(&text);
	free(start);
}

static void tell_trigger(struct marks *marks, struct bee_report *report)
{
	const struct bee_timeline *timeline = marks->timeline;
	const struct bee_request *request = &marks->tripping;
	uint64_t origin_ns = BEE_MIN(timeline->capture->start_ns, request->start_ns);
	char *text =
		bee_format("request %" PRIu64 " (%s) on %s (%u) took %s%s from %s on", request->id,
			   bee_mark_name(timeline->capture, request->kind),
			   bee_timeline_thread_name(timeline, request->first_thread),
			   timeline->capture->threads.at[request->first_thread].tid,
			   request->is_cut ? "at least " : "",
			   bee_amount(BEE_UNIT_NS, (double)length_ns(request)).text,
			   bee_amount(BEE_UNIT_NS, (double)(request->start_ns - origin_ns)).text);

	bee_report_text(report, "trigger", "Trigger", text);
	free(text);
}

static const struct bee_column slowest_columns[] = {
	{ "id", "Id", BEE_UNIT_TEXT }, /* as text, since a number would round past 53 bits */
	{ "kind", "Kind", BEE_UNIT_TEXT },
	{ "pid", "PID", BEE_UNIT_ID },
	{ "process", "Process", BEE_UNIT_TEXT },
	{ "tid", "TID", BEE_UNIT_ID },
	{ "thread", "Thread", BEE_UNIT_TEXT },
	{ "start", "Start", BEE_UNIT_NS },
	{ "duration", "Took", BEE_UNIT_NS },
	{ "running", "Running", BEE_UNIT_NS },
	{ "runnable", "Runnable", BEE_UNIT_NS },
	{ "throttled", "Throttled", BEE_UNIT_NS, BEE_COLUMN_RARE },
	{ "blocked", "Blocked", BEE_UNIT_NS },
	{ "queued", "Queued", BEE_UNIT_NS },
	{ "unknown", "Unknown", BEE_UNIT_NS, BEE_COLUMN_DETAIL },
	{ "memory", "Memory", BEE_UNIT_BYTES },
	{ "top_blocked", "Top block", BEE_UNIT_NS },
	{ "blocked_in", "Blocked in", BEE_UNIT_TEXT },
	{ "stack", "Stack", BEE_UNIT_TEXT, BEE_COLUMN_DETAIL },
};

static void add_slow_row(struct marks *marks, const struct bee_request *request,
			 struct bee_table *table)
{
	struct bee_timeline *timeline = marks->timeline;
	bool has_split = marks->extras.has_split;
	char *id = bee_format("%" PRIu64, request->id);
	struct bee_buf gist = { 0 }, stack = { 0 }, title = { 0 };

	bee_process_title(timeline, request->process, &marks->report->is_private, &title);
	if (request->worst_stack) {
		bee_stack_add_gist(&gist, timeline, request->worst_stack, GIST_FRAMES);
		bee_stack_add_text(&stack, timeline, request->worst_stack, " < ");
	}

	const struct bee_cell cells[BEE_ARRAY_LEN(slowest_columns)] = {
		BEE_TEXT(id),
		BEE_TEXT(bee_mark_name(timeline->capture, request->kind)),
		BEE_NUMBER(timeline->capture->processes.at[request->process].pid),
		BEE_TEXT(*bee_buf_text(&title) ?
				 bee_buf_text(&title) :
				 bee_timeline_process_name(timeline, request->process)),
		BEE_NUMBER(timeline->capture->threads.at[request->first_thread].tid),
		BEE_TEXT(bee_timeline_thread_name(timeline, request->first_thread)),
		BEE_NUMBER(request->start_ns - timeline->capture->start_ns),
		BEE_NUMBER(length_ns(request)),
		bee_number_if(has_split, request->split.ns[BEE_PART_RUNNING]),
		bee_number_if(has_split, request->split.ns[BEE_PART_RUNNABLE]),
		bee_number_if_any(request->split.ns[BEE_PART_THROTTLED]),
		bee_number_if(has_split, request->split.ns[BEE_PART_BLOCKED]),
		BEE_NUMBER(bee_request_queued_ns(request)),
		bee_number_if(has_split, bee_split_unknown_ns(&request->split, request->held_ns)),
		bee_number_if(marks->extras.has_heap, request->allocated_bytes),
		bee_number_if(request->worst_stack, request->worst_stack_ns),
		BEE_TEXT(bee_buf_text(&gist)),
		BEE_TEXT(bee_buf_text(&stack)),
	};

	bee_table_add_row(table, cells);
	bee_vec_free(&gist);
	bee_vec_free(&stack);
	bee_vec_free(&title);
	free(id);
}

static void report_slowest(struct marks *marks, struct bee_report *report)
{
	struct bee_table *table = bee_report_table(report, "slowest_requests", "Slowest requests",
						   slowest_columns, BEE_ARRAY_LEN(slowest_columns));

	table->brief_rows = BRIEF_ROWS;
	for (size_t i = 0; i < marks->nr_slowest; i++)
		add_slow_row(marks, &marks->slowest[i], table);
	tell_slowest(marks, report);
}

static int compare_peaks(const void *a, const void *b)
{
	const struct bee_process_heap *one = *(void *const *)a, *other = *(void *const *)b;

	return one->peak_bytes != other->peak_bytes ?
		       BEE_COMPARE(other->peak_bytes, one->peak_bytes) :
		       BEE_COMPARE(one, other);
}

static void report_heaps(struct marks *marks, struct bee_report *report)
{
	static const struct bee_column columns[] = {
		{ "peak", "Peak", BEE_UNIT_BYTES },
		{ "peak_time", "At", BEE_UNIT_NS },
		{ "live", "Live at the end", BEE_UNIT_BYTES },
		{ "allocated", "Allocated", BEE_UNIT_BYTES },
		{ "samples", "Samples", BEE_UNIT_COUNT },
		{ "pid", "PID", BEE_UNIT_ID },
		{ "process", "Process", BEE_UNIT_TEXT },
	};
	struct bee_table *table =
		bee_report_table(report, "heaps", "Heaps", columns, BEE_ARRAY_LEN(columns));
	const struct bee_timeline *timeline = marks->timeline;
	BEE_VEC(const struct bee_process_heap *) sorted = { 0 };

	table->brief_rows = BRIEF_ROWS;
	bee_vec_for_each(heap, &marks->heap.processes)
		if (heap->nr_samples)
			bee_vec_push(&sorted, heap);
	bee_vec_sort(&sorted, compare_peaks);
	bee_vec_for_each(each, &sorted) {
		const struct bee_process_heap *heap = *each;
		uint32_t process = (uint32_t)(heap - marks->heap.processes.at);
		const struct bee_cell cells[BEE_ARRAY_LEN(columns)] = {
			BEE_NUMBER(heap->peak_bytes),
			BEE_NUMBER(BEE_MAX(heap->peak_ns, timeline->start_ns) -
				   timeline->capture->start_ns),
			BEE_NUMBER(heap->live_bytes),
			BEE_NUMBER(heap->allocated_bytes),
			BEE_NUMBER(heap->nr_samples),
			BEE_NUMBER(timeline->capture->processes.at[process].pid),
			BEE_TEXT(bee_timeline_process_name(timeline, process)),
		};

		bee_table_add_row(table, cells);
	}
	if (sorted.len)
		bee_report_number(report, "peak_heap", "Peak heap", BEE_UNIT_BYTES,
				  (double)sorted.at[0]->peak_bytes);
	bee_vec_free(&sorted);
}

static void add_event(void *self, const struct bee_event *event)
{
	struct marks *marks = self;

	if (event->type == BEE_EVENT_TRIGGER && !marks->has_met_trigger) {
		marks->has_met_trigger = true;
		add_trigger(marks, event);
	}
	bee_requests_add(&marks->requests, event);
	bee_scopes_add(&marks->scopes, event);
	if (event->type != BEE_EVENT_ALLOC || bee_timeline_shows_event(marks->timeline, event))
		bee_heap_add(&marks->heap, event);
}

static void note_cut(struct bee_report *report, uint64_t count, const char *what)
{
	if (count)
		bee_report_note(report,
				"%s %s%s not seen from beginning to end, and not in the statistics",
				bee_amount(BEE_UNIT_COUNT, (double)count).text, what,
				count == 1 ? " was" : "s were");
}

static void finish(void *self)
{
	struct marks *marks = self;
	const struct bee_capture *capture = marks->timeline->capture;
	struct bee_report *report = marks->report;

	bee_scopes_finish(&marks->scopes);
	bee_requests_finish(&marks->requests);
	marks->extras.has_heap = marks->timeline->health->events[BEE_EVENT_ALLOC];
	bee_stats_report(&marks->scope_stats, capture, marks->extras, "scopes", "Scopes", report);
	marks->extras.has_queue = true;
	bee_stats_report(&marks->request_stats, capture, marks->extras, "requests", "Requests",
			 report);
	if (marks->tripping.process)
		tell_trigger(marks, report);
	if (marks->nr_slowest)
		report_slowest(marks, report);
	if (marks->extras.has_heap)
		report_heaps(marks, report);
	note_cut(report, marks->nr_cut_scopes, "scope");
	note_cut(report, marks->nr_cut_requests, "request");
	bee_heap_clear(&marks->heap);
	free(marks);
}

struct bee_view bee_marks_report_begin(struct bee_timeline *timeline, struct bee_report *report)
{
	struct marks *marks = bee_new(struct marks);

	marks->timeline = timeline;
	marks->report = report;
	marks->extras.has_split = timeline->capture->machine.recorded & BEE_RECORDED_SCHED;
	marks->scopes = (struct bee_scopes){
		.timeline = timeline, .on_begin = begin_scope, .on_end = end_scope, .context = marks
	};
	marks->requests = (struct bee_requests){ .timeline = timeline,
						 .on_end = end_request,
						 .context = marks };
	marks->heap.capture = timeline->capture;
	bee_requests_init(&marks->requests);
	return (struct bee_view){ .self = marks, .add = add_event, .finish = finish };
}
