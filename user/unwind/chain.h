/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Judges a chain of frame pointers that was followed elsewhere, by its files' unwind rules. */
#ifndef BEE_UNWIND_CHAIN_H
#define BEE_UNWIND_CHAIN_H

#include "unwind/arch.h"
#include "unwind/unwind.h"

/* What a frame tells of the next one in the chain. */
enum bee_link {
	BEE_LINK_UNKNOWN,
	BEE_LINK_TO_CALLER,
	BEE_LINK_SKIPS_CALLER, /* its function has no frame record at that address */
	BEE_LINK_ENTRY, /* it is a program's or a thread's, and has no caller */
};

/* @offset is that of the pc or the return address, in the file of @rules. @arch may be NULL. */
enum bee_link bee_chain_link(struct bee_unwinder *unwinder, struct bee_rules *rules,
			     const struct bee_arch *arch, uint64_t offset, bool is_caller);

#endif
