/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds the function around an address, from all of a file's tables but DWARF. */
#ifndef BEE_SYMBOLS_FUNCTIONS_H
#define BEE_SYMBOLS_FUNCTIONS_H

#include "elf/file.h"

struct bee_functions;

/* @debug_file may be NULL. Both must outlive it. */
struct bee_functions *bee_functions_create(struct bee_elf *elf, struct bee_elf *debug_file);
void bee_functions_destroy(struct bee_functions *functions);

/*
 * Its symbol, valid until the next search, or NULL. @start is where it starts, or failing that
 * @address. Quickest when addresses come in order.
 */
const char *bee_functions_find(struct bee_functions *functions, uint64_t address, uint64_t *start);
/* Whether that symbol stands for several functions that were folded into one. */
bool bee_functions_found_folded(const struct bee_functions *functions);

#endif
