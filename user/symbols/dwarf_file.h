/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Opens a file's DWARF with libdw, along with the file that dwz made of it. */
#ifndef BEE_SYMBOLS_DWARF_FILE_H
#define BEE_SYMBOLS_DWARF_FILE_H

#include <elfutils/libdw.h>

#include "elf/debug_file.h"
#include "elf/mapping.h"

struct bee_dwarf_source {
	struct bee_elf *program;
	struct bee_elf *elf; /* with the DWARF: the program, or its debug file */
	const struct bee_debug_search *search;
};

/* One ELF file's share of the DWARF. */
struct bee_dwarf_part {
	struct bee_elf *elf;
	struct bee_elf *inflated; /* a copy that is read in its place, or NULL */
	Elf *sections;
	struct bee_elf_mapping mapping;
	Dwarf *handle;
};

struct bee_dwarf_file {
	struct bee_dwarf_part own;
	struct bee_dwarf_part shared; /* what dwz moved out of several files */
};

/* Warns if it fails. Close @out in either case. */
bool bee_dwarf_file_open(struct bee_elf *elf, const struct bee_debug_search *search,
			 struct bee_dwarf_file *out);
void bee_dwarf_file_close(struct bee_dwarf_file *file);
/* Call this often while reading, so that memory does not grow with the file. */
void bee_dwarf_file_trim(struct bee_dwarf_file *file);
/* Whether all that has been read so far can be trusted. Warns if not. */
bool bee_dwarf_file_is_unchanged(struct bee_dwarf_file *file);

/* Loads one file's sections, whole. NULL, with a warning, if that fails. End @sections in either case. */
Dwarf *bee_dwarf_begin(struct bee_elf *elf, Elf **sections);

#endif
