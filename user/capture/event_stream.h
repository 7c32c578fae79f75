/* SPDX-License-Identifier: MIT */
/* The writer's buffer of events. Switches and wakings, being nearly all, are added to it inline. */
#ifndef BEE_CAPTURE_EVENT_STREAM_H
#define BEE_CAPTURE_EVENT_STREAM_H

#include "base/buf.h"
#include "capture/schema.h"
#include "capture/writer.h"

/* The most fields of an event that is added inline. */
#define BEE_MAX_INLINE_FIELDS 5

/* A writer begins with this. */
struct bee_event_stream {
	struct bee_buf bytes;
	size_t room_until; /* below this length, such an event fits the buffer and the chunk */
	uint64_t time_ns;
	/* These are the segment's. */
	uint32_t cpu;
	BEE_VEC(uint32_t) thread_by_cpu;
};

static inline uint8_t *bee_stream_put_time(struct bee_event_stream *stream, uint64_t time_ns,
					   uint8_t *at)
{
	uint64_t before_ns = stream->time_ns;

	if (BEE_UNLIKELY(time_ns < before_ns))
		time_ns = before_ns;
	stream->time_ns = time_ns;
	return bee_put_varint(at, time_ns - before_ns);
}

/* Writes the CPU and the thread unless they can be foreseen, and marks @tag if so. */
static inline uint8_t *bee_stream_put_place(struct bee_event_stream *stream, uint32_t cpu,
					    uint32_t thread, uint32_t next_thread, uint8_t *tag,
					    uint8_t *at)
{
	uint32_t *holder = &stream->thread_by_cpu.at[cpu];

	if (cpu != stream->cpu) {
		*tag |= BEE_TAG_CPU;
		at = bee_put_varint(at, cpu);
		stream->cpu = cpu;
	}
	if (BEE_UNLIKELY(thread != *holder)) {
		*tag |= BEE_TAG_THREAD;
		at = bee_put_varint(at, thread);
	}
	*holder = next_thread;
	return at;
}

/* Makes room for an inline event on @cpu. */
void bee_writer_make_room(struct bee_writer *writer, uint32_t cpu);

/* Gives where the event's fields go. bee_stream_end() must follow. */
static BEE_ALWAYS_INLINE uint8_t *bee_stream_begin(struct bee_writer *writer,
						   enum bee_event_type type, uint64_t time_ns,
						   uint32_t cpu, uint32_t thread,
						   uint32_t next_thread)
{
	struct bee_event_stream *stream = (struct bee_event_stream *)writer;

	if (BEE_UNLIKELY(stream->bytes.len >= stream->room_until ||
			 cpu >= stream->thread_by_cpu.len))
		bee_writer_make_room(writer, cpu);

	uint8_t *tag = stream->bytes.at + stream->bytes.len;

	*tag = (uint8_t)type;
	return bee_stream_put_place(stream, cpu, thread, next_thread, tag,
				    bee_stream_put_time(stream, time_ns, tag + 1));
}

static inline void bee_stream_end(struct bee_writer *writer, const uint8_t *end)
{
	struct bee_event_stream *stream = (struct bee_event_stream *)writer;

	stream->bytes.len = (size_t)(end - stream->bytes.at);
}

/* These two write what bee_writer_event() would, with the fields in the order of schema.c. */

static BEE_ALWAYS_INLINE void bee_writer_switch(struct bee_writer *writer,
						const struct bee_event *event)
{
	uint8_t *at = bee_stream_begin(writer, BEE_EVENT_SWITCH, event->time_ns, event->cpu,
				       event->thread, event->sched_switch.next);

	at = bee_put_varint(at, event->sched_switch.next);
	at = bee_put_varint(at, event->sched_switch.state);
	at = bee_put_varint(at, event->sched_switch.stack);
	at = bee_put_varint(at, event->sched_switch.wait);
	bee_stream_end(writer, bee_put_varint(at, event->sched_switch.holder));
}

static BEE_ALWAYS_INLINE void bee_writer_waking(struct bee_writer *writer,
						const struct bee_event *event)
{
	uint8_t *at = bee_stream_begin(writer, BEE_EVENT_WAKING, event->time_ns, event->cpu,
				       event->thread, event->thread);

	at = bee_put_varint(at, event->waking.target);
	at = bee_put_varint(at, event->waking.target_cpu);
	at = bee_put_varint(at, event->waking.context);
	bee_stream_end(writer, bee_put_varint(at, event->waking.stack));
}

#endif
