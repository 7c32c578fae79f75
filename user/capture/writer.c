// SPDX-License-Identifier: MIT
/* Encodes events into chunks and segments, and writes them out. */
#include "capture/writer.h"

#include <errno.h>
#include <unistd.h>
#include <zlib.h>

#include "base/intern.h"
#include "base/io.h"
#include "base/outfile.h"
#include "capture/chunk.h"
#include "capture/event_stream.h"
#include "capture/frame_ids.h"
#include "capture/serial_ids.h"

#define CHUNK_BYTES (256 * BEE_KIB)
#define MAX_TEXT_BYTES BEE_MIB
#define MIN_DEFLATED_BYTES 512
/* The frame in a kept copy's key. A new segment gets the stack that the copy stands for instead. */
#define NO_FRAME UINT32_MAX
/* These bound the writer's memory, and what one damaged byte can cost. */
#define SEGMENT_BYTES (4 * BEE_MIB)
#define SEGMENT_TEXT_BYTES BEE_MIB
#define SEGMENT_IDS 90000
/* An opening lists every thread. With very many, openings would otherwise be most of the work. */
#define SEGMENT_OPENINGS 16

struct fill {
	uint64_t bytes, text_bytes, ids;
};

struct listed_frame {
	struct bee_frame frame;
	struct bee_name_info name; /* that it was given while recording, if that is all it has */
	bool is_named;
};

struct segment {
	struct bee_intern texts;
	struct bee_frame_ids frames;
	struct bee_serial_ids files, processes, threads, waits;
	struct bee_map nodes; /* ids by caller and frame; a root's "frame" is its stop */
	uint32_t whole_root; /* the id of BEE_STOP_ROOT's, or 0 */
	/* By id less one, for carrying stacks into the next segment. */
	BEE_VEC(struct bee_file_info) file_list;
	BEE_VEC(struct listed_frame) frame_list;
	BEE_VEC(uint64_t) node_keys;
	BEE_VEC(uint32_t) carried; /* by id: its id in the next segment, or 0 */
	struct fill opening;
	uint32_t nr_chunks;
	uint64_t bytes;
	bool has_machine;
};

struct bee_writer {
	struct bee_event_stream events; /* must be first */
	int fd, next_fd, tables_fd;
	uint64_t tables_room_bytes, max_segment_bytes;
	char *path;
	bee_send_fn *send; /* or NULL */
	void *send_context;
	bee_send_fn *tee; /* or NULL */
	void *tee_context;
	bool skips_deflating;
	int failure; /* an errno */
	uint64_t safe_ns; /* the end of the last chunk that was written whole */
	uint64_t bytes_written;
	uint32_t nr_segments;
	struct segment segment, previous;
	struct bee_buf tables, chunk;
	uint64_t chunk_from_ns;
};

struct bee_writer *bee_writer_create(int fd, const char *path)
{
	struct bee_writer *writer = bee_new(struct bee_writer);

	writer->fd = writer->next_fd = fd;
	writer->max_segment_bytes = UINT64_MAX;
	writer->path = bee_strdup(path);
	return writer;
}

static void free_segment(struct segment *segment)
{
	bee_intern_free(&segment->texts);
	bee_frame_ids_free(&segment->frames);
	bee_serial_ids_free(&segment->files);
	bee_serial_ids_free(&segment->processes);
	bee_serial_ids_free(&segment->threads);
	bee_serial_ids_free(&segment->waits);
	bee_map_free(&segment->nodes);
	free(segment->file_list.at);
	free(segment->frame_list.at);
	free(segment->node_keys.at);
	free(segment->carried.at);
	*segment = (struct segment){ 0 };
}

void bee_writer_destroy(struct bee_writer *writer)
{
	if (!writer)
		return;
	free_segment(&writer->segment);
	free_segment(&writer->previous);
	free(writer->tables.at);
	free(writer->events.bytes.at);
	free(writer->events.thread_by_cpu.at);
	free(writer->chunk.at);
	free(writer->path);
	free(writer);
}

