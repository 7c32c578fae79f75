/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A user stack and its mappings as bytes, to be unwound later and on any machine. */
#ifndef BEE_UNWIND_COPY_H
#define BEE_UNWIND_COPY_H

#include "base/buf.h"
#include "unwind/unwind.h"

struct bee_copied_mapping {
	uint64_t start, end, file_offset;
	uint32_t file_serial;
};

/* Zero it once; it can then be used again and again. */
struct bee_stack_copy {
	struct bee_user_state state;
	BEE_VEC(struct bee_copied_mapping) mappings; /* sorted and disjoint */
	BEE_VEC(struct bee_memory) pieces; /* only when decoded; they point into the bytes */
};

/* Replaces the content of @out. */
void bee_stack_copy_encode(const struct bee_stack_copy *copy, struct bee_buf *out);
bool bee_stack_copy_decode(const void *bytes, size_t size, struct bee_stack_copy *out);
void bee_stack_copy_free(struct bee_stack_copy *copy);

#endif
