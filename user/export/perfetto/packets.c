// SPDX-License-Identifier: GPL-2.0-or-later
/* Frames packets, and gathers each CPU's ftrace events into bundles. */
#include "base/text.h"
#include "export/perfetto/trace.h"

#define SEQUENCE_ID 1
#define FLUSH_BYTES (256 * BEE_KIB)
#define BUNDLE_RECORDS 2048

size_t bee_trace_begin_packet(struct bee_trace *trace, uint64_t time_ns)
{
	size_t start = bee_proto_begin(&trace->buf, TRACE_PACKET);

	if (time_ns)
		bee_proto_uint(&trace->buf, PACKET_TIMESTAMP, time_ns);
	bee_proto_uint(&trace->buf, PACKET_SEQUENCE_ID, SEQUENCE_ID);
	return start;
}

void bee_trace_end_packet(struct bee_trace *trace, size_t start)
{
	bee_proto_end(&trace->buf, start);
	if (trace->buf.len >= FLUSH_BYTES)
		bee_trace_flush(trace);
}

void bee_trace_flush(struct bee_trace *trace)
{
	fwrite(trace->buf.at, 1, trace->buf.len, trace->out);
	trace->buf.len = 0;
}

uint32_t bee_trace_intern(struct bee_trace *trace, uint32_t field, const void *bytes, size_t size)
{
	struct bee_intern *table = &trace->texts[field];
	uint32_t last = bee_intern_last(table), id = bee_intern(table, bytes, size);
	size_t start;

	if (id <= last)
		return id;
	start = bee_proto_begin(&trace->interned, field);
	bee_proto_uint(&trace->interned, ENTRY_ID, id);
	bee_proto_bytes(&trace->interned, ENTRY_STRING, bytes, size);
	bee_proto_end(&trace->interned, start);
	return id;
}

uint32_t bee_trace_intern_text(struct bee_trace *trace, uint32_t field, const char *text)
{
	uint32_t id = bee_intern_find(&trace->texts[field], text, strlen(text));

	if (id)
		return id;
	text = bee_text_clean(&trace->scratch, text);
	return bee_trace_intern(trace, field, text, strlen(text));
}

void bee_trace_add_interned(struct bee_trace *trace)
{
	bee_proto_uint(&trace->buf, PACKET_SEQUENCE_FLAGS, SEQUENCE_NEEDS_STATE);
	if (trace->interned.len)
		bee_proto_bytes(&trace->buf, PACKET_INTERNED_DATA, trace->interned.at,
				trace->interned.len);
	trace->interned.len = 0;
}

struct bee_ftrace_event bee_ftrace_begin(struct bee_trace *trace, uint32_t cpu, uint64_t time_ns,
					 uint32_t tid, uint32_t field)
{
	struct bee_ftrace_event event = { &trace->cpus[cpu].bundle.events, cpu };

	event.outer_start = bee_proto_begin(event.buf, BUNDLE_EVENT);
	bee_proto_uint(event.buf, FTRACE_TIME, time_ns);
	bee_proto_uint(event.buf, FTRACE_PID, tid);
	event.inner_start = bee_proto_begin(event.buf, field);
	return event;
}

void bee_ftrace_end(struct bee_trace *trace, const struct bee_ftrace_event *event)
{
	bee_proto_end(event->buf, event->inner_start);
	bee_proto_end(event->buf, event->outer_start);
	bee_bundle_count(trace, event->cpu);
}

static void add_compact_records(struct bee_buf *buf, struct bee_buf *columns)
{
	size_t start = bee_proto_begin(buf, BUNDLE_COMPACT_SCHED);

	for (uint32_t field = 1; field < COMPACT_NR_FIELDS; field++) {
		if (field == COMPACT_NAMES) /* repeated rather than packed */
			bee_buf_add(buf, columns[field].at, columns[field].len);
		else if (columns[field].len)
			bee_proto_bytes(buf, field, columns[field].at, columns[field].len);
		columns[field].len = 0;
	}
	bee_proto_end(buf, start);
}

static void write_bundle(struct bee_trace *trace, uint32_t cpu)
{
	struct bee_trace_bundle *bundle = &trace->cpus[cpu].bundle;
	size_t packet = bee_trace_begin_packet(trace, 0);
	size_t start = bee_proto_begin(&trace->buf, PACKET_FTRACE_BUNDLE);

	bee_proto_uint(&trace->buf, BUNDLE_CPU, cpu);
	bee_buf_add(&trace->buf, bundle->events.at, bundle->events.len);
	if (bundle->has_loss)
		bee_proto_uint(&trace->buf, BUNDLE_LOST_EVENTS, true);
	if (bundle->name_indexes.len)
		add_compact_records(&trace->buf, bundle->columns);
	bee_proto_end(&trace->buf, start);
	bee_trace_add_interned(trace);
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