/* Events stay as they are: deflating them would cost more than recording them does. */
static void store_tables(const struct bee_writer *writer, struct bee_chunk *chunk,
			 struct bee_buf *out)
{
	const struct bee_buf *tables = &writer->tables;
	uLongf size = compressBound(tables->len);

	bee_vec_reserve(out, out->len + size);

	uint8_t *stored = out->at + out->len;

	if (!writer->skips_deflating && tables->len >= MIN_DEFLATED_BYTES &&
	    compress2(stored, &size, tables->at, tables->len, Z_BEST_SPEED) == Z_OK)
		chunk->flags |= BEE_CHUNK_DEFLATED;
	else if ((size = tables->len) != 0)
		memcpy(stored, tables->at, size);
	out->len += size;
	chunk->tables_bytes = (uint32_t)tables->len;
	chunk->tables_stored_bytes = (uint32_t)size;
	chunk->tables_crc = bee_chunk_crc(stored, size);
}

static void copy_tables(struct bee_writer *writer, struct bee_chunk chunk, uint8_t *bytes)
{
	size_t size = BEE_CHUNK_HEADER_BYTES + chunk.tables_stored_bytes;

	chunk.events_bytes = chunk.events_crc = 0;
	bee_chunk_encode(&chunk, bytes);
	if (size <= writer->tables_room_bytes && bee_write_all(writer->tables_fd, bytes, size) == 0)
		writer->tables_room_bytes -= size;
	else
		writer->tables_room_bytes = 0;
}

/* After a failure nothing more is written, and a file ends with its last whole chunk. */
static void put_chunk(struct bee_writer *writer, const struct bee_buf *bytes)
{
	if (writer->tee && !writer->failure &&
	    writer->tee(writer->tee_context, bytes->at, bytes->len) < 0)
		writer->failure = errno;
	if (writer->fd < 0 || writer->failure)
		return;

	off_t start = writer->send ? -1 : lseek(writer->fd, 0, SEEK_CUR);

	if ((writer->send ? writer->send(writer->send_context, bytes->at, bytes->len) :
			    bee_write_all(writer->fd, bytes->at, bytes->len)) == 0) {
		writer->safe_ns = writer->events.time_ns;
		return;
	}
	writer->failure = errno;
	if (start >= 0 && ftruncate(writer->fd, start) == 0)
		lseek(writer->fd, start, SEEK_SET);
}

static void write_chunk(struct bee_writer *writer)
{
	struct bee_buf *out = &writer->chunk;
	struct bee_chunk chunk = {
		.version = BEE_CAPTURE_VERSION,
		.flags = writer->segment.has_machine ? 0 : BEE_CHUNK_NAMES,
		.index = writer->segment.nr_chunks,
		.events_bytes = (uint32_t)writer->events.bytes.len,
		.events_crc = bee_chunk_crc(writer->events.bytes.at, writer->events.bytes.len),
		.from_ns = writer->chunk_from_ns,
		.until_ns = writer->events.time_ns,
	};

	if (!writer->tables.len && !writer->events.bytes.len && chunk.from_ns == chunk.until_ns)
		return;
	out->len = BEE_CHUNK_HEADER_BYTES;
	store_tables(writer, &chunk, out);
	bee_buf_add(out, writer->events.bytes.at, writer->events.bytes.len);
	if (writer->fd >= 0 && writer->tables_room_bytes)
		copy_tables(writer, chunk, out->at);
	bee_chunk_encode(&chunk, out->at);
	put_chunk(writer, out);
	writer->bytes_written += out->len;
	writer->segment.bytes += writer->tables.len + writer->events.bytes.len;
	writer->segment.nr_chunks++;
	writer->tables.len = writer->events.bytes.len = 0;
	writer->chunk_from_ns = writer->events.time_ns;
}

