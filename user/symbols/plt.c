// SPDX-License-Identifier: GPL-2.0-or-later
/* Decodes PLT stubs, to name them after the functions that they call. */
#include "symbols/plt.h"

#include "base/cursor.h"
#include "elf/machines.h"
#include "elf/sections.h"

#define MAX_STUB_BYTES 24
#define RELOCATIONS_PER_READ 1024

static const char *const stub_sections[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };
/* The sections that are usually short come first, since they are searched in order. */
static const char *const relocation_sections[] = { ".rela.plt", ".rel.plt",  ".rela.iplt",
						   ".rel.iplt", ".rela.dyn", ".rel.dyn" };

struct bee_plt {
	struct bee_elf *elf;
	const struct bee_elf_facts *facts;
	GElf_Shdr stubs[BEE_ARRAY_LEN(stub_sections)];
	GElf_Shdr relocations[BEE_ARRAY_LEN(relocation_sections)];
	GElf_Shdr symbols, strings, got;
	char name[4096];
	/* The last search. */
	uint64_t slot;
	bool has_target;
	struct bee_plt_target target;
};

static GElf_Shdr header_of(struct bee_elf *elf, const char *name)
{
	const GElf_Shdr *header = bee_elf_section_header(elf, name);

	return header ? *header : (GElf_Shdr){ 0 };
}

struct bee_plt *bee_plt_create(struct bee_elf *elf)
{
	struct bee_plt *plt = bee_new(struct bee_plt);

	plt->elf = elf;
	plt->facts = bee_elf_facts(elf);
	for (size_t i = 0; i < BEE_ARRAY_LEN(stub_sections); i++)
		plt->stubs[i] = header_of(elf, stub_sections[i]);
	for (size_t i = 0; i < BEE_ARRAY_LEN(relocation_sections); i++)
		plt->relocations[i] = header_of(elf, relocation_sections[i]);
	plt->symbols = header_of(elf, ".dynsym");
	plt->strings = header_of(elf, ".dynstr");
	plt->got = header_of(elf, ".got.plt");
	if (!plt->got.sh_size)
		plt->got = header_of(elf, ".got");
	return plt;
}

void bee_plt_destroy(struct bee_plt *plt)
{
	free(plt);
}

/* A number of @size bytes, or 0 if it is not all inside the section. */
static uint64_t number_in(struct bee_plt *plt, const GElf_Shdr *section, uint64_t position,
			  size_t size)
{
	uint64_t value = 0;

	if (position >= section->sh_size || size > section->sh_size - position ||
	    !bee_elf_read(plt->elf, section->sh_offset + position, &value, size))
		return 0;
	return value;
}

/* These give the slot that the stub around @position jumps through, or 0. */
static uint64_t x86_slot(struct bee_plt *plt, const GElf_Shdr *section, uint64_t position)
{
	/* Short stubs are a jump and a two-byte nop. */
	bool is_short = number_in(plt, section, 6, 2) == 0x9066;
	uint64_t at = position - position % (is_short ? 8 : 16);

	if ((number_in(plt, section, at, 4) & 0xfeffffff) == 0xfa1e0ff3) /* endbr */
		at += 4;
	at += number_in(plt, section, at, 1) == 0xf2; /* bnd */

	uint64_t jump = number_in(plt, section, at, 2);
	int32_t operand = (int32_t)number_in(plt, section, at + 2, 4);

	if (plt->facts->machine == EM_X86_64)
		return jump == 0x25ff ? section->sh_addr + at + 6 + (uint64_t)operand : 0;
	return jump == 0x25ff ? (uint32_t)operand :
	       jump == 0xa3ff ? plt->got.sh_addr + (uint64_t)operand :
				0;
}

/* adrp x16, page; ldr x17, [x16, offset]; and so on, perhaps after a bti. */
static uint64_t arm64_slot(struct bee_plt *plt, const GElf_Shdr *section, uint64_t position)
{
	uint64_t at = position - position % 4;

	at += number_in(plt, section, at, 4) == 0xd503245f ? 4 : 0;
	for (uint64_t back = 0; back < MAX_STUB_BYTES; back += 4) {
		uint64_t adrp = number_in(plt, section, at - back, 4);
		int64_t pages = (int32_t)((adrp >> 5 & 0x7ffff) << 13 | (adrp >> 29 & 3) << 11) >>
				11;

		if ((adrp & 0x9f00001f) == 0x90000010)
			return ((section->sh_addr + at - back) & ~(uint64_t)0xfff) +
			       (uint64_t)pages * 4096 +
			       (number_in(plt, section, at - back + 4, 4) >> 10 & 0xfff) * 8;
	}
	return 0;
}

/* add ip, pc, high; add ip, ip, middle; ldr pc, [ip, low]!, perhaps after Thumb's bx pc. */
static uint64_t arm_slot(struct bee_plt *plt, const GElf_Shdr *section, uint64_t position)
{
	uint64_t at = position - position % 4;

	at += number_in(plt, section, at, 2) == 0x4778 ? 4 : 0;
	for (uint64_t back = 0; back < 12; back += 4) {
		uint64_t high = number_in(plt, section, at - back, 4);

		if (high >> 8 == 0xe28fc6)
			return section->sh_addr + at - back + 8 + ((high & 0xff) << 20) +
			       ((number_in(plt, section, at - back + 4, 4) & 0xff) << 12) +
			       (number_in(plt, section, at - back + 8, 4) & 0xfff);
	}
	return 0;
}

