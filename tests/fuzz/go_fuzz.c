// SPDX-License-Identifier: GPL-2.0-or-later
/* The input is a byte for the architecture, a stack, and a .gopclntab, around which a file is made. */
#include <elf.h>

#include "fuzz.h"

#define NAMES "\0.gopclntab\0.text"

#define ADD_HEADERS(file, bits, machine, table_bytes)                                              \
	do {                                                                                       \
		struct headers {                                                                   \
			Elf##bits##_Ehdr file_header;                                              \
			Elf##bits##_Phdr code;                                                     \
			Elf##bits##_Shdr sections[4];                                              \
			char names[24];                                                            \
		} headers = { { { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS##bits, ELFDATA2LSB, \
				  EV_CURRENT },                                                    \
				ET_EXEC,                                                           \
				machine,                                                           \
				EV_CURRENT,                                                        \
				.e_phoff = offsetof(struct headers, code),                         \
				.e_phnum = 1,                                                      \
				.e_shoff = offsetof(struct headers, sections),                     \
				.e_shnum = 4,                                                      \
				.e_shstrndx = 1 },                                                 \
			      { PT_LOAD, .p_vaddr = 0x400000, .p_filesz = 0x100 },                 \
			      { [1] = { 0, SHT_STRTAB,                                             \
					.sh_offset = offsetof(struct headers, names),              \
					.sh_size = sizeof(NAMES) },                                \
				[2] = { 1, SHT_PROGBITS, .sh_offset = sizeof(headers),             \
					.sh_size = table_bytes },                                  \
				[3] = { 12, SHT_PROGBITS, .sh_addr = 0x400000 } },                 \
			      NAMES };                                                             \
		bee_buf_add(file, &headers, sizeof(headers));                                      \
	} while (0)

void fuzz_one(struct bee_cursor input)
{
	static const uint16_t machines[] = { EM_X86_64, EM_AARCH64, EM_386, EM_ARM };
	uint16_t machine = machines[bee_take_le(&input, 1) % BEE_ARRAY_LEN(machines)];
	const void *words = bee_take_bytes(&input, 2 * FUZZ_STACK_WORDS);
	uint32_t size = (uint32_t)bee_cursor_left(&input);
	struct bee_buf file = { 0 };

	if (!words)
		return;
	if (machine == EM_386 || machine == EM_ARM)
		ADD_HEADERS(&file, 32, machine, size);
	else
		ADD_HEADERS(&file, 64, machine, size);
	bee_buf_add(&file, input.at, size);
	fuzz_stacks(bee_cursor(words, 2 * FUZZ_STACK_WORDS), bee_cursor(file.at, file.len));
	free(file.at);
}
