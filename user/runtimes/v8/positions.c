// SPDX-License-Identifier: GPL-2.0-or-later
/* Decodes the tables that lead from machine code and bytecode back to the source. */
#include "base/cursor.h"
#include "base/search.h"
#include "runtimes/v8/v8.h"

#define ENTRY_OFFSET (-1) /* the place in the bytecode of a function that has yet to start */
#define NR_SCALES 3
#define NR_PREFIXES 4 /* Wide and ExtraWide, and the same for the debugger */
#define MAX_BYTECODES 256

struct bee_v8_position bee_v8_unpack_position(uint64_t packed)
{
	bool is_external = packed & 1;

	return (struct bee_v8_position){
		.place = is_external ? -1 : (int32_t)(packed >> 1 & 0x3fffffff) - 1,
		.inlining = (int32_t)(packed >> 31 & 0xffff) - 1,
	};
}

static uint64_t take_zigzag(struct bee_cursor *cur)
{
	uint64_t value = bee_take_varint(cur);

	return value >> 1 ^ -(value & 1);
}

static bool read_table(struct bee_v8 *v8, uint64_t table, struct bee_buf *out)
{
	return bee_v8_is(v8, table, BEE_V8_BYTES_TYPE) &&
	       bee_v8_read_bytes(v8, table, BEE_V8_ARRAY_DATA, out);
}

bool bee_v8_read_positions(struct bee_v8 *v8, uint64_t table, struct bee_buf *out)
{
	struct bee_buf bytes = { 0 };
	bool is_read = read_table(v8, table, &bytes);
	struct bee_cursor cur = bee_cursor(bytes.at, bytes.len);

	for (uint64_t offset = (uint64_t)ENTRY_OFFSET, packed = 0; bee_cursor_left(&cur);) {
		/* The lowest bit tells a statement from an expression. */
		offset += bee_take_varint(&cur) >> 1;
		packed += take_zigzag(&cur);

		struct bee_v8_position position = bee_v8_unpack_position(packed);

		position.offset = (int32_t)offset;
		bee_buf_add(out, &position, sizeof(position));
	}
	bee_vec_free(&bytes);
	return is_read && !cur.failed;
}

/* Of the bytecode at @at, with its prefix; 0 if there is none. */
static size_t size_of_bytecode(const struct bee_buf *sizes, const struct bee_buf *bytecode,
			       size_t at)
{
	size_t count = sizes->len / NR_SCALES;
	bool has_prefix = at < bytecode->len && bytecode->at[at] < NR_PREFIXES;
	size_t scale = has_prefix ? 1 + bytecode->at[at] % 2U : 0;

	at += has_prefix;
	if (at >= bytecode->len || bytecode->at[at] >= count)
		return 0;
	return has_prefix + (size_t)sizes->at[scale * count + bytecode->at[at]];
}

/* The table has the length of the machine code for the prologue, and then for each bytecode. */
static bool pair_up(struct bee_cursor lengths, const struct bee_buf *sizes,
		    const struct bee_buf *bytecode, struct bee_buf *out)
{
	struct bee_v8_position position = { .place = ENTRY_OFFSET, .inlining = -1 };

	for (size_t at = 0, size; bee_cursor_left(&lengths); at += size) {
		bee_buf_add(out, &position, sizeof(position));
		position.offset = (int32_t)((uint64_t)position.offset + bee_take_varint(&lengths));
		position.place = (int32_t)at;
		if (!(size = size_of_bytecode(sizes, bytecode, at)))
			break;
	}
	return !bee_cursor_left(&lengths) && !lengths.failed;
}

bool bee_v8_read_baseline_positions(struct bee_v8 *v8, uint64_t table, uint64_t bytecode,
				    struct bee_buf *out)
{
	struct bee_buf lengths = { 0 }, sizes = { 0 }, bytes = { 0 };
	bool is_read =
		v8->bytecode_sizes.size <= (uint64_t)NR_SCALES * MAX_BYTECODES &&
		bee_peek_bytes(v8->target, v8->bytecode_sizes.address,
			       (size_t)v8->bytecode_sizes.size, &sizes) &&
		read_table(v8, table, &lengths) && bee_v8_is(v8, bytecode, BEE_V8_BYTECODE_TYPE) &&
		bee_v8_read_bytes(v8, bytecode, v8->constants[BEE_V8_BYTECODE_HEADER], &bytes) &&
		pair_up(bee_cursor(lengths.at, lengths.len), &sizes, &bytes, out);

	bee_vec_free(&lengths);
	bee_vec_free(&sizes);
	bee_vec_free(&bytes);
	return is_read;
}

struct bee_v8_position bee_v8_position_at(const struct bee_routine *routine, size_t skipped,
					  int64_t offset)
{
	const struct bee_v8_position *all = (const void *)((const char *)routine->data + skipped);
	size_t low = bee_count_leading(i, (routine->data_size - skipped) / sizeof(*all),
				       all[i].offset <= offset);

	return low ? all[low - 1] : BEE_V8_NOWHERE;
}
