/* SPDX-License-Identifier: GPL-2.0-or-later */
/* MiniDebugInfo: the symbols that were not exported, as an xz-compressed file in a section. */
#ifndef BEE_ELF_MINI_DEBUG_H
#define BEE_ELF_MINI_DEBUG_H

#include "elf/file.h"

/* NULL if there is none. */
struct bee_elf *bee_mini_debug_open(struct bee_elf *elf);

#endif
