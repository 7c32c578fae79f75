// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads Go's table of functions (pclntab). */
#include "elf/go_table.h"

#include "base/cursor.h"
#include "elf/pointer.h"
#include "elf/sections.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1
#define ROW_BYTES 8
/* Positions in words: of the text's start in the table's header, and in runtime.moduledata. */
#define HEADER_TEXT_WORD 2
#define MODULE_TEXT_WORD 22
#define MAGIC_BYTES 8

enum { TOP_FRAME = 1 << 0, WRITES_SP = 1 << 1 };

/* As much of @size bytes as the table has from @position on. */
static struct bee_cursor view(const struct bee_go_table *table, uint64_t position, uint8_t *bytes,
			      size_t size)
{
	size = position < table->end ? BEE_MIN(size, table->end - position) : 0;
	return bee_cursor(bytes,
			  size && bee_elf_read(table->elf, position, bytes, size) ? size : 0);
}

/* The magic number, the size of the smallest instruction, and that of a word. */
static bool is_header(const uint8_t *bytes, size_t word)
{
	struct bee_cursor cur = bee_cursor(bytes, MAGIC_BYTES);
	uint64_t magic = bee_take_le(&cur, 6), pc_step = bee_take_le(&cur, 1);

	return (magic == MAGIC_1_18 || magic == MAGIC_1_20) && (pc_step == 1 || pc_step == 4) &&
	       bee_take_le(&cur, 1) == word;
}

/* Before Go 1.26, a C linker merges a PIE's table into .data.rel.ro. Gives the rest of that. */
static bool find_merged_table(struct bee_elf *elf, struct bee_extent *out)
{
	size_t word = bee_elf_facts(elf)->word_bytes;
	uint8_t bytes[32 * BEE_KIB];
	struct bee_extent data;

	if (!bee_elf_section(elf, ".go.buildinfo", &data) ||
	    !bee_elf_section(elf, ".data.rel.ro", &data) || data.size > BEE_ELF_MAX_SCAN_BYTES)
		return false;
	for (uint64_t at = 0; at < data.size; at += sizeof(bytes)) {
		size_t size = BEE_MIN(sizeof(bytes), data.size - at);

		if (!bee_elf_read(elf, data.offset + at, bytes, size))
			return false;
		for (size_t i = 0; i + MAGIC_BYTES <= size; i += MAGIC_BYTES) {
			if (!is_header(bytes + i, word))
				continue;
			*out = (struct bee_extent){ .address = data.address + at + i,
						    .offset = data.offset + at + i,
						    .size = data.size - at - i };
			return true;
		}
	}
	return false;
}

/* Where the table's offsets count from, if its header does not say. C code may lie before that. */
static uint64_t find_text(struct bee_elf *elf, uint64_t table_address)
{
	uint64_t word = bee_elf_facts(elf)->word_bytes;
	struct bee_extent module;

	/* Until Go 1.25 the header has it, in a PIE through a relocation. */
	if (!bee_elf_section(elf, ".go.module", &module))
		return bee_elf_pointer_at(elf,
					  table_address + MAGIC_BYTES + HEADER_TEXT_WORD * word);
	/* A module that does not open with its table has a layout that is not known here. */
	if (bee_elf_pointer_at(elf, module.address) != table_address)
		return 0;
	return bee_elf_pointer_at(elf, module.address + MODULE_TEXT_WORD * word);
}

bool bee_go_table_open(struct bee_elf *elf, struct bee_go_table *out)
{
	size_t word = bee_elf_facts(elf)->word_bytes;
	struct bee_extent section;
	uint8_t bytes[72];

	if (!bee_elf_section(elf, ".gopclntab", &section) &&
	    !bee_elf_section(elf, ".data.rel.ro.gopclntab", &section) &&
	    !find_merged_table(elf, &section))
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
	if (!out->text_address)
		out->text_address = find_text(elf, section.address);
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
