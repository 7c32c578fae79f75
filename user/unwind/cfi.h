/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Makes a rule from DWARF call frame information, which libdw interprets. */
#ifndef BEE_UNWIND_CFI_H
#define BEE_UNWIND_CFI_H

#include "base/buf.h"
#include "base/map.h"
#include "elf/fde.h"
#include "unwind/arch.h"

/* Rules that libdw has worked out. Most addresses follow the same instructions as some other. */
struct bee_cfi_cache {
	struct bee_map places; /* in @rules, plus 1; by a hash of those instructions */
	struct bee_buf rules;
};

void bee_cfi_cache_free(struct bee_cfi_cache *cache);
size_t bee_cfi_cache_bytes(const struct bee_cfi_cache *cache);

/* @cache is for one @arch, and it and @out start zeroed. False if the instructions are damaged. */
bool bee_cfi_rule(const struct bee_arch *arch, const struct bee_fde *fde, uint64_t address,
		  struct bee_cfi_cache *cache, struct bee_rule_draft *out);

#endif
