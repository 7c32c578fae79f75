// SPDX-License-Identifier: GPL-2.0-or-later
/* Frames packets, and gathers each CPU's ftrace events into bundles. */
#include "export/perfetto_trace.h"

#define SEQUENCE_ID 1
#define FLUSH_BYTES (256 * BEE_KIB)
#define BUNDLE_RECORDS 2048

size_t bee_trace_begin_packet(struct bee_trace *trace, uint64_t time_ns)
{
	size_t mark = bee_proto_begin(&trace->buf, TRACE_PACKET);

	if (time_ns)
		bee_proto_uint(&trace->buf, PACKET_TIMESTAMP, time_ns);
	bee_proto_uint(&trace->buf, PACKET_SEQUENCE_ID, SEQUENCE_ID);
	return mark;
}

void bee_trace_end_packet(struct bee_trace *trace, size_t mark)
{
	bee_proto_end(&trace->buf, mark);
	if (trace->buf.len >= FLUSH_BYTES)
		bee_trace_flush(trace);
}

void bee_trace_flush(struct bee_trace *trace)
{
	fwrite(trace->buf.at, 1, trace->buf.len, trace->out);
	trace->buf.len = 0;
}

void bee_trace_track(struct bee_trace *trace, uint64_t track, const char *name)
{
	size_t packet = bee_trace_begin_packet(trace, 0);
	size_t mark = bee_proto_begin(&trace->buf, PACKET_TRACK_DESCRIPTOR);

	bee_proto_uint(&trace->buf, TRACK_UUID, track);
	bee_proto_text(&trace->buf, TRACK_NAME, name);
	bee_proto_end(&trace->buf, mark);
	bee_trace_end_packet(trace, packet);
}

static void add_track_event(struct bee_trace *trace, uint64_t track, uint32_t type,
			    uint64_t time_ns, const char *name)
{
	size_t packet = bee_trace_begin_packet(trace, time_ns + trace->to_boottime_ns);
	size_t mark = bee_proto_begin(&trace->buf, PACKET_TRACK_EVENT);

	bee_proto_uint(&trace->buf, EVENT_TYPE, type);
	bee_proto_uint(&trace->buf, EVENT_TRACK, track);
	if (name)
		bee_proto_text(&trace->buf, EVENT_NAME, name);
	bee_proto_end(&trace->buf, mark);
	bee_trace_end_packet(trace, packet);
}

void bee_trace_slice(struct bee_trace *trace, uint64_t track, uint64_t start_ns, uint64_t end_ns,
		     const char *name)
{
	if (start_ns == end_ns) {
		add_track_event(trace, track, EVENT_TYPE_INSTANT, start_ns, name);
		return;
	}
	add_track_event(trace, track, EVENT_TYPE_BEGIN, start_ns, name);
	add_track_event(trace, track, EVENT_TYPE_END, end_ns, NULL);
}

struct bee_ftrace_event bee_ftrace_begin(struct bee_trace *trace, uint32_t cpu, uint64_t time_ns,
					 uint32_t tid, uint32_t field)
{
	struct bee_ftrace_event event = { &trace->cpus[cpu].bundle.events, cpu };

	event.outer_mark = bee_proto_begin(event.buf, BUNDLE_EVENT);
	bee_proto_uint(event.buf, FTRACE_TIME, time_ns);
	bee_proto_uint(event.buf, FTRACE_PID, tid);
	event.inner_mark = bee_proto_begin(event.buf, field);
	return event;
}

void bee_ftrace_end(struct bee_trace *trace, const struct bee_ftrace_event *event)
{
	bee_proto_end(event->buf, event->inner_mark);
	bee_proto_end(event->buf, event->outer_mark);
	bee_bundle_count(trace, event->cpu);
}

static void add_compact_records(struct bee_buf *buf, struct bee_buf *columns)
{
	size_t mark = bee_proto_begin(buf, BUNDLE_COMPACT_SCHED);

	for (uint32_t field = 1; field < COMPACT_NR_FIELDS; field++) {
		if (field == COMPACT_NAMES) /* repeated rather than packed */
			bee_buf_add(buf, columns[field].at, columns[field].len);
		else if (columns[field].len)
			bee_proto_bytes(buf, field, columns[field].at, columns[field].len);
		columns[field].len = 0;
	}
	bee_proto_end(buf, mark);
}

static void write_bundle(struct bee_trace *trace, uint32_t cpu)
{
	struct bee_trace_bundle *bundle = &trace->cpus[cpu].bundle;
	size_t packet = bee_trace_begin_packet(trace, 0);
	size_t mark = bee_proto_begin(&trace->buf, PACKET_FTRACE_BUNDLE);

	bee_proto_uint(&trace->buf, BUNDLE_CPU, cpu);
	bee_buf_add(&trace->buf, bundle->events.at, bundle->events.len);
	if (bundle->has_loss)
		bee_proto_uint(&trace->buf, BUNDLE_LOST_EVENTS, true);
	if (bundle->name_indexes.len)
		add_compact_records(&trace->buf, bundle->columns);
	bee_proto_end(&trace->buf, mark);
	bee_trace_end_packet(trace, packet);

	bee_map_free(&bundle->name_indexes);
	bundle->events.len = bundle->nr_records = 0;
	bundle->last_switch_ns = bundle->last_waking_ns = 0;
	bundle->has_loss = false;
}

void bee_bundle_count(struct bee_trace *trace, uint32_t cpu)
{
	if (++trace->cpus[cpu].bundle.nr_records == BUNDLE_RECORDS)
		write_bundle(trace, cpu);
}

void bee_bundle_finish(struct bee_trace *trace, uint32_t cpu)
{
	struct bee_trace_bundle *bundle = &trace->cpus[cpu].bundle;

	if (bundle->nr_records || bundle->has_loss)
		write_bundle(trace, cpu);
	bee_vec_free(&bundle->events);
	for (size_t field = 0; field < COMPACT_NR_FIELDS; field++)
		bee_vec_free(&bundle->columns[field]);
}
