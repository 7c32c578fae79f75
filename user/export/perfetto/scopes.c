// SPDX-License-Identifier: GPL-2.0-or-later
/* Programs' marks: scopes on their threads' tracks, and requests and counters on their processes'. */
#include "analysis/timeline/heap.h"
#include "analysis/timeline/requests.h"
#include "export/perfetto/trace.h"

enum { TRACK_PROCESS = 3, TRACK_PROCESS_PID = 1 };
enum { ANNOTATION_INT = 4, ANNOTATION_TEXT = 6, ANNOTATION_NAME = 10 };
enum { EVENT_LEGACY = 6, LEGACY_PHASE = 2, LEGACY_ID = 6, LEGACY_BINDS_TO_ENCLOSING = 12 };
enum { EVENT_CATEGORY = 22 };

struct lane {
	uint64_t track;
	bool is_busy;
};

struct process {
	uint64_t track, heap_track;
	struct bee_map counter_tracks; /* by name */
	struct bee_map flows; /* the trace's id of each one that is under way */
	BEE_VEC(struct lane) lanes; /* as many as keep its requests apart */
};

struct thread {
	uint64_t track;
	struct bee_buf
		tags; /* of its open scopes, encoded; a scope's cookie is where its own start */
};

struct bee_trace_marks {
	struct bee_trace *trace;
	struct bee_scopes scopes;
	struct bee_requests requests;
	struct bee_heap heap;
	BEE_VEC(struct process) processes;
	BEE_VEC(struct thread) threads;
	uint64_t last_flow;
};

static struct process *process_of(struct bee_trace_marks *marks, uint32_t thread)
{
	return bee_vec_slot(&marks->processes, marks->trace->capture->threads.at[thread].process);
}

static uint64_t process_track(struct bee_trace_marks *marks, uint32_t thread)
{
	struct bee_trace *trace = marks->trace;
	struct process *process = process_of(marks, thread);
	size_t packet, descriptor, start;

	if (process->track)
		return process->track;
	bee_trace_tid(trace, thread);
	process->track = bee_trace_new_track(trace);
	packet = bee_trace_begin_packet(trace, trace->last_tick_ns);
	descriptor = bee_proto_begin(&trace->buf, PACKET_TRACK_DESCRIPTOR);
	bee_proto_uint(&trace->buf, TRACK_UUID, process->track);
	start = bee_proto_begin(&trace->buf, TRACK_PROCESS);
	bee_proto_int(&trace->buf, TRACK_PROCESS_PID,
		      bee_timeline_process_of(trace->timeline, thread)->pid);
	bee_proto_end(&trace->buf, start);
	bee_proto_end(&trace->buf, descriptor);
	bee_trace_end_packet(trace, packet);
	return process->track;
}

static struct bee_track_event begin_named(struct bee_trace *trace, uint64_t track, uint32_t type,
					  uint64_t time_ns, const char *name)
{
	struct bee_track_event made = bee_track_event_begin(trace, track, type, time_ns);

	bee_proto_uint(&trace->buf, EVENT_NAME_ID,
		       bee_trace_intern_text(trace, INTERNED_EVENT_NAME, name));
	return made;
}

static void annotate_if_any(struct bee_trace *trace, const char *name, uint64_t number)
{
	size_t start;

	if (!number)
		return;
	start = bee_trace_begin_annotation(trace, name);
	bee_proto_uint(&trace->buf, ANNOTATION_UINT, number);
	bee_proto_end(&trace->buf, start);
}

static void begin_scope(void *context, struct bee_scope *scope, struct bee_scope *outer)
{
	struct bee_trace_marks *marks = context;
	struct bee_trace *trace = marks->trace;
	struct thread *thread = bee_vec_slot(&marks->threads, scope->thread);
	struct bee_track_event made;

	if (!outer)
		thread->track = bee_trace_thread_track(trace, scope->thread);
	scope->cookie = thread->tags.len;
	made = begin_named(trace, thread->track, EVENT_TYPE_BEGIN, scope->start_ns,
			   bee_scope_name(trace->capture, scope));
	bee_track_event_end(trace, &made);
}

static void end_scope(void *context, struct bee_scope *scope, struct bee_scope *outer)
{
	struct bee_trace_marks *marks = context;
	struct bee_trace *trace = marks->trace;
	struct thread *thread = &marks->threads.at[scope->thread];
	struct bee_track_event made =
		bee_track_event_begin(trace, thread->track, EVENT_TYPE_END, scope->end_ns);

	(void)outer;
	if (thread->tags.len > scope->cookie)
		bee_buf_add(&trace->buf, thread->tags.at + scope->cookie,
			    thread->tags.len - (size_t)scope->cookie);
	thread->tags.len = (size_t)scope->cookie;
	annotate_if_any(trace, "allocated bytes", scope->allocated_bytes);
	annotate_if_any(trace, "cut", scope->is_cut);
	bee_track_event_end(trace, &made);
}

