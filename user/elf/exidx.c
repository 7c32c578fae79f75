// SPDX-License-Identifier: GPL-2.0-or-later
/* Searches Arm's exception index, .ARM.exidx, and reads its entries. */
#include "elf/exidx.h"

#define CANNOT_UNWIND 1
#define IS_COMPACT 0x80000000U
#define ROW_BYTES 8

/* Follows a 31-bit offset from its own address. */
static uint64_t follow_offset(uint64_t here, uint32_t word)
{
	return (uint32_t)(here + (uint64_t)((int32_t)(word << 1) >> 1));
}

static bool read_word(struct bee_elf *elf, uint64_t address, uint32_t *out)
{
	struct bee_extent place;

	return bee_elf_extent_from(elf, address, &place) &&
	       bee_elf_read(elf, place.offset, out, sizeof(*out));
}

static void add_bytes(struct bee_exidx_entry *entry, uint32_t word, unsigned int count)
{
	while (count--)
		entry->instructions[entry->size++] = (uint8_t)(word >> 8 * count);
}

/* @word is the one at @address, in the index or in .ARM.extab. */
static bool read_entry(struct bee_elf *elf, uint64_t address, uint32_t word,
		       struct bee_exidx_entry *out)
{
	size_t more_words = 0;

	out->size = 0;
	if (!(word & IS_COMPACT)) { /* a personality routine; GCC's and LLVM's have this after it */
		if (!read_word(elf, address += 4, &word))
			return false;
		more_words = word >> 24;
		add_bytes(out, word, 3);
	} else if (word >> 24 == 0x80) {
		add_bytes(out, word, 3);
	} else {
		more_words = word >> 16 & 0xff;
		add_bytes(out, word, 2);
	}
	for (; more_words; more_words--) {
		if (out->size + 4 > sizeof(out->instructions) ||
		    !read_word(elf, address += 4, &word))
			return false;
		add_bytes(out, word, 4);
	}
	return true;
}

bool bee_exidx_find(struct bee_elf *elf, uint64_t address, struct bee_exidx_entry *out)
{
	struct bee_extent index;
	uint64_t above = 0;
	uint32_t word;

	if (bee_elf_facts(elf)->machine != EM_ARM || !bee_elf_segment(elf, PT_ARM_EXIDX, &index))
		return false;
	for (uint64_t high = index.size / ROW_BYTES; above < high;) {
		uint64_t middle = above + (high - above) / 2;
		uint64_t row = index.address + middle * ROW_BYTES;

		if (!read_word(elf, row, &word))
			return false;
		if ((follow_offset(row, word) & ~(uint64_t)1) <= address)
			above = middle + 1;
		else
			high = middle;
	}

	uint64_t entry = index.address + above * ROW_BYTES - 4;

	if (!above || !read_word(elf, entry, &word) || word == CANNOT_UNWIND)
		return false;
	if (!(word & IS_COMPACT)) {
		entry = follow_offset(entry, word);
		if (!read_word(elf, entry, &word))
			return false;
	}
	return read_entry(elf, entry, word, out);
}
