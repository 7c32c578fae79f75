/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Chooses the method for each address, and remembers the rule that it gave. */
#ifndef BEE_UNWIND_RULES_H
#define BEE_UNWIND_RULES_H

#include "unwind/arch.h"
#include "unwind/code.h"
#include "unwind/plain.h"

/* The rule is valid until the next search. */
const struct bee_rule *bee_rules_find(struct bee_unwinder *unwinder, struct bee_rules *rules,
				      const struct bee_arch *arch, struct bee_site site);
/* For the plain rules of the callers that have been sought. The serial is 0 for another @arch. */
const struct bee_plain_rule *bee_plain_rules(const struct bee_unwinder *unwinder);
uint32_t bee_rules_serial(const struct bee_rules *rules, const struct bee_arch *arch);
const struct bee_rule *bee_rule_of_id(const struct bee_unwinder *unwinder, uint32_t id);
/* As bee_methods_pointer_paths(), but sought only once. They last as long as @rules. */
size_t bee_rules_pointer_paths(struct bee_rules *rules, uint64_t offset,
			       const struct bee_pointer_path **out);
bool bee_rules_are_pythons(struct bee_rules *rules);

#endif
