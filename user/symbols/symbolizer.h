/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Names places in one ELF file, from the best source that it has. */
#ifndef BEE_SYMBOLS_SYMBOLIZER_H
#define BEE_SYMBOLS_SYMBOLIZER_H

#include "elf/debug_file.h"

struct bee_symbolizer;

struct bee_place {
	const char *symbol; /* NULL if none covers it; valid until the next search */
	uint64_t start; /* the function's address, or the place's own if even that is unknown */
};

/* @elf must outlive it. */
struct bee_symbolizer *bee_symbolizer_create(struct bee_elf *elf,
					     const struct bee_debug_search *search);
void bee_symbolizer_destroy(struct bee_symbolizer *symbolizer);

/* Quickest when offsets come in order. */
struct bee_place bee_symbolize(struct bee_symbolizer *symbolizer, uint64_t file_offset);

#endif