static inline void write_chunk_if_full(struct bee_writer *writer)
{
	if (writer->tables.len + writer->events.bytes.len >= CHUNK_BYTES)
		write_chunk(writer);
}

int bee_writer_flush(struct bee_writer *writer, uint64_t until_ns, struct bee_error *err)
{
	writer->events.time_ns = BEE_MAX(writer->events.time_ns, until_ns);
	write_chunk(writer);
	return writer->failure ? bee_fail_write(err, writer->path, writer->failure) : 0;
}

uint64_t bee_writer_rewind(struct bee_writer *writer)
{
	writer->fd = -1;
	writer->failure = 0;
	return writer->events.time_ns = writer->safe_ns;
}

uint64_t bee_writer_bytes_written(const struct bee_writer *writer)
{
	return writer->bytes_written;
}

void bee_writer_begin_segment(struct bee_writer *writer, uint64_t time_ns)
{
	writer->events.time_ns = BEE_MAX(writer->events.time_ns, time_ns);
	if (writer->nr_segments++)
		write_chunk(writer);
	free_segment(&writer->previous);
	writer->previous = writer->segment;
	writer->segment = (struct segment){ 0 };
	writer->events.cpu = 0;
	bee_vec_free(&writer->events.thread_by_cpu);
	writer->fd = writer->next_fd;
	writer->chunk_from_ns = writer->events.time_ns;
	bee_buf_varint(&writer->tables, BEE_NR_EVENT_TYPES);
	for (size_t type = 0; type < BEE_NR_EVENT_TYPES; type++)
		bee_buf_varint(&writer->tables, bee_schemas[type].nr_fields);
}

uint32_t bee_writer_segment(const struct bee_writer *writer)
{
	return writer->nr_segments;
}

void bee_writer_redirect(struct bee_writer *writer, int fd)
{
	writer->next_fd = fd;
}

void bee_writer_divert(struct bee_writer *writer, bee_send_fn *send, void *context)
{
	writer->send = send;
	writer->send_context = context;
}

void bee_writer_tee(struct bee_writer *writer, bee_send_fn *send, void *context)
{
	writer->tee = send;
	writer->tee_context = context;
}

void bee_writer_copy_tables(struct bee_writer *writer, int fd, uint64_t limit_bytes)
{
	writer->tables_fd = fd;
	writer->tables_room_bytes = limit_bytes;
}

void bee_writer_skip_deflating(struct bee_writer *writer)
{
	writer->skips_deflating = true;
}

void bee_writer_limit_segments(struct bee_writer *writer, uint64_t bytes)
{
	writer->max_segment_bytes = bytes;
}

static struct fill measure(const struct bee_writer *writer)
{
	const struct segment *segment = &writer->segment;

	return (struct fill){ segment->bytes + writer->tables.len + writer->events.bytes.len,
			      segment->texts.stored_bytes,
			      segment->node_keys.len + segment->frames.last +
				      segment->threads.last + segment->waits.last };
}

void bee_writer_end_opening(struct bee_writer *writer)
{
	free_segment(&writer->previous);
	writer->segment.opening = measure(writer);
}

bool bee_writer_is_full(const struct bee_writer *writer)
{
	struct fill now = measure(writer), opening = writer->segment.opening;
	uint64_t usual_bytes = BEE_MAX(SEGMENT_BYTES, SEGMENT_OPENINGS * opening.bytes);

	return now.bytes - opening.bytes >= BEE_MIN(usual_bytes, writer->max_segment_bytes) ||
	       now.text_bytes - opening.text_bytes >= SEGMENT_TEXT_BYTES ||
	       now.ids - opening.ids >= SEGMENT_IDS;
}

static inline size_t max_event_bytes(unsigned int nr_fields)
{
	return (size_t)(nr_fields + 4) * BEE_VARINT_MAX_BYTES;
}

