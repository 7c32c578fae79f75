/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds what a file exports, by name, as the dynamic loader does. Stripping leaves these. */
#ifndef BEE_ELF_EXPORTS_H
#define BEE_ELF_EXPORTS_H

#include "elf/file.h"

struct bee_exported {
	uint64_t
		address; /* as linked; of a thread-local variable, its offset in the file's block */
	uint64_t size;
	bool is_thread_local;
};

/* Of several versions, the default one. */
bool bee_elf_export(struct bee_elf *elf, const char *name, struct bee_exported *out);
Elf64_Sym bee_widen_symbol(const Elf32_Sym *narrow);

#endif
