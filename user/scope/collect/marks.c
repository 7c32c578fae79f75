// SPDX-License-Identifier: MIT
/* Turns a stream's records into the capture's events. */
#include <limits.h>
#include <stdio.h>

#include "base/cursor.h"
#include "scope/collect/program.h"

#define NAME_MASK ((1 << (32 - BEE_SHARED_NAME_SHIFT)) - 1)
#define OFFSET_MASK (((uint64_t)1 << BEE_SHARED_FILE_SHIFT) - 1)
/* Programs choose their files, and must not fill our memory with them. */
#define MAX_FILES 16384

_Static_assert(BEE_SHARED_MAX_DEPTH == BEE_MAX_SCOPE_DEPTH &&
		       (int)BEE_SHARED_TEXT == BEE_VALUE_TEXT &&
		       (int)BEE_SHARED_PAUSE == BEE_PHASE_PAUSE,
	       "these go into the capture as the program numbers them");

static uint64_t take_number(struct bee_cursor *cur)
{
	const uint64_t *number = bee_take_bytes(cur, sizeof(*number));

	return number ? *number : 0;
}

static uint32_t take_below(struct bee_cursor *cur, uint32_t limit)
{
	uint64_t number = take_number(cur);

	if (number >= limit)
		bee_cursor_fail(cur);
	return (uint32_t)number;
}

/* Copies up to @size bytes of the entry at @index, and gives a cursor over the copy. */
static struct bee_cursor copy_entry(const struct bee_program *program, uint64_t index, void *copy,
				    size_t size)
{
	if (index >= BEE_SHARED_NAME_WORDS)
		return bee_cursor(copy, 0);
	size = BEE_MIN(size, (size_t)(BEE_SHARED_NAME_WORDS - index) * sizeof(uint64_t));
	return bee_cursor(memcpy(copy, &program->shared->names[index], size), size);
}

static uint32_t take_name(struct bee_writer *writer, struct bee_program *program, uint64_t word,
			  struct bee_cursor *cur)
{
	uint32_t index = word >> BEE_SHARED_NAME_SHIFT & NAME_MASK, id;
	uint64_t known = bee_map_get(&program->names, index);
	char copy[BEE_SHARED_TEXT_BYTES];
	struct bee_cursor entry;

	if (!index)
		return bee_writer_text(writer, bee_take_text(cur));
	if (known >> 32 == bee_writer_segment(writer))
		return (uint32_t)known;
	entry = copy_entry(program, index, copy, sizeof(copy));
	id = bee_writer_text(writer, bee_take_text(&entry));
	if (entry.failed)
		bee_cursor_fail(cur);
	bee_map_put(&program->names, index, bee_pair(bee_writer_segment(writer), id));
	return id;
}

/* Lists a file under its whole entry, so that programs which map the same file share one id. */
static uint32_t list_claimed_file(struct bee_collector *collector,
				  const struct bee_shared_file *entry, size_t size)
{
	struct bee_writer *writer = collector->writer;
	struct bee_file_info info = { .kind = BEE_FILE_ELF,
				      .size = entry->size,
				      .mtime_ns = entry->mtime_ns };
	uint32_t *serial;

	if (bee_intern_last(&collector->file_keys) >= MAX_FILES)
		return 0;
	serial = bee_vec_slot(&collector->file_serials,
			      bee_intern(&collector->file_keys, entry, size));
	if (!*serial)
		*serial = collector->host->new_file_serial(collector->context);
	info.serial = *serial;
	info.path = bee_writer_text(writer, (const char *)(entry + 1));
	info.build_id = bee_writer_bytes(writer, entry->build_id, entry->build_id_bytes);
	return bee_writer_file(writer, &info);
}

/* 0 if the entry is bad. */
static uint32_t file_id(struct bee_collector *collector, struct bee_program *program,
			uint64_t index)
{
	uint32_t segment = bee_writer_segment(collector->writer), id = 0;
	uint64_t known = bee_map_get(&program->files, index);
	struct {
		struct bee_shared_file file;
		char path[PATH_MAX];
	} copy;
	struct bee_cursor entry;

	if (known >> 32 == segment)
		return (uint32_t)known;
	copy.file = (struct bee_shared_file){ 0 };
	entry = copy_entry(program, index, &copy, sizeof(copy));
	bee_take_bytes(&entry, sizeof(copy.file));
	bee_take_text(&entry);
	if (entry.failed || copy.file.build_id_bytes > sizeof(copy.file.build_id))
		return 0;
	if (collector->host->list_file)
		id = collector->host->list_file(collector->context, program->pid, copy.path);
	if (!id)
		id = list_claimed_file(collector, &copy.file,
				       (size_t)(entry.at - (uint8_t *)&copy));
	bee_map_put(&program->files, index, bee_pair(segment, id));
	return id;
}

