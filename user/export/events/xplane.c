// SPDX-License-Identifier: GPL-2.0-or-later
/* A plane is one message with its length in front, so all of it is kept until the end. */
#include "export/events/xplane.h"

#include "analysis/views/health.h"
#include "analysis/timeline/coverage.h"
#include "analysis/timeline/requests.h"
#include "base/proto.h"

enum { SPACE_PLANE = 1, SPACE_WARNING = 3, SPACE_HOSTNAME = 4 };
enum { PLANE_ID = 1, PLANE_NAME, PLANE_LINE, PLANE_EVENT_METADATA, PLANE_STAT_METADATA };
enum { MAP_KEY = 1, MAP_VALUE };
enum { METADATA_ID = 1, METADATA_NAME };
enum { LINE_ID = 1, LINE_NAME, LINE_START_NS, LINE_EVENT, LINE_DURATION_PS = 9 };
enum { EVENT_METADATA = 1, EVENT_OFFSET_PS, EVENT_DURATION_PS, EVENT_STAT };
enum { STAT_METADATA = 1, STAT_DOUBLE, STAT_UINT, STAT_INT, STAT_TEXT };

#define PS_PER_NS 1000

struct event {
	uint64_t start_ns;
	union {
		uint64_t end_ns;
		size_t first_tag; /* until a scope ends: where its own start in its thread's tags */
	};
	uint32_t name;
	uint32_t stats; /* in the plane's table of encoded stats */
};

struct line {
	BEE_VEC(struct event) events; /* by start, an outer one first */
	bool is_busy;
};

struct plane {
	const char *name;
	BEE_VEC(struct line) lines;
	struct bee_intern event_names, stat_names, stats;
};

/* The first two have a line for each thread, and the last as many as keep its events apart. */
enum { SCOPES, STATES, REQUESTS, NR_PLANES };

struct space {
	struct bee_timeline *timeline;
	FILE *out;
	struct plane planes[NR_PLANES];
	struct bee_states states;
	struct bee_scopes scopes;
	struct bee_requests requests;
	struct bee_buf stats; /* of the event in hand, encoded */
	BEE_VEC(struct bee_buf) tags; /* by thread: the stats of its open scopes */
};

/* Gives its index in the line. */
static size_t add_event(struct plane *plane, size_t index, const char *name, uint64_t start_ns,
			uint64_t end_ns)
{
	struct line *line = bee_vec_slot(&plane->lines, index);

	bee_vec_push(&line->events, (struct event){ start_ns,
						    { end_ns },
						    bee_intern_text(&plane->event_names, name) });
	return line->events.len - 1;
}

/* Starts one more stat in @buf, and gives its mark. */
static size_t begin_stat(struct bee_buf *buf, struct plane *plane, const char *name)
{
	size_t mark = bee_proto_begin(buf, EVENT_STAT);

	bee_proto_uint(buf, STAT_METADATA, bee_intern_text(&plane->stat_names, name));
	return mark;
}

/* Moves the stats in hand to @event. */
static void keep_stats(struct space *space, struct plane *plane, struct event *event)
{
	event->stats = bee_intern(&plane->stats, space->stats.at, space->stats.len);
	space->stats.len = 0;
}

static void add_number(struct space *space, struct plane *plane, const char *name, uint64_t number)
{
	size_t mark = begin_stat(&space->stats, plane, name);

	bee_proto_uint(&space->stats, STAT_UINT, number);
	bee_proto_end(&space->stats, mark);
}

static struct event *event_at(struct space *space, uint32_t thread, uint64_t index)
{
	return &space->planes[SCOPES].lines.at[thread].events.at[index];
}

static void add_tag(struct space *space, struct bee_buf *buf, const char *name, uint32_t kind,
		    const struct bee_mark *tag)
{
	size_t mark = begin_stat(buf, &space->planes[SCOPES], name);

	if (kind == BEE_VALUE_INTEGER)
		bee_proto_uint(buf, STAT_INT, tag->value);
	else if (kind == BEE_VALUE_REAL)
		bee_proto_double(buf, STAT_DOUBLE, bee_mark_real(tag));
	else
		bee_proto_text(buf, STAT_TEXT,
			       bee_capture_text(space->timeline->capture, tag->text));
	bee_proto_end(buf, mark);
}

static void begin_scope(void *context, struct bee_scope *scope, struct bee_scope *outer)
{
	struct space *space = context;

	(void)outer;
	scope->cookie = add_event(&space->planes[SCOPES], scope->thread,
				  bee_scope_name(space->timeline->capture, scope), scope->start_ns,
				  0);
	event_at(space, scope->thread, scope->cookie)->first_tag =
		bee_vec_slot(&space->tags, scope->thread)->len;
}

