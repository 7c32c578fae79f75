/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A large file of which little is needed at a time. A fault on its pages can block for good, or kill
 * if the file was truncated, so this is only for a child that may end that way.
 */
#ifndef BEE_ELF_MAPPING_H
#define BEE_ELF_MAPPING_H

#include "elf/file.h"

/* A smaller file is quicker to read whole. */
#define BEE_MIN_MAPPED_BYTES (32 * BEE_MIB)

/* Zeroed, it maps nothing. */
struct bee_elf_mapping {
	char *pages;
	size_t size;
	size_t table_start, table_end; /* the pages of the section headers, which libelf edits */
	long faults; /* of the process, when it last looked */
	uint64_t resident_bytes; /* of files, when it last trimmed */
};

/*
 * As bee_elf_begin(), but a large file is read only where its sections' bytes are used. So check
 * that it is unchanged after each use. End the handle before the mapping.
 */
Elf *bee_elf_begin_mapped(struct bee_elf *elf, struct bee_elf_mapping *out);
/* Lets go of the pages once many have been touched. They come back when they are used again. */
void bee_elf_mapping_trim(struct bee_elf_mapping *mapping);
void bee_elf_mapping_end(struct bee_elf_mapping *mapping);

#endif
