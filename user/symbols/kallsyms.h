/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Turns the running kernel's addresses into files, offsets and names. */
#ifndef BEE_SYMBOLS_KALLSYMS_H
#define BEE_SYMBOLS_KALLSYMS_H

#include "base/util.h"

struct bee_kallsyms;
struct bee_symbol_finder;

/* The strings are valid until the next search or refresh. */
struct bee_kernel_place {
	const char *module; /* NULL for the kernel proper */
	uint64_t offset; /* from _stext, or from the module's base */
	const char *function; /* NULL if no symbol covers it */
};

/*
 * Reads kallsyms and modules under @proc_path. If they tell nothing, warns once with the remedy.
 * If @finder answers, only the top of kallsyms is read, until another module is loaded. It may be NULL.
 */
struct bee_kallsyms *bee_kallsyms_create(const char *proc_path,
					 const struct bee_symbol_finder *finder);
void bee_kallsyms_destroy(struct bee_kallsyms *kallsyms);

/* The address of _etext; 0 if that is not listed. */
uint64_t bee_kallsyms_text_end(const struct bee_kallsyms *kallsyms);

/*
 * Catches up with modules that came or went. Cheap, and gives false, if no answer has changed.
 * Answers hold for code that ran since the last refresh but one.
 */
bool bee_kallsyms_refresh(struct bee_kallsyms *kallsyms);
/* False for an address outside all known code, or that has lately changed hands. */
bool bee_kallsyms_find(struct bee_kallsyms *kallsyms, uint64_t address,
		       struct bee_kernel_place *out);

#endif
