/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Chooses the method for each address, and remembers the rule that it gave. */
#ifndef BEE_UNWIND_RULES_H
#define BEE_UNWIND_RULES_H

#include "unwind/arch.h"
#include "unwind/unwind.h"

/*
 * For a caller, @file_offset lies inside its call instruction. The rule is valid until the next
 * search.
 */
const struct bee_rule *bee_rules_find(struct bee_unwinder *unwinder, struct bee_rules *rules,
				      const struct bee_arch *arch, uint64_t file_offset,
				      bool is_caller);

#endif
