// SPDX-License-Identifier: GPL-2.0-or-later
/* Decodes the three forms that CPython's tables of lines have had. */
#include "base/cursor.h"
#include "base/search.h"
#include "runtimes/python.h"

#define UNIT_BYTES 2 /* of bytecode, from 3.11 */

/* The kinds of entries from 3.11 on. Those below the first keep the line. */
enum { SAME_LINE = 10, NO_COLUMNS = 13, LONG_FORM, NO_LOCATION };

struct ranges {
	struct bee_buf *out;
	struct bee_python_range last;
};

static void add_range(struct ranges *ranges, uint32_t bytes, uint32_t line)
{
	if (!bytes)
		return;
	if (ranges->last.end && ranges->last.line == line)
		ranges->out->len -= sizeof(ranges->last);
	ranges->last = (struct bee_python_range){ .end = ranges->last.end + bytes, .line = line };
	bee_buf_add(ranges->out, &ranges->last, sizeof(ranges->last));
}

/* Pairs of a step in the bytecode and a step in lines, which may go back from 3.6 on. */
static void decode_lnotab(struct ranges *ranges, struct bee_cursor cur, uint32_t line,
			  bool is_signed)
{
	for (; bee_cursor_left(&cur) >= 2; cur.at += 2) {
		add_range(ranges, cur.at[0], line);
		line += is_signed ? (uint32_t)(int8_t)cur.at[1] : cur.at[1];
	}
	add_range(ranges, UINT32_MAX - ranges->last.end, line);
}

/* 3.10 has pairs too, but the line changes before the bytecode that it is for. */
static void decode_linetable(struct ranges *ranges, struct bee_cursor cur, uint32_t line)
{
	for (; bee_cursor_left(&cur) >= 2; cur.at += 2) {
		bool has_line = (int8_t)cur.at[1] != INT8_MIN;

		line += has_line ? (uint32_t)(int8_t)cur.at[1] : 0;
		add_range(ranges, cur.at[0], has_line ? line : 0);
	}
}

/* Six bits a byte, the lowest first; and the lowest bit of the whole is the sign. */
static uint32_t take_step(struct bee_cursor *cur)
{
	uint32_t value = 0, byte = 0x40;

	for (unsigned int shift = 0; byte & 0x40 && shift < 32; shift += 6) {
		byte = (uint32_t)bee_take_le(cur, 1);
		value |= (byte & 0x3f) << shift;
	}
	return value & 1 ? -(value >> 1) : value >> 1;
}

/* Only an entry's first byte has its top bit set, so its columns need not be read. */
static void decode_locations(struct ranges *ranges, struct bee_cursor cur, uint32_t line)
{
	while (bee_cursor_left(&cur)) {
		uint32_t first = (uint32_t)bee_take_le(&cur, 1), kind = first >> 3 & 0xf;

		if (!(first & 0x80))
			continue;
		if (kind == NO_COLUMNS || kind == LONG_FORM)
			line += take_step(&cur);
		else if (kind >= SAME_LINE && kind != NO_LOCATION)
			line += kind - SAME_LINE;
		add_range(ranges, ((first & 7) + 1) * UNIT_BYTES, kind == NO_LOCATION ? 0 : line);
	}
}

void bee_python_decode_lines(unsigned int version, const struct bee_buf *table, uint32_t first_line,
			     struct bee_buf *out)
{
	struct bee_cursor cur = bee_cursor(table->len ? table->at : (const void *)"", table->len);
	struct ranges ranges = { .out = out };

	if (version >= BEE_PY(3, 11))
		decode_locations(&ranges, cur, first_line);
	else if (version == BEE_PY(3, 10))
		decode_linetable(&ranges, cur, first_line);
	else
		decode_lnotab(&ranges, cur, first_line, version >= BEE_PY(3, 6));
}

bool bee_python_line_at(const struct bee_routine *routine, uint64_t offset, uint32_t *out)
{
	const struct bee_python_range *ranges = routine->data;
	size_t count = routine->data_size / sizeof(*ranges);
	size_t low = bee_count_leading(i, count, ranges[i].end <= offset);

	*out = low < count ? ranges[low].line : 0;
	return low < count;
}
