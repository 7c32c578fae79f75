/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Takes apart the stack at the end of one of the module's records. */
#ifndef BEE_RECORD_MODULE_STACK_RECORD_H
#define BEE_RECORD_MODULE_STACK_RECORD_H

#include "base/cursor.h"
#include "base/vec.h"
#include "unwind/arch.h"
#include "record/encode/stacks.h"

/* It points into the record. Zero it once; it can then be used again and again. */
struct bee_stack_record {
	const struct bee_stack *header;
	struct bee_kernel_stack kernel;
	struct bee_user_state user;
	struct bee_walk_words words;
	BEE_VEC(struct bee_memory) pieces;
};

/* @flags are those of a struct bee_stack. */
static inline struct bee_kernel_stack bee_kernel_stack_of(const uint64_t *addresses, size_t len,
							  unsigned int flags)
{
	return (struct bee_kernel_stack){ .addresses = addresses,
					  .len = len,
					  .starts_at_pc = flags & BEE_STACK_KERNEL_PC,
					  .is_cut = flags & BEE_STACK_KERNEL_CUT };
}

/* False if it makes no sense. */
bool bee_stack_record_parse(struct bee_cursor cur, struct bee_stack_record *out);

#endif