void bee_writer_make_room(struct bee_writer *writer, uint32_t cpu)
{
	struct bee_event_stream *stream = &writer->events;
	size_t needed = max_event_bytes(BEE_MAX_INLINE_FIELDS);

	write_chunk_if_full(writer);
	bee_vec_reserve(&stream->bytes, stream->bytes.len + needed);
	(void)bee_vec_slot(&stream->thread_by_cpu, cpu);
	stream->room_until = BEE_MIN(stream->bytes.cap - needed, CHUNK_BYTES - writer->tables.len);
}

void bee_writer_event(struct bee_writer *writer, const struct bee_event *event)
{
	const struct bee_schema *schema = &bee_schemas[event->type];
	const struct bee_field *field = schema->fields;
	struct bee_event_stream *stream = &writer->events;
	struct bee_buf *out = schema->placement == BEE_IN_TABLES ? &writer->tables : &stream->bytes;

	bee_vec_reserve(out, out->len + max_event_bytes(schema->nr_fields));

	uint8_t *tag = out->at + out->len, *at = tag + 1;

	*tag = (uint8_t)event->type;
	if (schema->placement >= BEE_TIMED)
		at = bee_stream_put_time(stream, event->time_ns, at);
	if (schema->placement == BEE_ON_CPU) {
		uint32_t next = event->type == BEE_EVENT_SWITCH ? event->sched_switch.next :
								  event->thread;

		(void)bee_vec_slot(&stream->thread_by_cpu, event->cpu);
		at = bee_stream_put_place(stream, event->cpu, event->thread, next, tag, at);
	}
	for (unsigned int left = schema->nr_fields; left; left--, field++) {
		const void *value = (const char *)event + field->offset;

		at = bee_put_varint(at, field->kind == BEE_FIELD_U64 ? *(const uint64_t *)value :
								       *(const uint32_t *)value);
	}
	out->len = (size_t)(at - out->at);
	write_chunk_if_full(writer);
}

uint32_t bee_writer_bytes(struct bee_writer *writer, const void *bytes, size_t size)
{
	uint32_t last = bee_intern_last(&writer->segment.texts);

	size = BEE_MIN(size, MAX_TEXT_BYTES);

	uint32_t id = bee_intern(&writer->segment.texts, bytes, size);

	if (id > last) {
		bee_buf_varint(&writer->tables, BEE_DEF_TEXT);
		bee_buf_varint(&writer->tables, size);
		bee_buf_add(&writer->tables, bytes, size);
	}
	return id;
}

uint32_t bee_writer_text(struct bee_writer *writer, const char *text)
{
	return text ? bee_writer_bytes(writer, text, strlen(text)) : 0;
}

uint32_t bee_writer_frame(struct bee_writer *writer, uint32_t file, uint64_t offset, bool *is_new)
{
	bool added;
	uint32_t id = bee_frame_id(&writer->segment.frames, file, offset, &added);

	if (added) {
		bee_vec_push(&writer->segment.frame_list,
			     (struct listed_frame){ { file, offset } });
		bee_writer_event(writer,
				 &(struct bee_event){ BEE_DEF_FRAME, .frame = { file, offset } });
	}
	if (is_new)
		*is_new = added;
	return id;
}

const struct bee_map *bee_writer_offsets(const struct bee_writer *writer, uint32_t file)
{
	static const struct bee_map none;
	const struct bee_frame_ids *frames = &writer->segment.frames;

	return file < frames->by_file.len ? &frames->by_file.at[file] : &none;
}

bool bee_writer_next_unnamed(const struct bee_writer *writer, uint32_t *nr_seen,
			     uint32_t *file_serial, uint64_t *offset)
{
	const struct segment *segment = &writer->segment;

	while (*nr_seen < segment->frame_list.len) {
		const struct listed_frame *listed = &segment->frame_list.at[(*nr_seen)++];

		if (listed->is_named || !listed->frame.file)
			continue;
		*file_serial = segment->file_list.at[listed->frame.file - 1].serial;
		*offset = listed->frame.offset;
		return true;
	}
	return false;
}

