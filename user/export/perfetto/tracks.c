// SPDX-License-Identifier: GPL-2.0-or-later
/* Tracks of our own, and the slices and values on them. */
#include "export/perfetto/trace.h"

static uint64_t describe_track(struct bee_trace *trace, uint64_t parent, const char *name,
			       bool is_counter)
{
	uint64_t track = bee_trace_new_track(trace);
	/* With a time, it is resolved when its thread's tid means that thread. */
	size_t packet = bee_trace_begin_packet(trace, trace->last_tick_ns);
	size_t start = bee_proto_begin(&trace->buf, PACKET_TRACK_DESCRIPTOR);

	bee_proto_uint(&trace->buf, TRACK_UUID, track);
	bee_proto_text(&trace->buf, TRACK_NAME, name);
	if (parent)
		bee_proto_uint(&trace->buf, TRACK_PARENT, parent);
	if (is_counter)
		bee_proto_bytes(&trace->buf, TRACK_COUNTER, NULL, 0);
	bee_proto_end(&trace->buf, start);
	bee_trace_end_packet(trace, packet);
	return track;
}

uint64_t bee_trace_track(struct bee_trace *trace, uint64_t parent, const char *name)
{
	return describe_track(trace, parent, name, false);
}

uint64_t bee_trace_counter_track(struct bee_trace *trace, uint64_t parent, const char *name)
{
	return describe_track(trace, parent, name, true);
}

static uint64_t describe_thread_track(struct bee_trace *trace, uint32_t thread)
{
	const struct bee_trace_thread *shown = &trace->threads.at[thread];
	uint64_t track = bee_trace_new_track(trace);
	size_t packet = bee_trace_begin_packet(trace, shown->since_ns);
	size_t descriptor = bee_proto_begin(&trace->buf, PACKET_TRACK_DESCRIPTOR), start;

	bee_proto_uint(&trace->buf, TRACK_UUID, track);
	start = bee_proto_begin(&trace->buf, TRACK_THREAD);
	bee_proto_int(&trace->buf, TRACK_THREAD_PID,
		      bee_timeline_process_of(trace->timeline, thread)->pid);
	bee_proto_int(&trace->buf, TRACK_THREAD_TID, shown->tid);
	bee_proto_end(&trace->buf, start);
	bee_proto_end(&trace->buf, descriptor);
	bee_trace_end_packet(trace, packet);
	return track;
}

uint64_t bee_trace_thread_track(struct bee_trace *trace, uint32_t thread)
{
	uint32_t tid = bee_trace_tid(trace, thread);
	uint32_t process = trace->capture->threads.at[thread].process;
	uint64_t *track = tid == trace->capture->processes.at[process].pid ?
				  &bee_vec_slot(&trace->processes, process)->main_track :
				  &trace->threads.at[thread].own_track;

	if (!*track && tid)
		*track = describe_thread_track(trace, thread);
	return *track;
}

struct bee_track_event bee_track_event_begin(struct bee_trace *trace, uint64_t track, uint32_t type,
					     uint64_t time_ns)
{
	struct bee_track_event event;

	event.packet_start = bee_trace_begin_packet(trace, time_ns + trace->to_boottime_ns);
	event.event_start = bee_proto_begin(&trace->buf, PACKET_TRACK_EVENT);
	bee_proto_uint(&trace->buf, EVENT_TYPE, type);
	bee_proto_uint(&trace->buf, EVENT_TRACK, track);
	return event;
}

void bee_track_event_end(struct bee_trace *trace, const struct bee_track_event *event)
{
	bee_proto_end(&trace->buf, event->event_start);
	bee_trace_add_interned(trace);
	bee_trace_end_packet(trace, event->packet_start);
}

size_t bee_trace_begin_annotation(struct bee_trace *trace, const char *name)
{
	size_t start = bee_proto_begin(&trace->buf, EVENT_ANNOTATION);

	bee_proto_uint(&trace->buf, ANNOTATION_NAME_ID,
		       bee_trace_intern_text(trace, INTERNED_ANNOTATION_NAME, name));
	return start;
}

void bee_trace_end_slice(struct bee_trace *trace, uint64_t track, uint64_t time_ns)
{
	struct bee_track_event made = bee_track_event_begin(trace, track, EVENT_TYPE_END, time_ns);

	bee_track_event_end(trace, &made);
}

void bee_trace_slice(struct bee_trace *trace, uint64_t track, uint64_t start_ns, uint64_t end_ns,
		     const char *name)
{
	struct bee_track_event made = bee_track_event_begin(
		trace, track, start_ns == end_ns ? EVENT_TYPE_INSTANT : EVENT_TYPE_BEGIN, start_ns);

	bee_proto_text(&trace->buf, EVENT_NAME, name);
	bee_track_event_end(trace, &made);
	if (start_ns != end_ns)
		bee_trace_end_slice(trace, track, end_ns);
}
