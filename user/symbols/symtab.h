/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The functions of one ELF symbol table, sorted by address. Their names stay in the file. */
#ifndef BEE_SYMBOLS_SYMTAB_H
#define BEE_SYMBOLS_SYMTAB_H

#include "elf/file.h"

struct bee_symtab;

struct bee_symbol {
	const char *name; /* without its version; valid until the next search */
	uint64_t start;
	bool is_sized; /* if not, it is taken to reach the next symbol or its section's end */
	bool is_folded; /* several functions share the code, and @name lists them */
};

/* @type is SHT_SYMTAB or SHT_DYNSYM. NULL if @elf has no such table. @elf must outlive it. */
struct bee_symtab *bee_symtab_create(struct bee_elf *elf, uint32_t type, bool linker_may_fold);
void bee_symtab_destroy(struct bee_symtab *symtab);

bool bee_symtab_find(struct bee_symtab *symtab, uint64_t address, struct bee_symbol *out);

typedef void bee_symbol_fn(void *context, struct bee_symtab *symtab, const GElf_Sym *symbol);

/* Hands @take every symbol of a table, and keeps none. False if there is no such table. */
bool bee_symtab_scan(struct bee_elf *elf, uint32_t type, bee_symbol_fn *take, void *context);
/* For @take: a string to free, or NULL. */
char *bee_symtab_copy_name(struct bee_symtab *symtab, const GElf_Sym *symbol);

/* The value of a global symbol in .symtab, or 0. It reads the whole table. */
uint64_t bee_symbol_address(struct bee_elf *elf, const char *name);

#endif