bool bee_writer_next_user_frame(const struct bee_writer *writer, uint32_t *stack,
				uint32_t *file_serial, uint64_t *offset)
{
	const struct segment *segment = &writer->segment;

	while (*stack) {
		uint64_t key = segment->node_keys.at[*stack - 1];

		*stack = (uint32_t)(key >> 32);
		/* NO_FRAME has that bit too. */
		if (!*stack || key & BEE_FOLDED_FRAME)
			continue;

		const struct bee_frame *frame = &segment->frame_list.at[(uint32_t)key - 1].frame;

		if (!frame->file)
			continue;

		const struct bee_file_info *file = &segment->file_list.at[frame->file - 1];

		if (file->kind == BEE_FILE_KERNEL || file->kind == BEE_FILE_MODULE)
			continue;
		*file_serial = file->serial;
		*offset = frame->offset;
		return true;
	}
	return false;
}

/* Most nodes directly follow their caller. Those are found there, and stay out of the map. */
static uint32_t node_id(struct bee_writer *writer, uint64_t key, struct bee_stack_node node)
{
	struct segment *segment = &writer->segment;
	uint32_t last = (uint32_t)segment->node_keys.len;

	if (node.caller < last) {
		uint32_t id = segment->node_keys.at[node.caller] == key ?
				      node.caller + 1 :
				      (uint32_t)bee_map_get(&segment->nodes, key);

		if (id)
			return id;
		bee_map_put(&segment->nodes, key, last + 1);
	}
	bee_vec_push(&segment->node_keys, key);
	if (node.caller)
		node.caller = last + 1 - node.caller;
	bee_writer_event(writer, &(struct bee_event){ BEE_DEF_STACK, .node = node });
	return last + 1;
}

uint32_t bee_writer_root(struct bee_writer *writer, enum bee_stop stop)
{
	uint32_t *whole = &writer->segment.whole_root;

	if (stop == BEE_STOP_ROOT && *whole)
		return *whole;

	uint32_t id = node_id(writer, bee_pair(0, stop), (struct bee_stack_node){ .stop = stop });

	return stop == BEE_STOP_ROOT ? *whole = id : id;
}

uint32_t bee_writer_call(struct bee_writer *writer, uint32_t caller, uint32_t frame)
{
	return node_id(writer, bee_pair(caller, frame),
		       (struct bee_stack_node){ .caller = caller,
						.frame = frame & ~BEE_FOLDED_FRAME,
						.is_folded = frame >= BEE_FOLDED_FRAME });
}

uint32_t bee_writer_copy(struct bee_writer *writer, uint32_t stack, const void *bytes, size_t size)
{
	/*
	 * The record is encoded here, since a chunk must not end between its fields and its bytes.
	 */
	bee_buf_varint(&writer->events.bytes, BEE_DEF_COPY);
	bee_buf_varint(&writer->events.bytes, stack);
	bee_buf_varint(&writer->events.bytes, size);
	bee_buf_add(&writer->events.bytes, bytes, size);
	write_chunk_if_full(writer);
	bee_vec_push(&writer->segment.node_keys, bee_pair(stack, NO_FRAME));
	return (uint32_t)writer->segment.node_keys.len;
}

uint32_t bee_writer_file(struct bee_writer *writer, const struct bee_file_info *file)
{
	if (!bee_serial_find(&writer->segment.files, file->serial)) {
		bee_vec_push(&writer->segment.file_list, *file);
		bee_writer_event(writer, &(struct bee_event){ BEE_DEF_FILE, .file = *file });
	}
	return bee_serial_id(&writer->segment.files, file->serial);
}

uint32_t bee_writer_wait(struct bee_writer *writer, const struct bee_wait_info *wait)
{
	bee_writer_event(writer, &(struct bee_event){ BEE_DEF_WAIT, .wait = *wait });
	return bee_serial_id(&writer->segment.waits, wait->serial);
}

