// SPDX-License-Identifier: GPL-2.0-or-later
/* Compares anonymous code with the file that was mapped there before. */
#include "process/moved_text.h"

#include <unistd.h>

#include "base/clock.h"
#include "process/procfs.h"

/* Of longer code, this many pieces are compared, evenly spread from its start to its end. */
#define PIECE_BYTES (64 * BEE_KIB)
#define MAX_PIECES 64
#define MAX_TRIES 10
#define MAX_COVERED 64

struct text {
	uint32_t pid, tid;
	uint64_t start, end, file_offset;
};

struct bee_covered {
	struct text text;
	uint32_t process_serial;
	struct bee_file *file; /* a reference */
	unsigned int tries_left;
};

/* Narrows @text to what it has of @segment. False if that is nothing. */
static bool clip(struct text *text, const struct bee_extent *segment)
{
	uint64_t from = BEE_MAX(text->file_offset, segment->offset);
	uint64_t to = BEE_MIN(text->file_offset + (text->end - text->start),
			      segment->offset + segment->size);

	text->start += from - text->file_offset;
	text->end = text->start + (to - from);
	text->file_offset = from;
	return from < to;
}

static bool is_copy(struct bee_elf *elf, const struct text *text)
{
	uint64_t size = text->end - text->start;
	size_t piece = (size_t)BEE_MIN(size, PIECE_BYTES);
	uint64_t count = BEE_MIN((size + PIECE_BYTES - 1) / PIECE_BYTES, MAX_PIECES);
	uint8_t *in_memory = bee_alloc(2, piece), *in_file = in_memory + piece;
	bool is_same = true;

	for (uint64_t i = 0; is_same && i < count; i++) {
		uint64_t at = i ? (size - piece) * i / (count - 1) : 0;

		is_same = bee_proc_read_memory(text->pid, text->tid, text->start + at, in_memory,
					       piece) &&
			  bee_elf_read(elf, text->file_offset + at, in_file, piece) &&
			  memcmp(in_memory, in_file, piece) == 0;
	}
	free(in_memory);
	return is_same;
}

static void add_if_copy(struct bee_sideband_sink *sink, struct bee_file *file, struct bee_elf *elf,
			const struct text *text, uint64_t time_ns)
{
	if (is_copy(elf, text))
		bee_sink_add(
			sink,
			(struct bee_sideband_event){
				.type = BEE_SIDEBAND_MAP,
				.time_ns = time_ns,
				.pid = text->pid,
				.tid = text->tid,
				.map = { .start = text->start,
					 .end = text->end,
					 .file_offset = file->key.member.offset + text->file_offset,
					 .file = bee_files_hold(sink->opener.files, file) } });
}

/* The file's own belongs to the other thread. NULL if it is no ELF file that can be read. */
static struct bee_elf *open_again(const struct bee_file *file)
{
	struct bee_elf *elf = NULL;

	if (file->key.kind == BEE_FILE_ELF && file->handle)
		bee_elf_open_held(file->handle, file->key.member, file->path,
				  &(struct bee_error){ 0 }, &elf);
	return elf;
}

/* @bias is what the file's addresses are moved by, if this guess is right. */
static void try_bias(struct bee_sideband_sink *sink, const struct bee_mapping *anonymous,
		     struct bee_file *file, struct bee_elf *elf, uint64_t bias, uint64_t time_ns)
{
	struct bee_extent segment;

	for (size_t next = 0; bee_elf_next_segment(elf, PF_X, &next, &segment);) {
		uint64_t start = bias + segment.address;
		struct text text = { .pid = anonymous->pid,
				     .tid = anonymous->tid,
				     .start = BEE_MAX(start, anonymous->start),
				     .end = BEE_MIN(start + segment.size, anonymous->end) };

		text.file_offset = segment.offset + (text.start - start);
		if (text.start < text.end)
			add_if_copy(sink, file, elf, &text, time_ns);
	}
}

void bee_find_moved_text(struct bee_sideband_sink *sink, const struct bee_mapping *anonymous,
			 struct bee_mapping neighbour, uint64_t time_ns)
{
	neighbour.realtime_ns = bee_clock_ns(CLOCK_REALTIME);

	struct bee_file *file = bee_open_mapping(&sink->opener, &neighbour);
	uint64_t offset = neighbour.file_offset - file->key.member.offset;
	struct bee_elf *elf = open_again(file);
	struct bee_extent segment;

	/* Segments may share a page of the file, so the neighbour could be any of those. */
	for (size_t next = 0; elf && bee_elf_next_segment(elf, 0, &next, &segment);)
		if (offset + (uint64_t)getpagesize() > segment.offset &&
		    offset < segment.offset + segment.size)
			try_bias(sink, anonymous, file, elf,
				 neighbour.start - (segment.address - segment.offset + offset),
				 time_ns);
	bee_elf_close(elf);
	bee_files_release(sink->opener.files, file);
}

