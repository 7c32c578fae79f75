/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds an address's entry in Arm's exception index, .ARM.exidx. */
#ifndef BEE_ELF_EXIDX_H
#define BEE_ELF_EXIDX_H

#include "elf/file.h"

/* The unwinding instructions of Arm's exception handling ABI. */
struct bee_exidx_entry {
	size_t size;
	uint8_t instructions[64];
};

/* False if there is none, or if it says that the code cannot be unwound. */
bool bee_exidx_find(struct bee_elf *elf, uint64_t address, struct bee_exidx_entry *out);

#endif
