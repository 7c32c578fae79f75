// SPDX-License-Identifier: GPL-2.0-or-later
/* Goes through a jitdump file's records, and passes over the code that they carry. */
#include "symbols/jitdump.h"

#include <errno.h>

#include "base/cursor.h"
#include "base/search.h"
#include "base/vec.h"

#define BLOCK_BYTES (64 * BEE_KIB)
#define MAX_NAME_BYTES 4096 /* a longer one is cut */
#define MAX_MOVES 65536 /* later ones get no name */

#define FILE_HEADER_BYTES 40
#define RECORD_HEADER_BYTES 16 /* its kind, its size and a time */
#define SKIPPED_FIELDS_BYTES 16 /* a pid, a tid, and an address that repeats the next */
#define MAX_WANTED_BYTES (RECORD_HEADER_BYTES + SKIPPED_FIELDS_BYTES + 24 + MAX_NAME_BYTES)

enum record_kind { CODE_LOAD, CODE_MOVE };

struct move {
	uint64_t index, start, size;
};

struct reader {
	bee_handle dump;
	uint64_t file_bytes;
	bee_jit_range_fn *on_range;
	void *context;
	enum bee_jitdump_end end;
	BEE_VEC(struct move) moves;
	bool names_moves; /* a move has only the index of its load, so that takes a second pass */
	uint64_t block_offset;
	size_t block_bytes;
	uint8_t block[BLOCK_BYTES];
};

/* As much from @offset on as any record needs, or less at the file's end. */
static struct bee_cursor view(struct reader *reader, uint64_t offset)
{
	size_t wanted = (size_t)BEE_MIN(reader->file_bytes - offset, MAX_WANTED_BYTES);
	struct stat st;

	if (offset < reader->block_offset ||
	    offset + wanted > reader->block_offset + reader->block_bytes) {
		int64_t got = bee_held_read(reader->dump, reader->block, BLOCK_BYTES, offset, &st);

		if (got < 0)
			reader->end = errno == ETIMEDOUT ? BEE_JITDUMP_UNANSWERED :
							   BEE_JITDUMP_DAMAGED;
		reader->block_offset = offset;
		reader->block_bytes = (size_t)BEE_MAX(got, 0);
	}
	return bee_cursor(reader->block + (offset - reader->block_offset),
			  BEE_MIN(wanted, reader->block_bytes));
}

static void name_moves(struct reader *reader, uint64_t index, const char *name)
{
	struct move *moves = reader->moves.at;
	size_t i = bee_count_leading(at, reader->moves.len, moves[at].index < index);

	/* An index is used once. A file that repeats one must not cost a pass for each time. */
	for (; i < reader->moves.len && moves[i].index == index && moves[i].size; i++) {
		reader->on_range(reader->context, moves[i].start, moves[i].size, name);
		moves[i].size = 0;
	}
}

static bool take_load(struct reader *reader, struct bee_cursor *cur)
{
	uint64_t start = bee_take_le(cur, 8), size = bee_take_le(cur, 8);
	uint64_t index = bee_take_le(cur, 8);
	size_t length = strnlen((const char *)cur->at, bee_cursor_left(cur));
	char name[MAX_NAME_BYTES + 1];

	if (cur->failed || (length == bee_cursor_left(cur) && length < MAX_NAME_BYTES))
		return false;
	memcpy(name, cur->at, length);
	name[length] = 0;
	if (reader->names_moves)
		name_moves(reader, index, name);
	else
		reader->on_range(reader->context, start, size, name);
	return true;
}

static bool take_move(struct reader *reader, struct bee_cursor *cur)
{
	struct move move;

	bee_take_bytes(cur, 8); /* where it was */
	move.start = bee_take_le(cur, 8);
	move.size = bee_take_le(cur, 8);
	move.index = bee_take_le(cur, 8);
	if (cur->failed || reader->names_moves || !move.size)
		return !cur->failed;
	if (reader->moves.len < MAX_MOVES)
		bee_vec_push(&reader->moves, move);
	else
		reader->on_range(reader->context, move.start, move.size, "");
	return true;
}

static bool take_record(struct reader *reader, uint64_t kind, struct bee_cursor cur)
{
	if (kind != CODE_LOAD && kind != CODE_MOVE)
		return true;
	bee_take_bytes(&cur, RECORD_HEADER_BYTES + SKIPPED_FIELDS_BYTES);
	return kind == CODE_LOAD ? take_load(reader, &cur) : take_move(reader, &cur);
}

static void read_records(struct reader *reader, uint64_t offset)
{
	while (reader->end == BEE_JITDUMP_READ && offset < reader->file_bytes) {
		struct bee_cursor record = view(reader, offset), header = record;
		uint64_t kind = bee_take_le(&header, 4), size = bee_take_le(&header, 4);

		/* Some runtimes make room in the file before they fill it. */
		if (header.failed || size > reader->file_bytes - offset || (!kind && !size))
			return;
		record.end = record.at + BEE_MIN(size, bee_cursor_left(&record));
		if (size < RECORD_HEADER_BYTES || !take_record(reader, kind, record))
			reader->end = BEE_JITDUMP_DAMAGED;
		offset += size;
	}
}

static int compare_moves(const void *left, const void *right)
{
	const struct move *a = left, *b = right;

	return BEE_COMPARE(a->index, b->index);
}

static void read_moves(struct reader *reader, uint64_t offset)
{
	bee_vec_sort(&reader->moves, compare_moves);
	reader->names_moves = true;
	read_records(reader, offset);
	bee_vec_for_each(move, &reader->moves)
		if (move->size)
			reader->on_range(reader->context, move->start, move->size, "");
}

enum bee_jitdump_end bee_jitdump_read(bee_handle dump, uint64_t file_bytes,
				      bee_jit_range_fn *on_range, void *context)
{
	struct reader *reader = bee_new(struct reader);

	reader->dump = dump;
	reader->file_bytes = file_bytes;
	reader->on_range = on_range;
	reader->context = context;

	struct bee_cursor header = view(reader, 0);

	bee_take_bytes(&header, BEE_JITDUMP_MAGIC_BYTES + 4); /* and a version */

	uint64_t header_bytes = bee_take_le(&header, 4);

	if (reader->end == BEE_JITDUMP_READ && header_bytes < FILE_HEADER_BYTES)
		reader->end = BEE_JITDUMP_DAMAGED;
	read_records(reader, header_bytes);
	if (reader->moves.len)
		read_moves(reader, header_bytes);

	enum bee_jitdump_end end = reader->end;

	bee_vec_free(&reader->moves);
	free(reader);
	return end;
}