static void compare_latest(struct bee_sideband_sink *sink, const struct bee_latest_text *latest,
			   const struct bee_sideband_event *event)
{
	struct bee_file *file = bee_files_find(sink->opener.files, &latest->key);
	uint64_t start = BEE_MAX(latest->start, event->map.start);
	struct bee_extent segment;

	if (!file)
		return;

	struct bee_elf *elf = open_again(file);

	for (size_t next = 0; elf && bee_elf_next_segment(elf, PF_X, &next, &segment);) {
		struct text text = { .pid = event->pid,
				     .tid = event->tid,
				     .start = start,
				     .end = BEE_MIN(latest->end, event->map.end),
				     .file_offset = latest->file_offset + (start - latest->start) };

		if (clip(&text, &segment))
			add_if_copy(sink, file, elf, &text, event->time_ns);
	}
	bee_elf_close(elf);
	bee_files_release(sink->opener.files, file);
}

void bee_watch_for_moved_text(struct bee_sideband_sink *sink, struct bee_sideband_event event)
{
	const struct bee_file_key *key = &event.map.file->key;

	if (key->kind == BEE_FILE_ELF)
		sink->latest_texts[sink->nr_texts++ % BEE_NR_LATEST_TEXTS] =
			(struct bee_latest_text){
				.key = *key,
				.pid = event.pid,
				.tries_left = MAX_TRIES,
				.start = event.map.start,
				.end = event.map.end,
				.file_offset = event.map.file_offset - key->member.offset,
			};
	for (size_t i = 0; key->kind == BEE_FILE_JIT && i < BEE_NR_LATEST_TEXTS; i++) {
		struct bee_latest_text *latest = &sink->latest_texts[i];

		if (latest->pid != event.pid || !latest->tries_left ||
		    latest->start >= event.map.end || latest->end <= event.map.start)
			continue;
		latest->tries_left--;
		compare_latest(sink, latest, &event);
	}
}

bool bee_covered_text_add(struct bee_covered_text *covered, struct bee_tasks *tasks,
			  const struct bee_sideband_event *event)
{
	if (event->type != BEE_SIDEBAND_MAP || event->map.file->key.kind != BEE_FILE_JIT)
		return false;

	const struct bee_process *process = bee_map_get_ptr(&tasks->processes, event->pid);
	size_t before = covered->len;

	for (size_t i = process ? bee_space_first_after(&process->space, event->map.start) : 0;
	     process && i < process->space.code.len && covered->len < MAX_COVERED; i++) {
		const struct bee_code *code = &process->space.code.at[i];
		struct bee_file *file = code->owner;
		uint64_t start = BEE_MAX(code->start, event->map.start);

		if (code->start >= event->map.end)
			break;
		if (file->key.kind == BEE_FILE_ELF && file->handle)
			bee_vec_push(covered, { .text = { .pid = event->pid,
							  .tid = event->tid,
							  .start = start,
							  .end = BEE_MIN(code->end, event->map.end),
							  .file_offset = code->file_offset +
									 (start - code->start) },
						.process_serial = process->serial,
						.file = bee_files_hold(tasks->files, file),
						.tries_left = MAX_TRIES });
	}
	return covered->len > before;
}

/* False if it is worth another try. */
static bool restore(struct bee_covered *covered, struct bee_tasks *tasks)
{
	struct bee_process *process = bee_map_get_ptr(&tasks->processes, covered->text.pid);
	struct bee_file *file = covered->file;
	struct bee_extent segment;
	bool is_settled = true;

	if (!process || process->serial != covered->process_serial || !process->space.code.len)
		return true;
	if (!file->is_loaded)
		bee_files_load(tasks->files, file);
	/* The thread that moved it need not last. */
	if (bee_proc_is_gone(covered->text.tid))
		covered->text.tid = covered->text.pid;
	for (size_t next = 0;
	     file->elf && bee_elf_next_segment(file->elf, PF_X, &next, &segment);) {
		struct text text = covered->text;

		if (!clip(&text, &segment))
			continue;
		if (is_copy(file->elf, &text))
			bee_space_map(&process->space, tasks->files, text.start, text.end,
				      text.file_offset, bee_files_hold(tasks->files, file));
		else
			is_settled = false;
	}
	return is_settled || !--covered->tries_left;
}

void bee_covered_text_restore(struct bee_covered_text *covered, struct bee_tasks *tasks)
{
	size_t kept = 0;

	bee_vec_for_each(one, covered) {
		if (restore(one, tasks))
			bee_files_release(tasks->files, one->file);
		else
			covered->at[kept++] = *one;
	}
	covered->len = kept;
}

void bee_covered_text_free(struct bee_covered_text *covered, struct bee_files *files)
{
	bee_vec_for_each(one, covered)
		bee_files_release(files, one->file);
	bee_vec_free(covered);
}
