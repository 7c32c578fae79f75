/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Takes one unit's .dwo file back out of a .dwp package, which libdw reads only from 0.191 on. */
#ifndef BEE_SYMBOLS_DWP_H
#define BEE_SYMBOLS_DWP_H

#include "elf/file.h"

struct bee_dwp;

/* NULL if it is no package. @elf must outlive it. */
struct bee_dwp *bee_dwp_create(struct bee_elf *elf);
void bee_dwp_destroy(struct bee_dwp *dwp);

/* A file in memory, or NULL. @offset_bytes is 8 for 64-bit DWARF, and otherwise 4. */
struct bee_elf *bee_dwp_extract(struct bee_dwp *dwp, uint64_t unit_id, size_t offset_bytes);

#endif
