// SPDX-License-Identifier: GPL-2.0-or-later
#include "elf/go_table.h"

#include "base/cursor.h"
#include "elf/sections.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1
#define ROW_BYTES 8

enum { TOP_FRAME = 1 << 0, WRITES_SP = 1 << 1 };

/* As much of @size bytes as the table has from @position on. */
static struct bee_cursor view(const struct bee_go_table *table, uint64_t position, uint8_t *bytes,
			      size_t size)
{
	size = position < table->end ? BEE_MIN(size, table->end - position) : 0;
	return bee_cursor(bytes,
			  size && bee_elf_read(table->elf, position, bytes, size) ? size : 0);
}

bool bee_go_table_open(struct bee_elf *elf, struct bee_go_table *out)
{
	size_t word = bee_elf_facts(elf)->word_bytes;
	struct bee_extent section, text;
	uint8_t bytes[72];

	if (!bee_elf_section(elf, ".gopclntab", &section) &&
	    !bee_elf_section(elf, ".data.rel.ro.gopclntab", &section))
		return false;
	*out = (struct bee_go_table){ elf, .end = section.offset + section.size };

	struct bee_cursor cur = view(out, section.offset, bytes, sizeof(bytes));
	uint64_t magic = bee_take_le(&cur, 6);

	out->flags_position = magic == MAGIC_1_18 ? 37 : 41;
	out->pc_step = (uint8_t)bee_take_le(&cur, 1);
	bee_take_bytes(&cur, 1);
	out->nr_functions = bee_take_le(&cur, word);
	bee_take_bytes(&cur, word);
	out->text_address = bee_take_le(&cur, word);
	out->names = section.offset + bee_take_le(&cur, word);
	bee_take_bytes(&cur, 2 * word);
	out->pc_values = section.offset + bee_take_le(&cur, word);
	out->functions = section.offset + bee_take_le(&cur, word);
	/* Left to a relocation, it is the start of .text, unless C code was linked in before it. */
	if (!out->text_address && !bee_elf_section(elf, ".eh_frame", &text) &&
	    bee_elf_section(elf, ".text", &text))
		out->text_address = text.address;
	return !cur.failed && (magic == MAGIC_1_18 || magic == MAGIC_1_20) && out->text_address &&
	       out->nr_functions < section.size / ROW_BYTES;
}

bool bee_go_find(const struct bee_go_table *table, uint64_t address, struct bee_go_function *out)
{
	uint64_t above = 0, position = 0;
	uint8_t bytes[44];

	/* One more row marks the end of the last function. */
	for (uint64_t high = table->nr_functions + 1; above < high;) {
		uint64_t middle = above + (high - above) / 2;
		struct bee_cursor row =
			view(table, table->functions + middle * ROW_BYTES, bytes, ROW_BYTES);
		uint64_t start = table->text_address + bee_take_le(&row, 4);

		if (row.failed)
			return false;
		if (start > address) {
			high = middle;
			continue;
		}
		above = middle + 1;
		out->start = start;
		position = bee_take_le(&row, 4);
	}
	if (!above || above > table->nr_functions)
		return false;

	struct bee_cursor cur = view(table, table->functions + position, bytes, sizeof(bytes));
	uint64_t start = table->text_address + bee_take_le(&cur, 4);

	out->name = (uint32_t)bee_take_le(&cur, 4);
	bee_take_bytes(&cur, 8);
	out->sp_values = (uint32_t)bee_take_le(&cur, 4);
	bee_take_bytes(&cur, table->flags_position - 20U);

	uint64_t flags = bee_take_le(&cur, 1);

	out->is_outermost = flags & TOP_FRAME;
	out->switches_stacks = flags & WRITES_SP;
	return !cur.failed && start == out->start;
}

bool bee_go_name(const struct bee_go_table *table, const struct bee_go_function *function,
		 struct bee_buf *out)
{
	uint8_t bytes[2048];
	struct bee_cursor cur = view(table, table->names + function->name, bytes, sizeof(bytes));

	out->len = 0;
	bee_buf_add_text(out, bee_take_text(&cur));
	return out->len;
}

bool bee_go_frame_bytes(const struct bee_go_table *table, const struct bee_go_function *function,
			uint64_t address, int32_t *out)
{
	uint8_t bytes[2048];
	struct bee_cursor cur =
		view(table, table->pc_values + function->sp_values, bytes, sizeof(bytes));
	uint32_t value = UINT32_MAX;

	/* Pairs of a change to the value, with its sign in the lowest bit, and how long it lasts. */
	for (uint64_t end = function->start; end <= address;) {
		uint32_t change = (uint32_t)bee_take_varint(&cur);

		if (!change)
			return false;
		value += change >> 1 ^ -(change & 1);
		end += bee_take_varint(&cur) * table->pc_step;
	}
	*out = (int32_t)value;
	return function->sp_values && value < INT32_MAX / 2;
}
