// SPDX-License-Identifier: GPL-2.0-or-later
/* A plane is one message with its length in front, so its events wait in a spool until the end. */
#include "export/events/xplane.h"

#include "analysis/views/health.h"
#include "analysis/timeline/coverage.h"
#include "analysis/timeline/requests.h"
#include "base/proto.h"
#include "export/events/spool.h"

enum { SPACE_PLANE = 1, SPACE_WARNING = 3, SPACE_HOSTNAME = 4 };
enum { PLANE_ID = 1, PLANE_NAME, PLANE_LINE, PLANE_EVENT_METADATA, PLANE_STAT_METADATA };
enum { MAP_KEY = 1, MAP_VALUE };
enum { METADATA_ID = 1, METADATA_NAME };
enum { LINE_ID = 1, LINE_NAME, LINE_START_NS, LINE_EVENT, LINE_DURATION_PS = 9 };
enum { EVENT_METADATA = 1, EVENT_OFFSET_PS, EVENT_DURATION_PS, EVENT_STAT };
enum { STAT_METADATA = 1, STAT_DOUBLE, STAT_UINT, STAT_INT, STAT_TEXT };

#define PS_PER_NS 1000

struct line {
	struct bee_spool_run events; /* encoded; by start, an outer one first */
	bool is_busy;
};

struct plane {
	const char *name;
	BEE_VEC(struct line) lines;
	struct bee_intern event_names, stat_names;
};

/* The first two have a line for each thread, and the last as many as keep its events apart. */
enum { SCOPES, STATES, REQUESTS, NR_PLANES };

struct space {
	struct bee_timeline *timeline;
	FILE *out;
	struct bee_spool spool;
	struct plane planes[NR_PLANES];
	struct bee_states states;
	struct bee_scopes scopes;
	struct bee_requests requests;
	struct bee_buf event; /* the one in hand, encoded */
	size_t event_start;
	BEE_VEC(struct bee_buf) tags; /* by thread: the stats of its open scopes */
};

/* Its stats may follow. */
static void begin_event(struct space *space, size_t which, const char *name, uint64_t start_ns,
			uint64_t end_ns)
{
	struct bee_buf *buf = &space->event;

	buf->len = 0;
	space->event_start = bee_proto_begin(buf, LINE_EVENT);
	bee_proto_uint(buf, EVENT_METADATA,
		       bee_intern_text(&space->planes[which].event_names, name));
	bee_proto_uint(buf, EVENT_OFFSET_PS, (start_ns - space->timeline->start_ns) * PS_PER_NS);
	bee_proto_uint(buf, EVENT_DURATION_PS, (end_ns - start_ns) * PS_PER_NS);
}

static struct line *line_of(struct space *space, size_t which, size_t index)
{
	return bee_vec_slot(&space->planes[which].lines, index);
}

static void end_event(struct space *space, size_t which, size_t index)
{
	bee_proto_end(&space->event, space->event_start);
	bee_spool_append(&space->spool, &line_of(space, which, index)->events, &space->event);
}

/* Starts one more stat in @buf, and gives its mark. */
static size_t begin_stat(struct bee_buf *buf, struct plane *plane, const char *name)
{
	size_t mark = bee_proto_begin(buf, EVENT_STAT);

	bee_proto_uint(buf, STAT_METADATA, bee_intern_text(&plane->stat_names, name));
	return mark;
}

