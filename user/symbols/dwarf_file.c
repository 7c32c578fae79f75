// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/dwarf_file.h"

#include <dwarf.h>
#include <errno.h>
#include <sys/stat.h>

#include "elf/sections.h"

/*
 * libdw reads and inflates every section that it knows. These are of no use here, save the last,
 * which it would follow to whatever it names.
 */
static void hide_unused_sections(Elf *handle)
{
	static const char *const unused[] = { "debug_loc",   "debug_mac",   "debug_pub",
					      "debug_frame", "debug_types", "gnu_debugaltlink" };
	GElf_Shdr header;
	size_t names;

	if (elf_getshdrstrndx(handle, &names) != 0)
		return;
	for (Elf_Scn *scn = NULL; (scn = elf_nextscn(handle, scn)) && gelf_getshdr(scn, &header);) {
		const char *name = elf_strptr(handle, names, header.sh_name) ?: "";

		for (size_t i = 0; i < BEE_ARRAY_LEN(unused); i++) {
			if (!strstr(name, unused[i]))
				continue;
			header.sh_type = SHT_NOBITS;
			gelf_update_shdr(scn, &header);
		}
	}
}

static Dwarf *begin(struct bee_elf *elf, Elf **sections)
{
	errno = 0;
	*sections = bee_elf_begin(elf);
	hide_unused_sections(*sections);

	Dwarf *handle = *sections ? dwarf_begin_elf(*sections, DWARF_C_READ, NULL) : NULL;

	if (errno == ENOMEM)
		bee_out_of_memory();
	/* All that is needed has now been read. */
	if (bee_elf_is_unchanged(elf) && handle) {
		dwarf_new_oom_handler(handle, bee_out_of_memory);
		return handle;
	}
	dwarf_end(handle);
	bee_elf_complain(elf, "has debug information that libdw cannot read");
	return NULL;
}

bool bee_dwarf_file_open(struct bee_elf *elf, const struct bee_debug_search *search,
			 struct bee_dwarf_file *out)
{
	struct bee_extent link;

	*out = (struct bee_dwarf_file){ elf };
	if (bee_elf_section(elf, ".gnu_debugaltlink", &link)) {
		out->shared_elf = bee_shared_debug_file_open(elf, search);
		if (!out->shared_elf)
			return bee_elf_complain(elf, "needs a shared debug file that is missing");
		out->shared = begin(out->shared_elf, &out->shared_sections);
		if (!out->shared)
			return false;
	}
	out->handle = begin(elf, &out->sections);
	if (out->handle && out->shared)
		dwarf_setalt(out->handle, out->shared);
	return out->handle;
}

void bee_dwarf_file_close(struct bee_dwarf_file *file)
{
	dwarf_end(file->handle);
	dwarf_end(file->shared);
	elf_end(file->sections);
	elf_end(file->shared_sections);
	bee_elf_close(file->shared_elf);
}

static bool is_special_file(const char *base, const char *directory, const char *name)
{
	char *path = *name == '/'      ? bee_strdup(name) :
		     *directory == '/' ? bee_format("%s/%s", directory, name) :
					 bee_format("%s/%s/%s", base, directory, name);
	struct stat st;
	bool is_special = stat(path, &st) == 0 && !S_ISREG(st.st_mode);

	free(path);
	return is_special;
}

/* libdw opens a .dwo file by itself, beside the program or where it was compiled. */
static bool is_safe_to_seek(const struct bee_dwarf_file *file, Dwarf_Die *unit, const char *name)
{
	Dwarf_Attribute attribute;
	const char *directory = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
	char *base = bee_elf_real_directory(file->elf);
	bool is_safe = !is_special_file(base, "", name) &&
		       !is_special_file(base, directory ?: "", name);

	free(base);
	return is_safe;
}

Dwarf_Die bee_dwarf_unit_contents(struct bee_dwarf_file *file, Dwarf_Die *unit)
{
	Dwarf_Attribute attribute;
	const char *name =
		dwarf_formstring(dwarf_attr(unit, DW_AT_dwo_name, &attribute) ?:
					 dwarf_attr(unit, DW_AT_GNU_dwo_name, &attribute));
	Dwarf_Die contents = { 0 };

	if (name && is_safe_to_seek(file, unit, name))
		dwarf_cu_info(unit->cu, NULL, NULL, NULL, &contents, NULL, NULL, NULL);
	return contents.addr ? contents : *unit;
}
