/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Names places in one ELF file, from the best sources that it has. */
#ifndef BEE_SYMBOLS_SYMBOLIZER_H
#define BEE_SYMBOLS_SYMBOLIZER_H

#include "elf/debug_file.h"
#include "symbols/place.h"

struct bee_symbol_options {
	struct bee_debug_search search;
	bool skips_dwarf;
	bool is_kernel; /* offsets are from _stext, and not into the file */
};

void bee_symbolize_all(struct bee_elf *elf, const struct bee_symbol_options *options,
		       const struct bee_place_query *query);

/* For asking about a file again and again, with no DWARF. @elf must outlive its symbols. */
struct bee_symbols *bee_symbols_open(struct bee_elf *elf, const struct bee_debug_search *search);
void bee_symbols_close(struct bee_symbols *symbols);
void bee_symbols_name(struct bee_symbols *symbols, const struct bee_place_query *query);

#endif
