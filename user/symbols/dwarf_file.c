// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/dwarf_file.h"

#include <dwarf.h>
#include <errno.h>
#include <sys/stat.h>

#include "elf/sections.h"

/* These sections are of no use here, save the last, which libdw would follow to whatever it names. */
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
static bool load_sections(Elf *handle)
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
		} else if ((!strncmp(name, ".debug_", 7) || !strncmp(name, ".zdebug_", 8)) &&
			   !load_section(scn, &header, name)) {
			return false;
		}
	}
	return true;
}

static Dwarf *begin(struct bee_elf *elf, Elf **sections)
{
	*sections = bee_elf_begin(elf);

	Dwarf *handle = load_sections(*sections) ? dwarf_begin_elf(*sections, DWARF_C_READ, NULL) :
						   NULL;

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
