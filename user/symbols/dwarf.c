// SPDX-License-Identifier: GPL-2.0-or-later
/* Indexes a file's DWARF by address, to find inlined functions and source lines. */
#include "symbols/dwarf.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "base/intern.h"
#include "base/map.h"
#include "base/search.h"
#include "found.h"
#include "symbols/split.h"

#define MAX_NESTING 512
#define NONE UINT32_MAX

/* Ranges nest, or are disjoint. */
struct range {
	uint64_t start, end;
	uint32_t owner; /* an index; an outer scope's is lower */
	uint32_t enclosing; /* a range, or NONE */
};

struct ranges {
	struct range *at;
	size_t len, cap;
};

/* A function, or an inlined call. */
struct scope {
	void *die;
	uint32_t caller; /* a scope, or NONE */
};

struct unit {
	Dwarf_Die die;
	bool is_indexed, lacks_split_unit;
	const struct bee_split_unit *split; /* if it is a skeleton, and that was found */
	Dwarf_CU *contents; /* its own, or for split DWARF those in the other file */
	BEE_VEC(struct scope) scopes;
	struct ranges ranges;
};

struct bee_dwarf {
	const struct bee_dwarf_source *source;
	struct bee_dwarf_file file;
	struct bee_splits *splits;
	bool has_warned;
	bool has_newer_units; /* than libdw can read */
	BEE_VEC(struct unit) units;
	struct ranges ranges;
	struct bee_intern paths;
	BEE_VEC(struct bee_source_function) functions;
};

static void add_range(struct ranges *ranges, uint64_t start, uint64_t end, size_t owner)
{
	/* Code that the linker dropped is left at address 0 or 1. */
	if (start > 1 && start < end)
		bee_vec_push(ranges, { start, end, (uint32_t)owner, NONE });
}

static bool add_ranges(struct ranges *ranges, Dwarf_Die *die, size_t owner)
{
	size_t before = ranges->len;
	Dwarf_Addr base, start, end;

	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
		add_range(ranges, start, end, owner);
	return ranges->len > before;
}

static int compare_ranges(const void *left, const void *right)
{
	const struct range *a = left, *b = right;

	return BEE_COMPARE(a->start, b->start)	   ?:
		       BEE_COMPARE(b->end, a->end) ?:
						     BEE_COMPARE(a->owner, b->owner);
}

/* The innermost of range @index and those around it that holds @address; or NONE. */
static uint32_t holder_from(const struct ranges *ranges, uint32_t index, uint64_t address)
{
	while (index != NONE && ranges->at[index].end <= address)
		index = ranges->at[index].enclosing;
	return index;
}

static void link_ranges(struct ranges *ranges)
{
	bee_vec_sort(ranges, compare_ranges);
	for (uint32_t i = 1; i < ranges->len; i++)
		ranges->at[i].enclosing = holder_from(ranges, i - 1, ranges->at[i].start);
}

static uint32_t find_range(const struct ranges *ranges, uint64_t address)
{
	uint32_t above =
		(uint32_t)bee_count_leading(i, ranges->len, ranges->at[i].start <= address);

	return holder_from(ranges, above - 1, address);
}

#if BEE_HAS_DWARF_5
static void add_split_range(void *context, uint64_t start, uint64_t end)
{
	struct unit *unit = context;

	add_range(&unit->ranges, start, end, unit->scopes.len);
}
#endif

/* Adds the address ranges of @die, for the scope that is about to be added. */
static bool add_scope_ranges(struct unit *unit, Dwarf_Die *die)
{
#if BEE_HAS_DWARF_5
	size_t before = unit->ranges.len;

	if (unit->split) {
		bee_split_ranges(&unit->split->tables, die, add_split_range, unit);
		return unit->ranges.len > before;
	}
#endif
	return add_ranges(&unit->ranges, die, unit->scopes.len);
}

static bool may_hold_code(int tag)
{
	return tag == DW_TAG_lexical_block || tag == DW_TAG_namespace || tag == DW_TAG_module ||
	       tag == DW_TAG_class_type || tag == DW_TAG_structure_type ||
	       tag == DW_TAG_union_type || tag == DW_TAG_try_block || tag == DW_TAG_catch_block;
}

/* NOLINTNEXTLINE(misc-no-recursion): to a bounded depth */
static void add_scopes(struct unit *unit, Dwarf_Die *parent, uint32_t caller, unsigned int depth)
{
	Dwarf_Die die;

	if (depth == MAX_NESTING || dwarf_child(parent, &die) != 0)
		return;
	do {
		int tag = dwarf_tag(&die);
		bool is_function = tag == DW_TAG_subprogram;

		if ((is_function || (tag == DW_TAG_inlined_subroutine && caller != NONE)) &&
		    add_scope_ranges(unit, &die)) {
			bee_vec_push(&unit->scopes, { die.addr, is_function ? NONE : caller });
			add_scopes(unit, &die, (uint32_t)unit->scopes.len - 1, depth + 1);
		} else if (is_function || may_hold_code(tag)) {
			add_scopes(unit, &die, is_function ? NONE : caller, depth + 1);
		}
	} while (dwarf_siblingof(&die, &die) == 0);
}

