/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Takes apart the stack at the end of one of the module's records. */
#ifndef BEE_RECORD_MODULE_STACK_RECORD_H
#define BEE_RECORD_MODULE_STACK_RECORD_H

#include "base/cursor.h"
#include "base/vec.h"
#include "unwind/arch.h"
#include "unwind/unwind.h"

/* It points into the record. Zero it once; it can then be used again and again. */
struct bee_stack_record {
	const struct bee_stack *header;
	const uint64_t *kernel_frames;
	struct bee_user_state user;
	BEE_VEC(struct bee_memory) pieces;
};

/* False if it makes no sense. */
bool bee_stack_record_parse(struct bee_cursor cur, struct bee_stack_record *out);

#endif