static void end_scope(void *context, struct bee_scope *scope, struct bee_scope *outer)
{
	struct space *space = context;
	struct plane *plane = &space->planes[SCOPES];
	struct event *event = event_at(space, scope->thread, scope->cookie);
	struct bee_buf *tags = &space->tags.at[scope->thread];

	(void)outer;
	if (tags->len > event->first_tag)
		bee_buf_add(&space->stats, tags->at + event->first_tag,
			    tags->len - event->first_tag);
	tags->len = event->first_tag;
	event->end_ns = scope->end_ns;
	if (scope->allocated_bytes)
		add_number(space, plane, "allocated_bytes", scope->allocated_bytes);
	if (scope->is_cut)
		add_number(space, plane, "unfinished", 1);
	keep_stats(space, plane, event);
}

static void add_mark(struct space *space, const struct bee_event *event)
{
	const struct bee_mark *mark = &event->mark;
	const char *name;
	size_t index;

	if (event->type != BEE_EVENT_TAG && event->type != BEE_EVENT_INSTANT &&
	    event->type != BEE_EVENT_GAUGE)
		return;
	name = bee_mark_name(space->timeline->capture, mark->name);
	if (event->type == BEE_EVENT_TAG) {
		if (bee_scopes_innermost(&space->scopes, mark->thread))
			add_tag(space, &space->tags.at[mark->thread], name, mark->kind, mark);
		return;
	}
	index = add_event(&space->planes[SCOPES], mark->thread, name, event->time_ns,
			  event->time_ns);
	if (event->type == BEE_EVENT_GAUGE)
		add_tag(space, &space->stats, "value", BEE_VALUE_REAL, mark);
	keep_stats(space, &space->planes[SCOPES], event_at(space, mark->thread, index));
}

static void begin_request(void *context, struct bee_request *request)
{
	struct plane *plane = &((struct space *)context)->planes[REQUESTS];

	while (bee_vec_slot(&plane->lines, request->cookie)->is_busy)
		request->cookie++;
	plane->lines.at[request->cookie].is_busy = true;
}

static void end_request(void *context, struct bee_request *request)
{
	static const char *const parts[BEE_NR_PARTS] = { "running_ns", "runnable_ns", "blocked_ns",
							 "throttled_ns" };
	struct space *space = context;
	const struct bee_capture *capture = space->timeline->capture;
	struct plane *plane = &space->planes[REQUESTS];
	size_t index = add_event(plane, (size_t)request->cookie,
				 bee_mark_name(capture, request->kind), request->start_ns,
				 request->end_ns);
	struct line *line = &plane->lines.at[request->cookie];
	struct event *event = &line->events.at[index];

	line->is_busy = false;
	add_number(space, plane, "request_id", request->id);
	for (size_t part = 0; capture->machine.recorded & BEE_RECORDED_SCHED && part < BEE_NR_PARTS;
	     part++)
		if (part != BEE_PART_THROTTLED || request->split.ns[part])
			add_number(space, plane, parts[part], request->split.ns[part]);
	if (request->is_cut)
		add_number(space, plane, "unfinished", 1);
	keep_stats(space, plane, event);
}

static void add_interval(void *context, const struct bee_interval *interval)
{
	static const char *const names[BEE_NR_ACTIVITIES] = {
		[BEE_UNKNOWN] = "unknown",   [BEE_RUNNING] = "running",
		[BEE_RUNNABLE] = "runnable", [BEE_PREEMPTED] = "preempted",
		[BEE_BLOCKED] = "blocked",   [BEE_THROTTLED] = "throttled",
	};
	struct space *space = context;

	if (interval->end_ns > interval->start_ns &&
	    bee_timeline_follows(space->timeline, interval->thread))
		add_event(&space->planes[STATES], interval->thread, names[interval->activity],
			  interval->start_ns, interval->end_ns);
}

static void add_line(const struct space *space, size_t which, uint32_t index, struct bee_buf *buf)
{
	const struct bee_timeline *timeline = space->timeline;
	const struct bee_machine *machine = &timeline->capture->machine;
	const struct plane *plane = &space->planes[which];
	char *name = which == REQUESTS ?
			     bee_format("Requests %u", index + 1) :
			     bee_format("%s/%u", bee_timeline_thread_name(timeline, index),
					timeline->capture->threads.at[index].tid);
	size_t line = bee_proto_begin(buf, PLANE_LINE);

	bee_proto_uint(buf, LINE_ID, index + 1);
	bee_proto_text(buf, LINE_NAME, name);
	bee_proto_uint(buf, LINE_START_NS,
		       machine->start_realtime_ns + (timeline->start_ns - machine->start_ns));
	bee_proto_uint(buf, LINE_DURATION_PS, (timeline->end_ns - timeline->start_ns) * PS_PER_NS);
	bee_vec_for_each(event, &plane->lines.at[index].events) {
		size_t mark = bee_proto_begin(buf, LINE_EVENT);

		bee_proto_uint(buf, EVENT_METADATA, event->name);
		bee_proto_uint(buf, EVENT_OFFSET_PS,
			       (event->start_ns - timeline->start_ns) * PS_PER_NS);
		bee_proto_uint(buf, EVENT_DURATION_PS,
			       (event->end_ns - event->start_ns) * PS_PER_NS);
		bee_buf_add(buf, bee_intern_get(&plane->stats, event->stats),
			    bee_intern_size(&plane->stats, event->stats));
		bee_proto_end(buf, mark);
	}
	bee_proto_end(buf, line);
	free(name);
}