static void index_unit(struct bee_dwarf *dwarf, struct unit *unit)
{
	const char *dwo_name = bee_dwo_name(&unit->die);

#if BEE_HAS_DWARF_5
	unit->split = dwo_name ? bee_split_unit_open(dwarf->splits, &unit->die) : NULL;
#endif

	Dwarf_Die contents = unit->split ? unit->split->die : unit->die;

	unit->is_indexed = true;
	unit->contents = contents.cu;
	add_scopes(unit, &contents, NONE, 0);
	link_ranges(&unit->ranges);
	/* With -fsplit-dwarf-inlining, the skeleton has the inlined calls itself. */
	unit->lacks_split_unit = dwo_name && !unit->split && !unit->scopes.len;
	if (BEE_HAS_DWARF_5 && unit->lacks_split_unit && !dwarf->has_warned)
		bee_warn(
			"%s has split DWARF, but %s is missing or of another build; its inlined functions are left out",
			bee_elf_facts(dwarf->source->program)->path, dwo_name);
	dwarf->has_warned |= unit->lacks_split_unit;
}

/* Finds the first readable unit from @offset on, and moves @offset past it. */
static bool next_unit(struct bee_dwarf *dwarf, Dwarf_Off *offset, Dwarf_Die *die)
{
	Dwarf *handle = dwarf->file.own.handle;

	for (;;) {
		Dwarf_Off at = *offset;
		size_t header_bytes;
		int result = dwarf_nextcu(handle, at, offset, &header_bytes, NULL, NULL, NULL);

		bee_dwarf_file_trim(&dwarf->file);
		if (result == 0 && dwarf_offdie(handle, at + header_bytes, die))
			return true;
		/* An old libdw finds a DWARF 5 header invalid, and as a rule cannot get past it. */
		dwarf->has_newer_units |= !BEE_HAS_DWARF_5 && result <= 0;
		if (result != 0)
			return false;
	}
}

/*
 * A unit's own ranges cost the parsing of its abbreviations, so those in .debug_aranges come first.
 * But Clang lists none of its units there.
 */
static void list_units(struct bee_dwarf *dwarf)
{
	struct bee_map listed = { 0 }; /* by a unit's offset: its index plus one, once it has one */
	BEE_VEC(Dwarf_Die) dies = { 0 };
	Dwarf_Aranges *aranges = NULL;
	Dwarf_Addr start;
	Dwarf_Word size;
	Dwarf_Off offset;
	Dwarf_Die die;

	/* Or dwarf_getaranges() would read every unit's header, with no trimming between. */
	for (Dwarf_Off next = 0; next_unit(dwarf, &next, &die);)
		bee_vec_push(&dies, die);
	dwarf_getaranges(dwarf->file.own.handle, &aranges, NULL);
	for (size_t i = 0; !dwarf_getarangeinfo(dwarf_onearange(aranges, i), NULL, NULL, &offset);
	     i++)
		bee_map_put(&listed, offset, NONE);
	bee_vec_for_each(unit, &dies) {
		if (bee_map_get(&listed, dwarf_dieoffset(unit))) {
			bee_map_put(&listed, dwarf_dieoffset(unit), dwarf->units.len + 1);
		} else {
			bee_dwarf_file_trim(&dwarf->file);
			if (!add_ranges(&dwarf->ranges, unit, dwarf->units.len))
				continue;
		}
		bee_vec_push(&dwarf->units, { *unit });
	}
	for (size_t i = 0;
	     !dwarf_getarangeinfo(dwarf_onearange(aranges, i), &start, &size, &offset); i++)
		if (bee_map_get(&listed, offset) != NONE)
			add_range(&dwarf->ranges, start, start + size,
				  bee_map_get(&listed, offset) - 1);
	bee_map_free(&listed);
	bee_vec_free(&dies);
	link_ranges(&dwarf->ranges);
}

struct bee_dwarf *bee_dwarf_create(const struct bee_dwarf_source *source)
{
	struct bee_dwarf *dwarf = bee_new(struct bee_dwarf);

	if (!bee_dwarf_file_open(source->elf, source->search, &dwarf->file)) {
		bee_dwarf_destroy(dwarf);
		return NULL;
	}
	dwarf->source = source;
	dwarf->splits = bee_splits_create(&dwarf->file, source);
	list_units(dwarf);
	return dwarf;
}

void bee_dwarf_destroy(struct bee_dwarf *dwarf)
{
	if (!dwarf)
		return;
	bee_vec_for_each(unit, &dwarf->units) {
		bee_vec_free(&unit->scopes);
		bee_vec_free(&unit->ranges);
	}
	bee_vec_free(&dwarf->units);
	bee_vec_free(&dwarf->ranges);
	bee_vec_free(&dwarf->functions);
	bee_intern_free(&dwarf->paths);
	bee_splits_destroy(dwarf->splits);
	bee_dwarf_file_close(&dwarf->file);
	free(dwarf);
}

