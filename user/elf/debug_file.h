/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds the separate file that holds a stripped file's symbols. */
#ifndef BEE_ELF_DEBUG_FILE_H
#define BEE_ELF_DEBUG_FILE_H

#include "elf/file.h"

struct bee_debug_search {
	const char *const *dirs; /* searched before /usr/lib/debug */
	size_t nr_dirs;
	const char *root; /* of the process that mapped the file, if it is not ours; or NULL */
	bool may_download; /* from debuginfod servers */
};

/* NULL if there is none that is proven to belong to @elf. */
struct bee_elf *bee_debug_file_open(struct bee_elf *elf, const struct bee_debug_search *search);

/* The file that dwz made of what @elf shares with others; or NULL. */
struct bee_elf *bee_shared_debug_file_open(struct bee_elf *elf,
					   const struct bee_debug_search *search);

/* A .dwo or .dwp file has no build ID, so the caller tells whether a file is the right one. */
struct bee_split_file {
	const char *name;
	const char *compile_dir; /* that @name may be relative to, or NULL */
	bool (*accepts)(void *context, struct bee_elf *candidate);
	void *context;
};

/* Looks in the debug folders, beside @elf, and where the compiler left it. NULL if it is nowhere. */
struct bee_elf *bee_split_file_open(struct bee_elf *elf, const struct bee_debug_search *search,
				    const struct bee_split_file *file);

#endif
