/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Makes a rule from DWARF call frame information. */
#ifndef BEE_UNWIND_CFI_H
#define BEE_UNWIND_CFI_H

#include "elf/fde.h"
#include "unwind/arch.h"

/* @out's rule starts zeroed. False if the instructions are damaged. */
bool bee_cfi_rule(const struct bee_arch *arch, const struct bee_fde *fde, uint64_t address,
		  struct bee_rule_draft *out);

#endif