bool bee_dwarf_is_unchanged(struct bee_dwarf *dwarf)
{
	return bee_dwarf_file_is_unchanged(&dwarf->file);
}

static const char *text_of(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static Dwarf_Word number_of(Dwarf_Die *die, unsigned int name, Dwarf_Word otherwise)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value;

	return dwarf_formudata(dwarf_attr(die, name, &attribute), &value) == 0 ? value : otherwise;
}

static const char *full_path(struct bee_dwarf *dwarf, struct unit *unit, const char *path)
{
	const char *directory = path && *path != '/' ? text_of(&unit->die, DW_AT_comp_dir) : NULL;

	if (!directory || *directory != '/')
		return path ?: "";

	char *joined = bee_format("%s/%s", directory, path);
	uint32_t id = bee_intern_text(&dwarf->paths, joined);

	free(joined);
	return bee_intern_get(&dwarf->paths, id);
}

static struct bee_source_function place_of_address(struct bee_dwarf *dwarf, struct unit *unit,
						   uint64_t address)
{
	Dwarf_Line *row = dwarf_getsrc_die(&unit->die, address);
	int line = 0;

	dwarf_lineno(row, &line);
	return (struct bee_source_function){ "",
					     full_path(dwarf, unit, dwarf_linesrc(row, NULL, NULL)),
					     (uint32_t)line };
}

static struct bee_source_function place_of_call(struct bee_dwarf *dwarf, struct unit *unit,
						Dwarf_Die *call)
{
	Dwarf_Files *files = NULL;

	dwarf_getsrcfiles(&unit->die, &files, NULL);

	const char *path =
		dwarf_filesrc(files, number_of(call, DW_AT_call_file, SIZE_MAX), NULL, NULL);

	return (struct bee_source_function){ "", full_path(dwarf, unit, path),
					     (uint32_t)number_of(call, DW_AT_call_line, 0) };
}

/* The deepest scope. Ranges alone do not tell: a call's may run on past its caller's. */
static uint32_t find_scope(const struct unit *unit, uint64_t address)
{
	uint32_t scope = NONE;

	for (uint32_t range = find_range(&unit->ranges, address); range != NONE;
	     range = holder_from(&unit->ranges, unit->ranges.at[range].enclosing, address))
		if (scope == NONE || unit->ranges.at[range].owner > scope)
			scope = unit->ranges.at[range].owner;
	return scope;
}

/* Of several units with one function, such as a template's, the linker kept the first's code. */
static struct unit *find_unit(struct bee_dwarf *dwarf, uint64_t address)
{
	const struct ranges *ranges = &dwarf->ranges;
	uint32_t range = find_range(ranges, address);

	if (range == NONE)
		return NULL;
	while (range && ranges->at[range - 1].start == ranges->at[range].start &&
	       ranges->at[range - 1].end == ranges->at[range].end)
		range--;
	return &dwarf->units.at[ranges->at[range].owner];
}

size_t bee_dwarf_find(struct bee_dwarf *dwarf, uint64_t address,
		      const struct bee_source_function **out, enum bee_lack *lack)
{
	struct unit *unit = find_unit(dwarf, address);
	size_t count = 0;

	*lack = !unit && dwarf->has_newer_units ? BEE_LACKS_NEW_LIBDW : BEE_LACKS_NOTHING;
	if (!unit)
		return 0;
	bee_dwarf_file_trim(&dwarf->file);
	if (!unit->is_indexed)
		index_unit(dwarf, unit);
	if (unit->lacks_split_unit)
		*lack = BEE_HAS_DWARF_5 ? BEE_LACKS_SPLIT_DWARF : BEE_LACKS_NEW_LIBDW;

	uint32_t innermost = find_scope(unit, address);

	for (uint32_t scope = innermost; scope != NONE; scope = unit->scopes.at[scope].caller)
		count++;
	count = count ?: 1;
	bee_vec_reserve(&dwarf->functions, count);

	struct bee_source_function *function = &dwarf->functions.at[count - 1];

	*function = place_of_address(dwarf, unit, address);
	for (uint32_t scope = innermost; scope != NONE; scope = unit->scopes.at[scope].caller) {
		Dwarf_Die die = { .addr = unit->scopes.at[scope].die, .cu = unit->contents };

		function->symbol = text_of(&die, DW_AT_linkage_name)		  ?:
					   text_of(&die, DW_AT_MIPS_linkage_name) ?:
					   text_of(&die, DW_AT_name)		  ?:
										    "";
		if (function > dwarf->functions.at)
			*--function = place_of_call(dwarf, unit, &die);
	}
	*out = dwarf->functions.at;
	return count;
}