static void add_number(struct space *space, size_t which, const char *name, uint64_t number)
{
	size_t start = begin_stat(&space->event, &space->planes[which], name);

	bee_proto_uint(&space->event, STAT_UINT, number);
	bee_proto_end(&space->event, start);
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

/* The cookie is where its own tags start among its thread's. */
static void begin_scope(void *context, struct bee_scope *scope, struct bee_scope *outer)
{
	struct space *space = context;

	(void)outer;
	scope->cookie = bee_vec_slot(&space->tags, scope->thread)->len;
	bee_spool_leave_hole(&line_of(space, SCOPES, scope->thread)->events);
}

static void end_scope(void *context, struct bee_scope *scope, struct bee_scope *outer)
{
	struct space *space = context;
	struct bee_buf *tags = &space->tags.at[scope->thread];
	size_t first_tag = (size_t)scope->cookie;

	(void)outer;
	begin_event(space, SCOPES, bee_scope_name(space->timeline->capture, scope), scope->start_ns,
		    scope->end_ns);
	if (tags->len > first_tag)
		bee_buf_add(&space->event, tags->at + first_tag, tags->len - first_tag);
	tags->len = first_tag;
	if (scope->allocated_bytes)
		add_number(space, SCOPES, "allocated_bytes", scope->allocated_bytes);
	if (scope->is_cut)
		add_number(space, SCOPES, "unfinished", 1);
	bee_proto_end(&space->event, space->event_start);
	bee_spool_fill_hole(&space->spool, &line_of(space, SCOPES, scope->thread)->events,
			    &space->event);
}

static void add_mark(struct space *space, const struct bee_event *event)
{
	const struct bee_mark *mark = &event->mark;
	const char *name;

	if (event->type != BEE_EVENT_TAG && event->type != BEE_EVENT_INSTANT &&
	    event->type != BEE_EVENT_GAUGE)
		return;
	name = bee_mark_name(space->timeline->capture, mark->name);
	if (event->type == BEE_EVENT_TAG) {
		if (bee_scopes_innermost(&space->scopes, mark->thread))
			add_tag(space, &space->tags.at[mark->thread], name, mark->kind, mark);
		return;
	}
	begin_event(space, SCOPES, name, event->time_ns, event->time_ns);
	if (event->type == BEE_EVENT_GAUGE)
		add_tag(space, &space->event, "value", BEE_VALUE_REAL, mark);
	end_event(space, SCOPES, mark->thread);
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

	line_of(space, REQUESTS, (size_t)request->cookie)->is_busy = false;
	begin_event(space, REQUESTS, bee_mark_name(capture, request->kind), request->start_ns,
		    request->end_ns);
	add_number(space, REQUESTS, "request_id", request->id);
	for (size_t part = 0; capture->machine.recorded & BEE_RECORDED_SCHED && part < BEE_NR_PARTS;
	     part++)
		if (part != BEE_PART_THROTTLED || request->split.ns[part])
			add_number(space, REQUESTS, parts[part], request->split.ns[part]);
	if (request->is_cut)
		add_number(space, REQUESTS, "unfinished", 1);
	end_event(space, REQUESTS, (size_t)request->cookie);
}

static void add_interval(void *context, const struct bee_interval *interval)
{
	static const char *const names[BEE_NR_ACTIVITIES] = {
		[BEE_UNKNOWN] = "unknown",   [BEE_RUNNING] = "running",
		[BEE_RUNNABLE] = "runnable", [BEE_PREEMPTED] = "preempted",
		[BEE_BLOCKED] = "blocked",   [BEE_THROTTLED] = "throttled",
	};
	struct space *space = context;

	if (interval->end_ns <= interval->start_ns ||
	    !bee_timeline_follows(space->timeline, interval->thread))
		return;
	begin_event(space, STATES, names[interval->activity], interval->start_ns, interval->end_ns);
	end_event(space, STATES, interval->thread);
}

/* Puts all that comes before the line's events in @head. */
static void encode_line_head(const struct space *space, size_t which, uint32_t index,
			     struct bee_buf *head)
{
	const struct bee_timeline *timeline = space->timeline;
	const struct bee_machine *machine = &timeline->capture->machine;
	struct bee_buf fields = { 0 };
	char *name = which == REQUESTS ?
			     bee_format("Requests %u", index + 1) :
			     bee_format("%s/%u", bee_timeline_thread_name(timeline, index),
					timeline->capture->threads.at[index].tid);

	bee_proto_uint(&fields, LINE_ID, index + 1);
	bee_proto_text(&fields, LINE_NAME, name);
	bee_proto_uint(&fields, LINE_START_NS,
		       machine->start_realtime_ns + (timeline->start_ns - machine->start_ns));
	bee_proto_uint(&fields, LINE_DURATION_PS,
		       (timeline->end_ns - timeline->start_ns) * PS_PER_NS);
	head->len = 0;
	bee_proto_head(head, PLANE_LINE, BEE_WIRE_BYTES,
		       fields.len + space->planes[which].lines.at[index].events.size);
	bee_buf_add(head, fields.at, fields.len);
	bee_vec_free(&fields);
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

/* Frees @buf. */
static void write_buf(struct space *space, struct bee_buf *buf)
{
	if (buf->len && !space->spool.to->has_failed)
		fwrite(buf->at, 1, buf->len, space->out);
	bee_vec_free(buf);
}

static uint64_t measure_lines(const struct space *space, size_t which)
{
	const struct plane *plane = &space->planes[which];
	struct bee_buf head = { 0 };
	uint64_t size = 0;

	for (uint32_t index = 0; index < plane->lines.len; index++) {
		if (!plane->lines.at[index].events.size)
			continue;
		encode_line_head(space, which, index, &head);
		size += head.len + plane->lines.at[index].events.size;
	}
	bee_vec_free(&head);
	return size;
}

/* Frees the plane. */
static void write_plane(struct space *space, size_t which)
{
	struct plane *plane = &space->planes[which];
	struct bee_buf head = { 0 }, fields = { 0 }, metadata = { 0 };

	bee_proto_uint(&fields, PLANE_ID, which + 1);
	bee_proto_text(&fields, PLANE_NAME, plane->name);
	add_metadata(&metadata, PLANE_EVENT_METADATA, &plane->event_names);
	add_metadata(&metadata, PLANE_STAT_METADATA, &plane->stat_names);
	bee_proto_head(&head, SPACE_PLANE, BEE_WIRE_BYTES,
		       fields.len + measure_lines(space, which) + metadata.len);
	write_buf(space, &head);
	write_buf(space, &fields);
	for (uint32_t index = 0; index < plane->lines.len; index++) {
		if (!plane->lines.at[index].events.size)
			continue;
		encode_line_head(space, which, index, &head);
		write_buf(space, &head);
		bee_spool_write(&space->spool, &plane->lines.at[index].events);
	}
	write_buf(space, &metadata);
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
			write_plane(space, which);
	if (*bee_coverage_text(space->timeline, &coverage))
		bee_proto_text(&buf, SPACE_WARNING, bee_buf_text(&coverage));
	bee_vec_free(&coverage);
	bee_health_add_notes(space->timeline, &report);
	bee_vec_for_each(note, &report.notes)
		bee_proto_text(&buf, SPACE_WARNING, *note);
	bee_proto_text(&buf, SPACE_HOSTNAME, bee_capture_text(capture, capture->machine.hostname));
	write_buf(space, &buf);
	bee_report_free(&report);
}

static void finish(void *self)
{
	struct space *space = self;

	bee_states_finish(&space->states, space->timeline->end_ns);
	bee_scopes_finish(&space->scopes);
	bee_requests_finish(&space->requests);
	bee_vec_free(&space->event);
	bee_vec_for_each(tags, &space->tags)
		bee_vec_free(tags);
	bee_vec_free(&space->tags);
	write_space(space);
	bee_spool_close(&space->spool);
	free(space);
}

struct bee_view bee_xplane_begin(struct bee_timeline *timeline, struct bee_export *to)
{
	struct space *space = bee_new(struct space);

	*space = (struct space){
		.timeline = timeline,
		.out = to->out,
		.spool.to = to,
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
