// SPDX-License-Identifier: GPL-2.0-or-later
/* Tells from an unwind rule whether the frame pointer leads to a function's caller. */
#include "unwind/chain.h"

#include "unwind/rules.h"

enum bee_link bee_chain_link(struct bee_unwinder *unwinder, struct bee_rules *rules,
			     const struct bee_arch *arch, uint64_t offset, bool is_caller)
{
	if (!arch)
		return BEE_LINK_UNKNOWN;

	const struct bee_site site = { .offset = bee_without_thumb_bit(arch->machine, offset),
				       .is_caller = is_caller,
				       .is_thumb = arch->machine == EM_ARM && offset & 1 };
	const struct bee_rule *rule = bee_rules_find(unwinder, rules, arch, site);

	if (rule->kind == BEE_RULE_ROOT)
		return BEE_LINK_ENTRY;
	if (rule->kind != BEE_RULE_STEPS || rule->flags & BEE_RULE_INFERRED)
		return BEE_LINK_UNKNOWN;

	/* On arm64 and in Go, rules go by the stack pointer even where there is a frame record. */
	bool has_record = arch->machine == EM_AARCH64 || rule->flags & BEE_RULE_GO ?
				  bee_rule_step_of(rule, arch->fp) != NULL :
				  rule->cfa.kind != BEE_STEP_IS_REG || rule->cfa.base == arch->fp;

	return has_record && !(rule->flags & BEE_RULE_SIGNAL) ? BEE_LINK_TO_CALLER :
								BEE_LINK_SKIPS_CALLER;
}
