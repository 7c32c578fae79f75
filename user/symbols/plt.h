/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds what a PLT stub calls: the stub jumps through a slot, which a relocation fills. */
#ifndef BEE_SYMBOLS_PLT_H
#define BEE_SYMBOLS_PLT_H

#include "elf/file.h"

struct bee_plt;

struct bee_plt_target {
	const char *name; /* valid until the next search; or NULL, and then @resolver picks it */
	uint64_t resolver;
};

struct bee_plt *bee_plt_create(struct bee_elf *elf);
void bee_plt_destroy(struct bee_plt *plt);
bool bee_plt_find(struct bee_plt *plt, uint64_t address, struct bee_plt_target *out);

#endif