static void add_metadata(struct bee_buf *buf, uint32_t field, struct bee_intern *names)
{
	for (uint32_t id = 1; id <= bee_intern_last(names); id++) {
		size_t entry = bee_proto_begin(buf, field), value;

		bee_proto_uint(buf, MAP_KEY, id);
		value = bee_proto_begin(buf, MAP_VALUE);
		bee_proto_uint(buf, METADATA_ID, id);
		bee_proto_text(buf, METADATA_NAME, bee_intern_get(names, id));
		bee_proto_end(buf, value);
		bee_proto_end(buf, entry);
	}
	bee_intern_free(names);
}

/* Frees the plane. */
static void add_plane(struct space *space, size_t which, struct bee_buf *buf)
{
	struct plane *plane = &space->planes[which];
	size_t mark = bee_proto_begin(buf, SPACE_PLANE);

	bee_proto_uint(buf, PLANE_ID, which + 1);
	bee_proto_text(buf, PLANE_NAME, plane->name);
	for (uint32_t index = 0; index < plane->lines.len; index++) {
		if (plane->lines.at[index].events.len)
			add_line(space, which, index, buf);
		bee_vec_free(&plane->lines.at[index].events);
	}
	add_metadata(buf, PLANE_EVENT_METADATA, &plane->event_names);
	add_metadata(buf, PLANE_STAT_METADATA, &plane->stat_names);
	bee_proto_end(buf, mark);
	bee_intern_free(&plane->stats);
	bee_vec_free(&plane->lines);
}

static void take_event(void *self, const struct bee_event *event)
{
	struct space *space = self;
	struct bee_timeline *timeline = space->timeline;

	bee_requests_add(&space->requests, event);
	bee_scopes_add(&space->scopes, event);
	if (bee_is_mark(event->type) && bee_timeline_shows_event(timeline, event))
		add_mark(space, event);
	else if (timeline->capture->machine.recorded & BEE_RECORDED_SCHED)
		bee_states_add(&space->states, event);
}

/* Frees the planes. */
static void write_space(struct space *space)
{
	const struct bee_capture *capture = space->timeline->capture;
	struct bee_report report = { 0 };
	struct bee_buf buf = { 0 }, coverage = { 0 };

	for (size_t which = 0; which < NR_PLANES; which++)
		if (which == SCOPES || space->planes[which].lines.len)
			add_plane(space, which, &buf);
	if (*bee_coverage_text(space->timeline, &coverage))
		bee_proto_text(&buf, SPACE_WARNING, bee_buf_text(&coverage));
	bee_vec_free(&coverage);
	bee_health_add_notes(space->timeline, &report);
	bee_vec_for_each(note, &report.notes)
		bee_proto_text(&buf, SPACE_WARNING, *note);
	bee_proto_text(&buf, SPACE_HOSTNAME, bee_capture_text(capture, capture->machine.hostname));
	fwrite(buf.at, 1, buf.len, space->out);
	bee_vec_free(&buf);
	bee_report_free(&report);
}

static void finish(void *self)
{
	struct space *space = self;

	bee_states_finish(&space->states, space->timeline->end_ns);
	bee_scopes_finish(&space->scopes);
	bee_requests_finish(&space->requests);
	bee_vec_free(&space->stats);
	bee_vec_for_each(tags, &space->tags)
		bee_vec_free(tags);
	bee_vec_free(&space->tags);
	write_space(space);
	free(space);
}

struct bee_view bee_xplane_begin(struct bee_timeline *timeline, struct bee_export *to)
{
	struct space *space = bee_new(struct space);

	*space = (struct space){
		.timeline = timeline,
		.out = to->out,
		.planes = { [SCOPES].name = "/host:CPU",
			    [STATES].name = "/host:Scheduler",
			    [REQUESTS].name = "/host:Requests" },
		.states = { .on_interval = add_interval,
			    .context = space,
			    .start_ns = timeline->start_ns },
		.scopes = { .timeline = timeline,
			    .on_begin = begin_scope,
			    .on_end = end_scope,
			    .context = space },
		.requests = { .timeline = timeline,
			      .on_begin = begin_request,
			      .on_end = end_request,
			      .context = space },
	};
	bee_requests_init(&space->requests);
	return (struct bee_view){ .self = space, .add = take_event, .finish = finish };
}