static uint32_t take_stack(struct bee_collector *collector, struct bee_program *program,
			   uint32_t reason, struct bee_cursor *cur)
{
	static const enum bee_stop stops[] = {
		[BEE_SHARED_NO_RULE] = BEE_STOP_NO_RULE,
		[BEE_SHARED_ROOT] = BEE_STOP_ROOT,
		[BEE_SHARED_NO_FILE] = BEE_STOP_HEAP_GENERATED,
		[BEE_SHARED_STUCK] = BEE_STOP_STUCK,
		[BEE_SHARED_DEPTH] = BEE_STOP_DEPTH,
		[BEE_SHARED_REFUSED] = BEE_STOP_HEAP_REFUSED,
		[BEE_SHARED_MUSL] = BEE_STOP_HEAP_MUSL,
		[BEE_SHARED_UNCOVERED] = BEE_STOP_UNCOVERED,
	};
	struct bee_writer *writer = collector->writer;
	enum bee_stop stop = stops[reason < BEE_ARRAY_LEN(stops) ? reason : BEE_SHARED_NO_RULE];
	const uint64_t *frames = (const void *)cur->at;
	uint32_t stack = bee_writer_root(writer, stop);

	for (size_t i = bee_cursor_left(cur) / sizeof(*frames); i--;) {
		uint32_t file = file_id(collector, program, frames[i] >> BEE_SHARED_FILE_SHIFT);

		if (file)
			stack = bee_writer_call(writer, stack,
						bee_writer_frame(writer, file,
								 frames[i] & OFFSET_MASK, NULL));
		else
			stack = bee_writer_root(writer, BEE_STOP_NO_FILE);
	}
	return stack;
}

static void write_lost_frees(struct bee_collector *collector, struct bee_program *program)
{
	char name[32];

	snprintf(name, sizeof(name), "process %u", program->pid);
	bee_writer_event(
		collector->writer,
		&(struct bee_event){ .type = BEE_EVENT_LOST,
				     .lost = { .kind = BEE_LOSS_HEAPS,
					       .count = 1,
					       .cause = BEE_HEAP_LOST_FREES,
					       .name = bee_writer_text(collector->writer, name),
					       .program = program->serial } });
	program->has_live_samples = false;
	program->has_told_lost_frees = true;
}

void bee_program_check_frees(struct bee_collector *collector, struct bee_program *program)
{
	uint32_t lost_frees = BEE_LOAD(program->shared->lost_frees);

	if (program->has_live_samples && (lost_frees != program->lost_frees || program->is_corrupt))
		write_lost_frees(collector, program);
	program->lost_frees = lost_frees;
}

/* Any sample from before a lost free may be the one that was freed, so none counts as live. */
static void take_heap_sample(struct bee_collector *collector, struct bee_program *program,
			     struct bee_cursor *cur, struct bee_mark *mark)
{
	uint64_t state;
	bool is_in_doubt;

	mark->id = bee_pair(program->serial, take_below(cur, UINT32_MAX));
	mark->value = take_number(cur);
	mark->weight_bytes = take_number(cur);
	state = take_number(cur);
	bee_program_check_frees(collector, program);
	is_in_doubt = state >> 32 != program->lost_frees;
	if (is_in_doubt && !program->has_told_lost_frees)
		write_lost_frees(collector, program);
	mark->stack = take_stack(collector, program, (uint32_t)state, cur);
	mark->hides_free = is_in_doubt ||
			   BEE_LOAD(program->shared->heap_bypasses[BEE_SHARED_UNSEEN_FREES]);
	program->has_live_samples |= !mark->hides_free;
}

/* Gives the event's type, or 0 for a record that makes none. */
static uint32_t take_mark(struct bee_collector *collector, struct bee_program *program,
			  uint64_t word, struct bee_cursor *cur, struct bee_mark *mark)
{
	struct bee_writer *writer = collector->writer;

	switch (word & ((1 << BEE_SHARED_KIND_BITS) - 1)) {
	case BEE_SHARED_END:
		return BEE_EVENT_SCOPE_END;
	case BEE_SHARED_BEGIN:
		mark->name = take_name(writer, program, word, cur);
		return BEE_EVENT_SCOPE_BEGIN;
	case BEE_SHARED_TAG:
		mark->kind = take_below(cur, BEE_NR_VALUE_KINDS);
		mark->value = take_number(cur);
		mark->name = take_name(writer, program, word, cur);
		if (mark->kind == BEE_VALUE_TEXT)
			mark->text = bee_writer_text(writer, bee_take_text(cur));
		return BEE_EVENT_TAG;
	case BEE_SHARED_INSTANT:
		mark->name = take_name(writer, program, word, cur);
		return BEE_EVENT_INSTANT;
	case BEE_SHARED_COUNTER:
		mark->value = take_number(cur);
		mark->name = take_name(writer, program, word, cur);
		return BEE_EVENT_GAUGE;
	case BEE_SHARED_FLOW:
		mark->kind = take_below(cur, BEE_PHASE_PAUSE);
		mark->id = take_number(cur);
		return BEE_EVENT_FLOW;
	case BEE_SHARED_REQUEST:
		mark->kind = take_below(cur, BEE_NR_PHASES);
		mark->id = take_number(cur);
		if (mark->kind == BEE_PHASE_BEGIN)
			mark->name = take_name(writer, program, word, cur);
		return BEE_EVENT_REQUEST;
	case BEE_SHARED_ALLOC:
		take_heap_sample(collector, program, cur, mark);
		return BEE_EVENT_ALLOC;
	case BEE_SHARED_FREE:
		mark->id = bee_pair(program->serial, take_below(cur, UINT32_MAX));
		return BEE_EVENT_FREE;
	default:
		return 0;
	}
}