static void add_tag(struct bee_trace_marks *marks, const struct bee_mark *tag)
{
	const struct bee_capture *capture = marks->trace->capture;
	struct bee_buf *buf;
	size_t start;

	if (!bee_scopes_innermost(&marks->scopes, tag->thread))
		return;
	buf = &marks->threads.at[tag->thread].tags;
	start = bee_proto_begin(buf, EVENT_ANNOTATION);
	bee_proto_text(buf, ANNOTATION_NAME, bee_mark_name(capture, tag->name));
	if (tag->kind == BEE_VALUE_INTEGER)
		bee_proto_uint(buf, ANNOTATION_INT, tag->value);
	else if (tag->kind == BEE_VALUE_REAL)
		bee_proto_double(buf, ANNOTATION_REAL, bee_mark_real(tag));
	else
		bee_proto_text(buf, ANNOTATION_TEXT, bee_capture_text(capture, tag->text));
	bee_proto_end(buf, start);
}

/* An instant is written as an empty slice: the importer would link the next flow to a real one. */
static void add_instant(struct bee_trace *trace, const struct bee_event *event)
{
	uint64_t track = bee_trace_thread_track(trace, event->mark.thread);
	struct bee_track_event made = begin_named(trace, track, EVENT_TYPE_BEGIN, event->time_ns,
						  bee_mark_name(trace->capture, event->mark.name));

	bee_track_event_end(trace, &made);
	bee_trace_end_slice(trace, track, event->time_ns);
}

static void add_value(struct bee_trace *trace, uint64_t track, uint64_t time_ns, double value)
{
	struct bee_track_event made =
		bee_track_event_begin(trace, track, EVENT_TYPE_COUNTER, time_ns);

	bee_proto_double(&trace->buf, EVENT_REAL_COUNT, value);
	bee_track_event_end(trace, &made);
}

static void add_gauge(struct bee_trace_marks *marks, const struct bee_event *event)
{
	const struct bee_mark *mark = &event->mark;
	struct bee_trace *trace = marks->trace;
	struct bee_map *tracks = &process_of(marks, mark->thread)->counter_tracks;

	if (!bee_map_get(tracks, mark->name))
		bee_map_put(tracks, mark->name,
			    bee_trace_counter_track(trace, process_track(marks, mark->thread),
						    bee_mark_name(trace->capture, mark->name)));
	add_value(trace, bee_map_get(tracks, mark->name), event->time_ns, bee_mark_real(mark));
}

static void add_heap(struct bee_trace_marks *marks, const struct bee_event *event)
{
	const struct bee_process_heap *heap = bee_heap_add(&marks->heap, event);
	uint32_t thread = heap ? heap->thread : 0;
	struct process *process;

	if (!thread || !bee_timeline_shows_thread(marks->trace->timeline, thread))
		return;
	process = process_of(marks, thread);
	if (!process->heap_track)
		process->heap_track = bee_trace_counter_track(
			marks->trace, process_track(marks, thread), "Live heap (bytes)");
	add_value(marks->trace, process->heap_track, event->time_ns, (double)heap->live_bytes);
}

/* Only this older form links the slice around a moment, and so keeps the order in time. */
static void link_slice(struct bee_trace *trace, uint64_t track, uint64_t time_ns, char phase,
		       uint64_t id)
{
	size_t packet = bee_trace_begin_packet(trace, time_ns + trace->to_boottime_ns);
	size_t event = bee_proto_begin(&trace->buf, PACKET_TRACK_EVENT), legacy;

	bee_proto_uint(&trace->buf, EVENT_TRACK, track);
	bee_proto_text(&trace->buf, EVENT_NAME, "flow");
	bee_proto_text(&trace->buf, EVENT_CATEGORY, "flow");
	legacy = bee_proto_begin(&trace->buf, EVENT_LEGACY);
	bee_proto_int(&trace->buf, LEGACY_PHASE, phase);
	bee_proto_uint(&trace->buf, LEGACY_ID, id);
	bee_proto_uint(&trace->buf, LEGACY_BINDS_TO_ENCLOSING, true);
	bee_proto_end(&trace->buf, legacy);
	bee_proto_end(&trace->buf, event);
	bee_trace_end_packet(trace, packet);
}

