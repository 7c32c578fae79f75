/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Compressed DWARF cannot be read in parts. So a great deal of it is inflated to a disk, and mapped. */
#ifndef BEE_ELF_INFLATED_H
#define BEE_ELF_INFLATED_H

#include "elf/file.h"

/*
 * A nameless file with the wanted sections of @elf, none of them compressed. NULL if they are small
 * or not compressed, if no disk has room, or if anything else fails. Only for a child that may block.
 */
struct bee_elf *bee_elf_inflate_to_disk(struct bee_elf *elf, bool (*is_wanted)(const char *name));

#endif
