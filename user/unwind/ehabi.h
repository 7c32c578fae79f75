/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Makes a rule from an entry of .ARM.exidx. It is sure to hold only at the function's calls. */
#ifndef BEE_UNWIND_EHABI_H
#define BEE_UNWIND_EHABI_H

#include "elf/exidx.h"
#include "unwind/arch.h"

/* @out starts zeroed, and stays so on failure. */
bool bee_ehabi_rule(const struct bee_exidx_entry *entry, struct bee_rule_draft *out);

#endif
