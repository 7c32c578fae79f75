/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Inlined functions and source lines from DWARF. libdw's own search for scopes is far too slow. */
#ifndef BEE_SYMBOLS_DWARF_H
#define BEE_SYMBOLS_DWARF_H

#include "symbols/dwarf_file.h"
#include "symbols/place.h"

struct bee_dwarf;

/* NULL, with a warning, if it cannot be read. @source must outlive it. */
struct bee_dwarf *bee_dwarf_create(const struct bee_dwarf_source *source);
void bee_dwarf_destroy(struct bee_dwarf *dwarf);

/*
 * Gives how many functions there are at @address, outermost first; valid until the next search. A
 * symbol may be "". Only the units that addresses fall in are indexed.
 */
size_t bee_dwarf_find(struct bee_dwarf *dwarf, uint64_t address,
		      const struct bee_source_function **out, enum bee_lack *lack);
/* Whether the answers so far can be trusted: a large file is read as they are made. Warns if not. */
bool bee_dwarf_is_unchanged(struct bee_dwarf *dwarf);

#endif
