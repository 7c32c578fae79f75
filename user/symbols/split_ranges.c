// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads the address ranges of split DWARF, through the tables of the unit's skeleton. */
#include "symbols/split_ranges.h"

#include <dwarf.h>

#include "elf/sections.h"
#include "found.h"

#if BEE_HAS_DWARF_5

static struct bee_cursor section_bytes(Elf *handle, const char *kind)
{
	GElf_Shdr header;
	Elf_Data *data = elf_getdata(bee_elf_find_debug_section(handle, kind, &header), NULL);

	return data ? bee_cursor(data->d_buf, data->d_size) : bee_cursor(NULL, 0);
}

static struct bee_cursor skip(struct bee_cursor cur, uint64_t bytes)
{
	bee_take_bytes(&cur, bytes);
	return cur;
}

/* Gives an index as it stands. libdw would refuse an offset into a section of the other file. */
static uint64_t value_of(Dwarf_Attribute *attribute, size_t offset_bytes)
{
	Dwarf_Word value = 0;

	if (attribute && attribute->form == DW_FORM_sec_offset)
		memcpy(&value, attribute->valp, offset_bytes);
	else if (attribute && attribute->form == DW_FORM_rnglistx)
		value = bee_take_varint(&(struct bee_cursor){
			.at = attribute->valp, .end = attribute->valp + sizeof(uint32_t) });
	else
		dwarf_formudata(attribute, &value);
	return value;
}

struct bee_split_tables bee_split_tables_find(Dwarf_Die *skeleton, Elf *skeleton_sections,
					      Elf *split_sections)
{
	struct bee_split_tables tables = { .lists = section_bytes(split_sections, "rnglists.dwo") };
	Dwarf_Attribute attribute;

	dwarf_cu_info(skeleton->cu, &tables.version, NULL, NULL, NULL, NULL, &tables.address_bytes,
		      &tables.offset_bytes);
	dwarf_lowpc(skeleton, &tables.base_address);

	bool is_gnu = tables.version < 5;
	uint64_t address_base = value_of(
		dwarf_attr(skeleton, is_gnu ? DW_AT_GNU_addr_base : DW_AT_addr_base, &attribute),
		tables.offset_bytes);
	uint64_t list_base =
		value_of(dwarf_attr(skeleton, is_gnu ? DW_AT_GNU_ranges_base : DW_AT_rnglists_base,
				    &attribute),
			 tables.offset_bytes);

	tables.addresses = skip(section_bytes(skeleton_sections, "addr"), address_base);
	if (is_gnu) {
		tables.lists = skip(section_bytes(skeleton_sections, "ranges"), list_base);
	} else if (bee_cursor_left(&tables.lists)) {
		/* Past the header: a length, a version, two sizes and a count. */
		tables.list_offsets = skip(tables.lists, tables.offset_bytes == 4 ? 12 : 20);
	} else {
		/* GCC before 11 leaves the lists with the skeleton. */
		tables.lists = section_bytes(skeleton_sections, "rnglists");
		tables.list_offsets = skip(tables.lists, list_base);
	}
	return tables;
}

/* 0, where no code lies, if there is no such entry. */
static uint64_t address_at(const struct bee_split_tables *tables, uint64_t index)
{
	struct bee_cursor cur = skip(tables->addresses, index * tables->address_bytes);

	return bee_take_le(&cur, tables->address_bytes);
}

static bool is_address_index(unsigned int form)
{
	return form == DW_FORM_GNU_addr_index || form == DW_FORM_addrx ||
	       (form >= DW_FORM_addrx1 && form <= DW_FORM_addrx4);
}

static void read_gnu_list(const struct bee_split_tables *tables, struct bee_cursor cur,
			  bee_range_fn *add, void *context)
{
	uint64_t base = tables->base_address;
	uint64_t sets_base = tables->address_bytes == 4 ? UINT32_MAX : UINT64_MAX;

	for (;;) {
		uint64_t start = bee_take_le(&cur, tables->address_bytes);
		uint64_t end = bee_take_le(&cur, tables->address_bytes);

		if (cur.failed || (!start && !end))
			return;
		if (start == sets_base)
			base = end;
		else
			add(context, base + start, base + end);
	}
}

static uint64_t take_address(const struct bee_split_tables *tables, struct bee_cursor *cur,
			     bool is_index)
{
	return is_index ? address_at(tables, bee_take_varint(cur)) :
			  bee_take_le(cur, tables->address_bytes);
}

static void read_list(const struct bee_split_tables *tables, struct bee_cursor cur,
		      bee_range_fn *add, void *context)
{
	uint64_t base = tables->base_address, start, end;

	for (;;) {
		uint64_t kind = bee_take_le(&cur, 1);
		bool is_index = kind < DW_RLE_offset_pair;

		if (kind == DW_RLE_base_address || kind == DW_RLE_base_addressx) {
			base = take_address(tables, &cur, is_index);
			continue;
		}
		if (kind == DW_RLE_offset_pair) {
			start = base + bee_take_varint(&cur);
			end = base + bee_take_varint(&cur);
			/* The linker gives dropped code a base of 0. */
			if (!base)
				continue;
		} else if (kind == DW_RLE_start_end || kind == DW_RLE_startx_endx) {
			start = take_address(tables, &cur, is_index);
			end = take_address(tables, &cur, is_index);
		} else if (kind == DW_RLE_start_length || kind == DW_RLE_startx_length) {
			start = take_address(tables, &cur, is_index);
			end = start + bee_take_varint(&cur);
		} else {
			return;
		}
		if (!cur.failed)
			add(context, start, end);
	}
}

void bee_split_ranges(const struct bee_split_tables *tables, Dwarf_Die *die, bee_range_fn *add,
		      void *context)
{
	size_t offset_bytes = tables->offset_bytes;
	Dwarf_Attribute low, high, list;

	if (dwarf_attr(die, DW_AT_low_pc, &low) && is_address_index(low.form) &&
	    dwarf_attr(die, DW_AT_high_pc, &high)) {
		uint64_t start = address_at(tables, value_of(&low, offset_bytes));
		uint64_t end = value_of(&high, offset_bytes);

		add(context, start,
		    is_address_index(high.form) ? address_at(tables, end) : start + end);
		return;
	}
	if (!dwarf_attr(die, DW_AT_ranges, &list))
		return;

	uint64_t value = value_of(&list, offset_bytes);

	if (tables->version < 5) {
		read_gnu_list(tables, skip(tables->lists, value), add, context);
	} else if (list.form == DW_FORM_rnglistx) {
		struct bee_cursor entry = skip(tables->list_offsets, value * offset_bytes);
		uint64_t offset = bee_take_le(&entry, offset_bytes);

		if (!entry.failed)
			read_list(tables, skip(tables->list_offsets, offset), add, context);
	} else {
		read_list(tables, skip(tables->lists, value), add, context);
	}
}

#endif