/* auipc t3, high; ld t3, low(t3); jalr t1, t3; nop. */
static uint64_t riscv_slot(struct bee_plt *plt, const GElf_Shdr *section, uint64_t position)
{
	uint64_t at = position - position % 16;
	uint64_t auipc = number_in(plt, section, at, 4), load = number_in(plt, section, at + 4, 4);

	if ((auipc & 0xfff) != 0xe17 || (load & 0xfffff) != 0xe3e03)
		return 0;
	return section->sh_addr + at + (uint64_t)(int32_t)(auipc & ~0xfffU) +
	       (uint64_t)((int32_t)load >> 20);
}

/* lui t7, high; lw t9, low(t7); and so on. Only programs at fixed addresses have these. */
static uint64_t mips_slot(struct bee_plt *plt, const GElf_Shdr *section, uint64_t position)
{
	uint64_t at = position - position % 16;
	uint64_t lui = number_in(plt, section, at, 4), load = number_in(plt, section, at + 4, 4);

	if (lui >> 16 != 0x3c0f || load >> 16 != 0x8df9)
		return 0;
	return (uint32_t)((lui << 16) + (uint64_t)(int16_t)load);
}

static bool set_target(struct bee_plt *plt, uint64_t symbol, uint64_t addend)
{
	size_t word = plt->facts->word_bytes;
	uint64_t name = number_in(plt, &plt->symbols,
				  symbol * (word == 4 ? sizeof(Elf32_Sym) : sizeof(Elf64_Sym)), 4);

	if (!symbol) {
		/* A relocation with no addend finds it in the slot. */
		addend = addend ?: number_in(plt, &plt->got, plt->slot - plt->got.sh_addr, word);
		plt->target = (struct bee_plt_target){ NULL, addend };
		return addend;
	}
	if (!name || name >= plt->strings.sh_size)
		return false;

	size_t size = BEE_MIN(sizeof(plt->name), plt->strings.sh_size - name);

	plt->target = (struct bee_plt_target){ plt->name };
	return bee_elf_read(plt->elf, plt->strings.sh_offset + name, plt->name, size) &&
	       memchr(plt->name, 0, size);
}

static bool find_relocation(struct bee_plt *plt, const GElf_Shdr *section)
{
	size_t word = plt->facts->word_bytes,
	       addend_bytes = section->sh_type == SHT_RELA ? word : 0;
	size_t step = RELOCATIONS_PER_READ * (2 * word + addend_bytes);
	uint8_t bytes[RELOCATIONS_PER_READ * sizeof(Elf64_Rela)];

	if (section->sh_size > BEE_ELF_MAX_SCAN_BYTES)
		return bee_elf_complain(plt->elf, "has relocations of over 1 GiB");
	for (uint64_t at = 0; at < section->sh_size; at += step) {
		struct bee_cursor cur = bee_cursor(bytes, BEE_MIN(step, section->sh_size - at));

		if (!bee_elf_read(plt->elf, section->sh_offset + at, bytes, bee_cursor_left(&cur)))
			return false;
		while (bee_cursor_left(&cur)) {
			if (bee_take_le(&cur, word) != plt->slot) {
				bee_take_bytes(&cur, word + addend_bytes);
				continue;
			}

			uint64_t info = bee_take_le(&cur, word);

			return set_target(plt, info >> (word == 4 ? 8 : 32),
					  bee_take_le(&cur, addend_bytes));
		}
	}
	return false;
}

static uint64_t find_slot(struct bee_plt *plt, uint64_t address)
{
	for (const GElf_Shdr *section = plt->stubs;
	     section < plt->stubs + BEE_ARRAY_LEN(plt->stubs); section++) {
		uint64_t position = address - section->sh_addr;

		if (position >= section->sh_size)
			continue;
		switch (plt->facts->machine) {
		case EM_AARCH64:
			return arm64_slot(plt, section, position);
		case EM_ARM:
			return arm_slot(plt, section, position);
		case EM_RISCV:
			return riscv_slot(plt, section, position);
		case EM_MIPS:
			return mips_slot(plt, section, position);
		default:
			return x86_slot(plt, section, position);
		}
	}
	return 0;
}

bool bee_plt_find(struct bee_plt *plt, uint64_t address, struct bee_plt_target *out)
{
	uint64_t slot = find_slot(plt, address);

	if (slot != plt->slot) {
		plt->slot = slot;
		plt->has_target = false;
		for (size_t i = 0; slot && !plt->has_target && i < BEE_ARRAY_LEN(plt->relocations);
		     i++)
			plt->has_target = find_relocation(plt, &plt->relocations[i]);
	}
	*out = plt->target;
	return plt->has_target;
}