static void hold_thread(struct bee_collector *collector, struct bee_stream *stream)
{
	uint32_t pid = stream->program->pid;
	struct bee_marking_thread *thread =
		bee_map_get_ptr(&collector->threads, bee_pair(pid, stream->tid));

	if (!thread) {
		thread = bee_new(struct bee_marking_thread);
		thread->held = collector->host->hold_thread(collector->context, pid, stream->tid,
							    stream->name);
		bee_map_put_ptr(&collector->threads, bee_pair(pid, stream->tid), thread);
	}
	thread->nr_streams++;
	stream->thread = thread;
}

static void write_event(struct bee_collector *collector, struct bee_marking_thread *thread,
			struct bee_event *event)
{
	if (thread->segment != bee_writer_segment(collector->writer)) {
		thread->segment = bee_writer_segment(collector->writer);
		thread->id = collector->host->list_thread(collector->context, thread->held,
							  event->time_ns);
	}
	event->mark.thread = thread->id;
	bee_writer_event(collector->writer, event);
}

void bee_stream_write_mark(struct bee_collector *collector, struct bee_stream *stream)
{
	uint64_t word = stream->word, extra[BEE_SHARED_MAX_EXTRA_WORDS];
	struct bee_cursor cur = bee_cursor(extra, bee_stream_take(stream, extra) * sizeof(*extra));
	struct bee_event event;

	event.time_ns = stream->time_ns;
	event.mark = (struct bee_mark){ 0 };
	event.type = take_mark(collector, stream->program, word, &cur, &event.mark);
	if (!stream->thread)
		hold_thread(collector, stream);
	if (cur.failed || (event.type == BEE_EVENT_SCOPE_END && !stream->nr_open) ||
	    (event.type == BEE_EVENT_SCOPE_BEGIN && stream->thread->depth == BEE_MAX_SCOPE_DEPTH)) {
		stream->program->is_corrupt = true;
		return;
	}
	if (event.type == BEE_EVENT_SCOPE_BEGIN) {
		stream->nr_open++;
		event.mark.depth = stream->thread->depth++;
	} else if (event.type == BEE_EVENT_SCOPE_END) {
		stream->nr_open--;
		event.mark.depth = --stream->thread->depth;
	}
	if (event.type == BEE_EVENT_REQUEST && collector->host->see_request)
		collector->host->see_request(collector->context, stream->thread->held, &event);
	if (event.type)
		write_event(collector, stream->thread, &event);
}

void bee_program_write_bypasses(struct bee_collector *collector, struct bee_program *program)
{
	static const enum bee_heap_loss causes[] = {
		[BEE_SHARED_OWN_ALLOCATOR] = BEE_HEAP_OWN_ALLOCATOR,
		[BEE_SHARED_UNSEEN_FREES] = BEE_HEAP_UNSEEN_FREES,
	};

	for (size_t kind = 0; kind < BEE_SHARED_NR_BYPASSES; kind++) {
		uint32_t index = BEE_ACQUIRE(program->shared->heap_bypasses[kind]);
		char copy[NAME_MAX + 1];
		struct bee_cursor entry;

		if (!index || program->has_told_bypass[kind])
			continue;
		program->has_told_bypass[kind] = true;
		entry = copy_entry(program, index, copy, sizeof(copy));
		bee_writer_event(collector->writer,
				 &(struct bee_event){ .type = BEE_EVENT_LOST,
						      .lost = { .kind = BEE_LOSS_HEAPS,
								.count = 1,
								.cause = causes[kind],
								.name = bee_writer_text(
									collector->writer,
									bee_take_text(&entry)) } });
	}
}

void bee_stream_end_marks(struct bee_collector *collector, struct bee_stream *stream,
			  uint64_t time_ns)
{
	struct bee_marking_thread *thread = stream->thread;

	if (!thread)
		return;
	for (; stream->nr_open && collector->writer; stream->nr_open--)
		write_event(collector, thread,
			    &(struct bee_event){
				    BEE_EVENT_SCOPE_END, .time_ns = time_ns,
				    .mark = { .depth = --thread->depth, .is_cut = true } });
	if (--thread->nr_streams)
		return;
	collector->host->release_thread(collector->context, thread->held);
	bee_map_remove(&collector->threads, bee_pair(stream->program->pid, stream->tid));
	free(thread);
}
