/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The address ranges of a split unit's entries, which lead through its skeleton's tables. libdw
 * follows them only for a file that it has found by itself.
 */
#ifndef BEE_SYMBOLS_SPLIT_RANGES_H
#define BEE_SYMBOLS_SPLIT_RANGES_H

#include <elfutils/libdw.h>

#include "base/cursor.h"

struct bee_split_tables {
	Dwarf_Half version;
	uint8_t address_bytes, offset_bytes;
	Dwarf_Addr base_address;
	struct bee_cursor addresses; /* the unit's part of .debug_addr */
	struct bee_cursor lists; /* what a DW_AT_ranges counts from, if it is an offset */
	struct bee_cursor list_offsets; /* and if it is an index */
};

/* Both files' sections must be loaded. */
struct bee_split_tables bee_split_tables_find(Dwarf_Die *skeleton, Elf *skeleton_sections,
					      Elf *split_sections);

typedef void bee_range_fn(void *context, uint64_t start, uint64_t end);

void bee_split_ranges(const struct bee_split_tables *tables, Dwarf_Die *die, bee_range_fn *add,
		      void *context);

#endif
