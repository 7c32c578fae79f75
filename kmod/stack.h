/* SPDX-License-Identifier: GPL-2.0-only */
/* The current task's kernel and user stack, as the tail of a record. */
#ifndef BEE_STACK_H
#define BEE_STACK_H

#include "session.h"

/*
 * Like bee_ring_reserve(), for @size_bytes and a stack after them, which this writes and adds to
 * the size. @regs are those of the interrupted code. Runs in any context, inside the ring.
 */
void *bee_stack_reserve(struct bee_ring *ring, enum bee_record_class class, struct pt_regs *regs,
			u32 *size_bytes);

#endif
