// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds an ELF file's sections by name, and inflates compressed ones. */
#include "elf/sections.h"

#include <elfutils/libdwelf.h>
#include <stdio.h>

#include "base/budget.h"

#define MAX_NAMES_BYTES BEE_MIB

/* libelf would read all of the names, and inflate them too. */
static bool find_names(Elf *handle, size_t *index)
{
	GElf_Shdr header;

	return handle && elf_getshdrstrndx(handle, index) == 0 &&
	       gelf_getshdr(elf_getscn(handle, *index), &header) &&
	       header.sh_size <= MAX_NAMES_BYTES && !(header.sh_flags & SHF_COMPRESSED);
}

Elf_Scn *bee_elf_find_section(Elf *handle, const char *name, GElf_Shdr *header)
{
	size_t names;

	if (!find_names(handle, &names))
		return NULL;
	for (Elf_Scn *scn = NULL; (scn = elf_nextscn(handle, scn));) {
		if (!gelf_getshdr(scn, header) || header->sh_type == SHT_NOBITS)
			continue;

		const char *found = elf_strptr(handle, names, header->sh_name);

		if (found && strcmp(found, name) == 0)
			return scn;
	}
	return NULL;
}

static void list_sections(struct bee_elf *elf, struct bee_sections *out)
{
	Elf *handle = bee_elf_begin(elf);
	size_t names, count = 0;
	bool has_names = find_names(handle, &names);

	elf_getshdrnum(handle, &count);
	(void)bee_vec_slot(out, BEE_MAX(count, 1U) - 1);
	for (size_t i = 1; i < count; i++) {
		struct bee_section *section = &out->at[i];
		bool is_read = gelf_getshdr(elf_getscn(handle, i), &section->header);
		const char *name = is_read && has_names ?
					   elf_strptr(handle, names, section->header.sh_name) :
					   NULL;
		size_t size = name ? strnlen(name, sizeof(section->name)) : 0;

		if (size && size < sizeof(section->name))
			memcpy(section->name, name, size);
	}
	elf_end(handle);
}

const struct bee_sections *bee_elf_sections(struct bee_elf *elf)
{
	struct bee_sections *sections = bee_elf_kept_sections(elf);

	if (!sections->len)
		list_sections(elf, sections);
	if (!bee_elf_is_unchanged(elf))
		bee_vec_free(sections);
	return sections;
}

const GElf_Shdr *bee_elf_section_header(struct bee_elf *elf, const char *name)
{
	const struct bee_sections *sections = bee_elf_sections(elf);

	bee_vec_for_each(section, sections)
		if (section->header.sh_type != SHT_NOBITS && strcmp(section->name, name) == 0)
			return &section->header;
	return NULL;
}

bool bee_elf_section(struct bee_elf *elf, const char *name, struct bee_extent *out)
{
	const GElf_Shdr *header = bee_elf_section_header(elf, name);

	if (!header || header->sh_flags & SHF_COMPRESSED)
		return false;
	*out = (struct bee_extent){ header->sh_addr, header->sh_offset, header->sh_size };
	return true;
}

/* Older tools mark a compressed section by its name alone. */
Elf_Scn *bee_elf_find_debug_section(Elf *handle, const char *kind, GElf_Shdr *header)
{
	char name[64];

	snprintf(name, sizeof(name), ".debug_%s", kind);

	Elf_Scn *scn = bee_elf_find_section(handle, name, header);

	snprintf(name, sizeof(name), ".zdebug_%s", kind);
	return scn ?: bee_elf_find_section(handle, name, header);
}

bool bee_elf_has_debug_section(struct bee_elf *elf, const char *kind)
{
	char name[64];

	snprintf(name, sizeof(name), ".debug_%s", kind);
	if (bee_elf_section_header(elf, name))
		return true;
	snprintf(name, sizeof(name), ".zdebug_%s", kind);
	return bee_elf_section_header(elf, name);
}

static bool fits(struct bee_elf *elf, uint64_t bytes, size_t limit)
{
	/* The section is held twice: in libelf's copy, and in ours. */
	return bytes <= limit &&
	       (bee_budget_allows(2 * bytes) ||
		bee_elf_complain(elf, "has a compressed section that does not fit in memory"));
}

static bool inflate_within(struct bee_elf *elf, Elf_Scn *scn, const GElf_Shdr *header, size_t limit)
{
	GElf_Chdr compression;

	if (!fits(elf, header->sh_size, limit))
		return false;
	if (header->sh_flags & SHF_COMPRESSED)
		return gelf_getchdr(scn, &compression) && fits(elf, compression.ch_size, limit) &&
		       elf_compress(scn, 0, 0) > 0;
	return fits(elf, (size_t)dwelf_scn_gnu_compressed_size(scn), limit) &&
	       elf_compress_gnu(scn, 0, 0) > 0;
}

bool bee_elf_inflate_section(struct bee_elf *elf, const char *kind, size_t limit,
			     struct bee_buf *out)
{
	Elf *handle = bee_elf_begin(elf);
	GElf_Shdr header;
	Elf_Scn *scn = bee_elf_find_debug_section(handle, kind, &header);
	bool is_loaded = scn && header.sh_size <= limit &&
			 bee_elf_load(elf, header.sh_offset, header.sh_size);
	Elf_Data *data = is_loaded && inflate_within(elf, scn, &header, limit) ?
				 elf_getdata(scn, NULL) :
				 NULL;

	if (data && bee_elf_is_unchanged(elf))
		bee_buf_add(out, data->d_buf, data->d_size);
	elf_end(handle);
	return out->len;
}
