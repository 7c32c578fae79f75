/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads a pointer in a file's data, which a PIE may hold only in a relocation. */
#ifndef BEE_ELF_POINTER_H
#define BEE_ELF_POINTER_H

#include "elf/file.h"

/* The pointer at @address, as it would be if the file were loaded where it was linked; or 0. */
uint64_t bee_elf_pointer_at(struct bee_elf *elf, uint64_t address);

#endif