static void add_flow(struct bee_trace_marks *marks, const struct bee_event *event)
{
	const struct bee_mark *mark = &event->mark;
	struct bee_trace *trace = marks->trace;
	struct bee_map *flows = &process_of(marks, mark->thread)->flows;
	uint64_t id = mark->kind == BEE_PHASE_BEGIN ? 0 : bee_map_get(flows, mark->id), track;
	bool is_in_scope = bee_scopes_innermost(&marks->scopes, mark->thread);
	char phase = mark->kind == BEE_PHASE_END ? 'f' : 't';

	if (!id && mark->kind == BEE_PHASE_END)
		return;
	if (!id) {
		phase = 's';
		id = ++marks->last_flow;
		bee_map_put(flows, mark->id, id);
	} else if (mark->kind == BEE_PHASE_END) {
		bee_map_remove(flows, mark->id);
	}
	track = bee_trace_thread_track(trace, mark->thread);
	if (!is_in_scope) {
		struct bee_track_event made =
			begin_named(trace, track, EVENT_TYPE_BEGIN, event->time_ns, "flow");

		bee_track_event_end(trace, &made);
	}
	link_slice(trace, track, event->time_ns, phase, id);
	if (!is_in_scope)
		bee_trace_end_slice(trace, track, event->time_ns);
}

static void begin_request(void *context, struct bee_request *request)
{
	struct bee_trace_marks *marks = context;
	struct bee_trace *trace = marks->trace;
	struct process *process = process_of(marks, request->first_thread);
	struct bee_track_event made;
	struct lane *lane;
	size_t start;

	while ((lane = bee_vec_slot(&process->lanes, request->cookie))->is_busy)
		request->cookie++;
	lane->is_busy = true;
	if (!lane->track)
		lane->track = bee_trace_track(trace, process_track(marks, request->first_thread),
					      "Requests");
	made = begin_named(trace, lane->track, EVENT_TYPE_BEGIN, request->start_ns,
			   bee_mark_name(trace->capture, request->kind));
	start = bee_trace_begin_annotation(trace, "id");
	bee_proto_uint(&trace->buf, ANNOTATION_UINT, request->id);
	bee_proto_end(&trace->buf, start);
	bee_track_event_end(trace, &made);
}

static void end_request(void *context, struct bee_request *request)
{
	struct bee_trace_marks *marks = context;
	struct bee_trace *trace = marks->trace;
	struct lane *lane = &marks->processes.at[request->process].lanes.at[request->cookie];
	struct bee_track_event made =
		bee_track_event_begin(trace, lane->track, EVENT_TYPE_END, request->end_ns);

	lane->is_busy = false;
	annotate_if_any(trace, "running ns", request->split.ns[BEE_PART_RUNNING]);
	annotate_if_any(trace, "runnable ns", request->split.ns[BEE_PART_RUNNABLE]);
	annotate_if_any(trace, "throttled ns", request->split.ns[BEE_PART_THROTTLED]);
	annotate_if_any(trace, "blocked ns", request->split.ns[BEE_PART_BLOCKED]);
	annotate_if_any(trace, "queued ns", bee_request_queued_ns(request));
	annotate_if_any(trace, "allocated bytes", request->allocated_bytes);
	annotate_if_any(trace, "cut", request->is_cut);
	bee_track_event_end(trace, &made);
}

void bee_trace_begin_marks(struct bee_trace *trace)
{
	struct bee_timeline *timeline = trace->timeline;
	struct bee_trace_marks *marks;

	if (!(trace->capture->machine.recorded & BEE_RECORDED_SCOPES))
		return;
	trace->marks = marks = bee_new(struct bee_trace_marks);
	marks->trace = trace;
	marks->scopes = (struct bee_scopes){ timeline, begin_scope, end_scope, marks };
	marks->requests = (struct bee_requests){ timeline, begin_request, end_request, marks };
	marks->heap.capture = trace->capture;
	bee_requests_init(&marks->requests);
}

void bee_trace_marks(struct bee_trace_marks *marks, const struct bee_event *event)
{
	bee_requests_add(&marks->requests, event);
	bee_scopes_add(&marks->scopes, event);
	add_heap(marks, event);
	if (!bee_is_mark(event->type) || !event->mark.thread ||
	    !bee_timeline_shows_thread(marks->trace->timeline, event->mark.thread))
		return;
	if (event->type == BEE_EVENT_TAG)
		add_tag(marks, &event->mark);
	else if (event->type == BEE_EVENT_INSTANT)
		add_instant(marks->trace, event);
	else if (event->type == BEE_EVENT_GAUGE)
		add_gauge(marks, event);
	else if (event->type == BEE_EVENT_FLOW)
		add_flow(marks, event);
}

void bee_trace_finish_marks(struct bee_trace_marks *marks)
{
	if (!marks)
		return;
	bee_scopes_finish(&marks->scopes);
	bee_requests_finish(&marks->requests);
	bee_heap_clear(&marks->heap);
	bee_vec_for_each(process, &marks->processes) {
		bee_map_free(&process->counter_tracks);
		bee_map_free(&process->flows);
		bee_vec_free(&process->lanes);
	}
	bee_vec_for_each(thread, &marks->threads)
		bee_vec_free(&thread->tags);
	bee_vec_free(&marks->processes);
	bee_vec_free(&marks->threads);
	free(marks);
}
