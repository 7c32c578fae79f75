// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds the .dwo file or .dwp package that holds a skeleton unit's DWARF. */
#include "symbols/split.h"

#include <dwarf.h>

#include "base/vec.h"
#include "found.h"
#include "symbols/dwp.h"

/* DW_AT_dwo_name and DW_AT_GNU_dwo_name, which an old dwarf.h lacks. */
#define DWO_NAME 0x76
#define GNU_DWO_NAME 0x2130

struct bee_splits {
	const struct bee_dwarf_file *file;
	const struct bee_dwarf_source *source;
	struct bee_elf *package_file; /* the first that had a unit, or NULL */
	struct bee_dwp *package;
	BEE_VEC(struct bee_split_unit *) units;
};

/* The unit that is sought. */
struct wanted {
	struct bee_splits *splits;
	uint64_t id;
	uint8_t offset_bytes;
	struct bee_split_unit *out;
};

struct bee_splits *bee_splits_create(const struct bee_dwarf_file *file,
				     const struct bee_dwarf_source *source)
{
	struct bee_splits *splits = bee_new(struct bee_splits);

	*splits = (struct bee_splits){ .file = file, .source = source };
	return splits;
}

static void clear_unit(struct bee_split_unit *unit)
{
	dwarf_end(unit->handle);
	elf_end(unit->sections);
	bee_elf_close(unit->image);
	*unit = (struct bee_split_unit){ .handle = NULL };
}

void bee_splits_destroy(struct bee_splits *splits)
{
	if (!splits)
		return;
	bee_vec_for_each(unit, &splits->units) {
		clear_unit(*unit);
		free(*unit);
	}
	bee_dwp_destroy(splits->package);
	bee_elf_close(splits->package_file);
	bee_vec_free(&splits->units);
	free(splits);
}

const char *bee_dwo_name(Dwarf_Die *unit)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr(unit, DWO_NAME, &attribute) ?:
					dwarf_attr(unit, GNU_DWO_NAME, &attribute));
}

#if BEE_HAS_DWARF_5

static bool load_unit(void *context, struct bee_elf *elf)
{
	const struct wanted *wanted = context;
	struct bee_split_unit *unit = wanted->out;
	uint64_t id;

	unit->handle = bee_dwarf_begin(elf, &unit->sections);
	for (Dwarf_CU *cu = NULL;
	     dwarf_get_units(unit->handle, cu, &cu, NULL, NULL, NULL, NULL) == 0;)
		if (dwarf_cu_info(cu, NULL, NULL, &unit->die, NULL, &id, NULL, NULL) == 0 &&
		    id == wanted->id && unit->die.addr)
			return true;
	clear_unit(unit);
	return false;
}

static bool load_from_package(struct wanted *wanted, struct bee_dwp *package)
{
	wanted->out->image = bee_dwp_extract(package, wanted->id, wanted->offset_bytes);
	return wanted->out->image && load_unit(wanted, wanted->out->image);
}

static bool try_package(void *context, struct bee_elf *elf)
{
	struct wanted *wanted = context;
	struct bee_dwp *package = bee_dwp_create(elf);

	if (package && load_from_package(wanted, package))
		wanted->splits->package = package;
	else
		bee_dwp_destroy(package);
	return wanted->splits->package;
}

static struct bee_elf *open_package(struct wanted *wanted, struct bee_elf *owner)
{
	char *name = bee_format("%s.dwp", basename(bee_elf_facts(owner)->path));
	const struct bee_split_file file = { .name = name,
					     .accepts = try_package,
					     .context = wanted };
	struct bee_elf *found = bee_split_file_open(owner, wanted->splits->source->search, &file);

	free(name);
	return found;
}

static bool find_in_package(struct wanted *wanted)
{
	struct bee_splits *splits = wanted->splits;
	const struct bee_dwarf_source *source = splits->source;

	if (splits->package)
		return load_from_package(wanted, splits->package);
	splits->package_file = open_package(wanted, source->program);
	if (!splits->package_file && source->elf != source->program)
		splits->package_file = open_package(wanted, source->elf);
	return splits->package_file;
}

static bool find_in_dwo(struct wanted *wanted, Dwarf_Die *skeleton)
{
	const struct bee_dwarf_source *source = wanted->splits->source;
	Dwarf_Attribute attribute;
	const struct bee_split_file file = {
		.name = bee_dwo_name(skeleton),
		.compile_dir = dwarf_formstring(dwarf_attr(skeleton, DW_AT_comp_dir, &attribute)),
		.accepts = load_unit,
		.context = wanted,
	};

	/* Close the .dwo file: all of it has been read, and a program may have thousands. */
	bee_elf_close(bee_split_file_open(source->program, source->search, &file));
	return wanted->out->handle;
}

struct bee_split_unit *bee_split_unit_open(struct bee_splits *splits, Dwarf_Die *skeleton)
{
	struct wanted wanted = { .splits = splits, .out = bee_new(struct bee_split_unit) };

	/* Asked for the split unit too, libdw would open whatever the skeleton names. */
	if (dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, NULL, &wanted.id, NULL,
			  &wanted.offset_bytes) != 0 ||
	    (!find_in_package(&wanted) && !find_in_dwo(&wanted, skeleton))) {
		free(wanted.out);
		return NULL;
	}
	wanted.out->tables =
		bee_split_tables_find(skeleton, splits->file->own.sections, wanted.out->sections);
	bee_vec_push(&splits->units, wanted.out);
	return wanted.out;
}

#endif