uint32_t bee_writer_process(struct bee_writer *writer, uint64_t time_ns,
			    const struct bee_process_info *process)
{
	bee_writer_event(writer, &(struct bee_event){ BEE_EVENT_PROCESS, .time_ns = time_ns,
						      .process.info = *process });
	return bee_serial_id(&writer->segment.processes, process->serial);
}

uint32_t bee_writer_thread(struct bee_writer *writer, uint64_t time_ns,
			   const struct bee_thread_info *thread)
{
	bee_writer_event(writer, &(struct bee_event){ BEE_EVENT_THREAD, .time_ns = time_ns,
						      .thread_def.info = *thread });
	return bee_serial_id(&writer->segment.threads, thread->serial);
}

void bee_writer_machine(struct bee_writer *writer, const struct bee_machine *machine)
{
	writer->segment.has_machine = true;
	bee_writer_event(writer, &(struct bee_event){ BEE_DEF_MACHINE, .machine = *machine });
}

void bee_writer_name(struct bee_writer *writer, const struct bee_name_info *name)
{
	struct segment *segment = &writer->segment;

	if (name->frame && name->frame <= segment->frame_list.len) {
		struct listed_frame *listed = &segment->frame_list.at[name->frame - 1];
		uint32_t file = listed->frame.file;

		listed->is_named = true;
		if (!name->flags || (file && segment->file_list.at[file - 1].language))
			listed->name = *name;
	}
	bee_writer_event(writer, &(struct bee_event){ BEE_DEF_NAME, .name = *name });
}

static uint32_t carry_text(struct bee_writer *writer, uint32_t text)
{
	const struct bee_intern *texts = &writer->previous.texts;

	return bee_writer_bytes(writer, bee_intern_get(texts, text), bee_intern_size(texts, text));
}

static uint32_t carry_frame(struct bee_writer *writer, uint32_t old_frame)
{
	const struct listed_frame *old = &writer->previous.frame_list.at[old_frame - 1];
	struct bee_file_info file = writer->previous.file_list.at[old->frame.file - 1];
	bool is_new;

	file.path = carry_text(writer, file.path);
	file.build_id = carry_text(writer, file.build_id);

	uint32_t frame = bee_writer_frame(writer, bee_writer_file(writer, &file), old->frame.offset,
					  &is_new);

	struct bee_name_info name = { .frame = frame, .flags = old->name.flags };

	if (!is_new || !old->name.function)
		return frame;
	name.function = carry_text(writer, old->name.function);
	if (file.language) {
		name.source = carry_text(writer, old->name.source);
		name.line = old->name.line;
	}
	bee_writer_name(writer, &name);
	return frame;
}

/* @caller has been carried, and is 0 for a root. */
static uint32_t carry_node(struct bee_writer *writer, uint32_t caller, uint32_t old_frame)
{
	uint32_t fold = old_frame & BEE_FOLDED_FRAME;

	if (old_frame == NO_FRAME)
		return caller;
	return caller ? bee_writer_call(writer, caller,
					carry_frame(writer, old_frame - fold) + fold) :
			bee_writer_root(writer, old_frame);
}

uint32_t bee_writer_carry_stack(struct bee_writer *writer, uint32_t old_stack)
{
	struct segment *old = &writer->previous;
	BEE_VEC(uint32_t) path = { 0 }; /* the nodes yet to be carried, innermost first */
	uint32_t stack = 0;

	for (; old_stack && !(stack = *bee_vec_slot(&old->carried, old_stack));
	     old_stack = (uint32_t)(old->node_keys.at[old_stack - 1] >> 32))
		bee_vec_push(&path, old_stack);
	while (path.len--) {
		uint32_t node = path.at[path.len];

		stack = carry_node(writer, stack, (uint32_t)old->node_keys.at[node - 1]);
		old->carried.at[node] = stack;
	}
	free(path.at);
	return stack;
}
