/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A file's sections, by name. One that has no bytes in this file counts as absent. */
#ifndef BEE_ELF_SECTIONS_H
#define BEE_ELF_SECTIONS_H

#include "base/buf.h"
#include "elf/file.h"

Elf_Scn *bee_elf_find_section(Elf *handle, const char *name, GElf_Shdr *header);
/* None if the file cannot be read. These two last until it rests. */
const struct bee_sections *bee_elf_sections(struct bee_elf *elf);
const GElf_Shdr *bee_elf_section_header(struct bee_elf *elf, const char *name);
/* Fails for one that is compressed. */
bool bee_elf_section(struct bee_elf *elf, const char *name, struct bee_extent *out);

/* @kind is what follows ".debug_". */
Elf_Scn *bee_elf_find_debug_section(Elf *handle, const char *kind, GElf_Shdr *header);
bool bee_elf_has_debug_section(struct bee_elf *elf, const char *kind);
/* Fills @out, which starts empty. Fails if it is not compressed, or is larger than @limit. */
bool bee_elf_inflate_section(struct bee_elf *elf, const char *kind, size_t limit,
			     struct bee_buf *out);

#endif
