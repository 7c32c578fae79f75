// SPDX-License-Identifier: GPL-2.0-or-later
/* Loads the DWARF sections that naming needs, and hands them to libdw. */
#include "symbols/dwarf_file.h"

#include <errno.h>

#include "base/text.h"
#include "elf/inflated.h"
#include "elf/sections.h"

/*
 * Sections to hide from libdw. Naming needs only the last, a link that libdw would follow to any
 * file.
 */
static bool is_unused(const char *name)
{
	static const char *const unused[] = { "debug_loc",     "debug_mac",	  "debug_pub",
					      "debug_frame",   "debug_types",	  "debug_names",
					      "debug_gnu_pub", "gnu_debugaltlink" };

	for (size_t i = 0; i < BEE_ARRAY_LEN(unused); i++)
		if (strstr(name, unused[i]))
			return true;
	return false;
}

static bool is_used(const char *name)
{
	return (bee_starts_with(name, ".debug_") || bee_starts_with(name, ".zdebug_")) &&
	       !is_unused(name);
}

static bool load_section(Elf_Scn *scn, const GElf_Shdr *header, const char *name)
{
	int inflated = 0;

	errno = 0;
	if (header->sh_flags & SHF_COMPRESSED)
		inflated = elf_compress(scn, 0, 0);
	else if (name[1] == 'z')
		inflated = elf_compress_gnu(scn, 0, 0);

	bool is_loaded = inflated >= 0 && elf_getdata(scn, NULL);

	if (errno == ENOMEM)
		bee_out_of_memory();
	return is_loaded;
}

/* libdw would load every section that it knows, and pass in silence over one that fails. */
static bool load_sections(Elf *handle, struct bee_elf_mapping *mapping)
{
	GElf_Shdr header;
	size_t names;

	if (elf_getshdrstrndx(handle, &names) != 0)
		return false;
	for (Elf_Scn *scn = NULL; (scn = elf_nextscn(handle, scn)) && gelf_getshdr(scn, &header);) {
		const char *name = elf_strptr(handle, names, header.sh_name) ?: "";

		if (is_unused(name)) {
			header.sh_type = SHT_NOBITS;
			gelf_update_shdr(scn, &header);
		} else if (is_used(name) && !load_section(scn, &header, name)) {
			return false;
		}
		bee_elf_mapping_trim(mapping);
	}
	return true;
}

static Dwarf *begin(struct bee_elf *elf, Elf *sections, struct bee_elf_mapping *mapping)
{
	Dwarf *handle = load_sections(sections, mapping) ?
				dwarf_begin_elf(sections, DWARF_C_READ, NULL) :
				NULL;

	if (errno == ENOMEM)
		bee_out_of_memory();
	if (bee_elf_is_unchanged(elf) && handle) {
		dwarf_new_oom_handler(handle, bee_out_of_memory);
		return handle;
	}
	dwarf_end(handle);
	bee_elf_complain(elf, "has debug information that libdw cannot read");
	return NULL;
}

Dwarf *bee_dwarf_begin(struct bee_elf *elf, Elf **sections)
{
	*sections = bee_elf_begin(elf);
	return begin(elf, *sections, &(struct bee_elf_mapping){ .pages = NULL });
}

static bool open_part(struct bee_elf *elf, struct bee_dwarf_part *out)
{
	out->elf = elf;
	out->inflated = bee_elf_inflate_to_disk(elf, is_used);
	out->sections = bee_elf_begin_mapped(out->inflated ?: elf, &out->mapping);
	out->handle = begin(out->inflated ?: elf, out->sections, &out->mapping);
	return out->handle;
}

bool bee_dwarf_file_open(struct bee_elf *elf, const struct bee_debug_search *search,
			 struct bee_dwarf_file *out)
{
	struct bee_extent link;

	*out = (struct bee_dwarf_file){ 0 };
	if (bee_elf_section(elf, ".gnu_debugaltlink", &link)) {
		struct bee_elf *shared = bee_shared_debug_file_open(elf, search);

		if (!shared)
			return bee_elf_complain(elf, "needs a shared debug file that is missing");
		if (!open_part(shared, &out->shared))
			return false;
	}
	if (open_part(elf, &out->own) && out->shared.handle)
		dwarf_setalt(out->own.handle, out->shared.handle);
	return out->own.handle;
}

static void close_part(struct bee_dwarf_part *part)
{
	dwarf_end(part->handle);
	elf_end(part->sections);
	bee_elf_mapping_end(&part->mapping);
	bee_elf_close(part->inflated);
}

void bee_dwarf_file_close(struct bee_dwarf_file *file)
{
	close_part(&file->own);
	close_part(&file->shared);
	bee_elf_close(file->shared.elf);
}

void bee_dwarf_file_trim(struct bee_dwarf_file *file)
{
	bee_elf_mapping_trim(&file->own.mapping);
	bee_elf_mapping_trim(&file->shared.mapping);
}

static bool is_unchanged(struct bee_dwarf_part *part)
{
	return !part->mapping.pages || part->inflated || bee_elf_is_unchanged(part->elf);
}

bool bee_dwarf_file_is_unchanged(struct bee_dwarf_file *file)
{
	return is_unchanged(&file->own) && is_unchanged(&file->shared);
}
