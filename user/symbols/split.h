/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds the units of split DWARF, in .dwo files or a .dwp package. The program has only skeletons. */
#ifndef BEE_SYMBOLS_SPLIT_H
#define BEE_SYMBOLS_SPLIT_H

#include "symbols/dwarf_file.h"
#include "symbols/split_ranges.h"

struct bee_split_unit {
	Dwarf_Die die;
	struct bee_split_tables tables;
	struct bee_elf *image; /* if it came from a package */
	Elf *sections;
	Dwarf *handle;
};

struct bee_splits;

/* Both must outlive it. */
struct bee_splits *bee_splits_create(const struct bee_dwarf_file *file,
				     const struct bee_dwarf_source *source);
void bee_splits_destroy(struct bee_splits *splits);

/* The name of a skeleton's .dwo file; NULL for any other unit. */
const char *bee_dwo_name(Dwarf_Die *unit);

/*
 * NULL if no file has the very unit that was linked. It lasts as long as @splits. This function and
 * those of split_ranges.h exist only with BEE_HAS_DWARF_5.
 */
struct bee_split_unit *bee_split_unit_open(struct bee_splits *splits, Dwarf_Die *skeleton);

#endif
