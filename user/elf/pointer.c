// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads a pointer from a file's data, or from the relocation that fills it. */
#include "elf/pointer.h"

#include "base/cursor.h"
#include "elf/sections.h"

#define RELOCATIONS_PER_READ 1024

/* Only this kind of relocation has its addend outside the data. */
static uint64_t find_addend(struct bee_elf *elf, uint64_t address)
{
	size_t word = bee_elf_facts(elf)->word_bytes, step = word * 3 * RELOCATIONS_PER_READ;
	uint8_t bytes[RELOCATIONS_PER_READ * sizeof(Elf64_Rela)];
	struct bee_extent section;

	/* Go's own linker uses the second name. */
	if ((!bee_elf_section(elf, ".rela.dyn", &section) &&
	     !bee_elf_section(elf, ".rela", &section)) ||
	    section.size > BEE_ELF_MAX_SCAN_BYTES)
		return 0;
	for (uint64_t at = 0; at < section.size; at += step) {
		struct bee_cursor cur = bee_cursor(bytes, BEE_MIN(step, section.size - at));

		if (!bee_elf_read(elf, section.offset + at, bytes, bee_cursor_left(&cur)))
			return 0;
		while (bee_cursor_left(&cur)) {
			uint64_t place = bee_take_le(&cur, word);
			uint64_t symbol = bee_take_le(&cur, word) >> (word == 4 ? 8 : 32);
			uint64_t addend = bee_take_le(&cur, word);

			if (place == address)
				return symbol ? 0 : addend;
		}
	}
	return 0;
}

uint64_t bee_elf_pointer_at(struct bee_elf *elf, uint64_t address)
{
	size_t word = bee_elf_facts(elf)->word_bytes;
	struct bee_extent place;
	uint8_t bytes[sizeof(uint64_t)];
	struct bee_cursor cur = bee_cursor(bytes, word);

	if (!bee_elf_extent_from(elf, address, &place) || place.size < word ||
	    !bee_elf_read(elf, place.offset, bytes, word))
		return 0;
	return bee_take_le(&cur, word) ?: find_addend(elf, address);
}
