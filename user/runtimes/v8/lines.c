// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds the line of a place in a script. V8 seldom keeps a table, so the source itself is read. */
#include "base/search.h"
#include "runtimes/v8/v8.h"

#define BLOCK_CHARS 32768
#define MAX_BLOCKS 2048
#define MAX_TRIES 4

/* The data of a routine with no name, for each block of a script that has been read. */
struct block {
	uint32_t first_line;
	uint16_t ends[];
};

static size_t count_ends(const struct bee_routine *block)
{
	return (block->data_size - sizeof(struct block)) / sizeof(uint16_t);
}

static uint32_t line_in(const struct bee_routine *routine, uint32_t place)
{
	const struct block *block = routine->data;
	size_t low = bee_count_leading(i, count_ends(routine), block->ends[i] < place);

	return block->first_line + (uint32_t)low;
}

static bool ends_line(const uint16_t *at)
{
	return *at == '\n' || (*at == '\r' && at[1] != '\n') || *at == 0x2028 || *at == 0x2029;
}

/* Gives how many characters block @number has, or 0. One more is read, if there is one. */
static size_t read_block(struct bee_v8 *v8, uint64_t source, uint32_t number, uint16_t *chars)
{
	int64_t left = (int64_t)bee_v8_string_length(v8, source) - (int64_t)number * BLOCK_CHARS;

	if (left <= 0 || !bee_v8_read_chars(v8, source, number * BLOCK_CHARS,
					    (uint32_t)BEE_MIN(left, BLOCK_CHARS + 1), chars))
		return 0;
	if (left <= BLOCK_CHARS)
		chars[left] = 0;
	return (size_t)BEE_MIN(left, BLOCK_CHARS);
}

/* Adds the ends of a block's lines. A young source may be moved meanwhile, twice at most. */
static bool read_ends(struct bee_v8 *v8, const struct bee_v8_id *id, uint32_t number,
		      struct bee_buf *out)
{
	uint16_t *chars = bee_alloc(BLOCK_CHARS + 1, sizeof(*chars));
	uint64_t script;
	size_t count = 0;

	for (size_t tries = 0; tries < MAX_TRIES && (script = bee_v8_script_of(v8, id)); tries++) {
		uint64_t source = bee_v8_field(v8, script, BEE_V8_SCRIPT_SOURCE);

		count = read_block(v8, source, number, chars);
		/* A page in the cache may be older than the pointer that leads to it. */
		if (bee_v8_is_unmoved(v8, script, BEE_V8_SCRIPT_SOURCE) &&
		    bee_v8_field(v8, script, BEE_V8_SCRIPT_SOURCE) == source &&
		    (count || (tries && bee_v8_is_old(v8, source))))
			break;
		count = 0;
		bee_peek_forget(v8->target);
	}
	for (size_t i = 0; i < count; i++)
		if (ends_line(&chars[i]))
			bee_buf_add(out, &(uint16_t){ (uint16_t)i }, sizeof(uint16_t));
	free(chars);
	return count;
}

/* Gives the block from the cache; or if it @may_read, from the process. */
static const struct bee_routine *get_block(struct bee_v8 *v8,
					   const struct bee_v8_function *function, uint32_t number,
					   bool may_read, uint32_t first_line)
{
	const uint64_t key[] = { BEE_V8_KEY_LINES, function->script, function->id.script_id,
				 number };
	const struct bee_routine *block =
		bee_routine_find(v8->target, &v8->runtime, key, BEE_ARRAY_LEN(key));
	struct bee_buf data = { 0 };

	if (block || !may_read)
		return block;
	bee_buf_add(&data, &first_line, sizeof(first_line));
	if (read_ends(v8, &function->id, number, &data))
		block = bee_routine_add(v8->target, &v8->runtime, key, BEE_ARRAY_LEN(key),
					&(struct bee_routine){ .function = "",
							       .data = data.at,
							       .data_size = data.len });
	bee_vec_free(&data);
	return block;
}

static const struct bee_routine *read_up_to(struct bee_v8 *v8,
					    const struct bee_v8_function *function, uint32_t last)
{
	uint64_t script = bee_v8_script_of(v8, &function->id);
	uint32_t line =
		1 + (uint32_t)bee_v8_smi(bee_v8_field(v8, script, BEE_V8_SCRIPT_LINE_OFFSET));
	const struct bee_routine *block = NULL;

	for (uint32_t number = 0; number <= last; number++) {
		if (!(block = get_block(v8, function, number, script, line)))
			return NULL;
		line = line_in(block, BLOCK_CHARS);
	}
	return block;
}

uint32_t bee_v8_line(struct bee_v8 *v8, const struct bee_v8_function *function, int32_t place)
{
	uint32_t number = (uint32_t)place / BLOCK_CHARS;

	if (place < 0)
		return function->first_line;
	if (!function->script || number >= MAX_BLOCKS)
		return 0;

	const struct bee_routine *block = get_block(v8, function, number, false, 0) ?:
						  read_up_to(v8, function, number);
	uint32_t line = block ? line_in(block, (uint32_t)place % BLOCK_CHARS) : 0;

	/* A script can be told to start at a line below 1. */
	return line <= INT32_MAX ? line : 0;
}
