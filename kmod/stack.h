/* SPDX-License-Identifier: GPL-2.0-only */
/* The current task's kernel and user stack, as the tail of a record. */
#ifndef BEE_STACK_H
#define BEE_STACK_H

#include "arch/arch.h"
#include "session.h"

/* Where a kernel stack starts. If both are given, @regs serve where @caller is not found. */
struct bee_stack_origin {
	enum bee_record_class class;
	struct pt_regs *regs; /* of the interrupted code, or NULL */
	unsigned long caller; /* a return address on the running stack, or 0 */
	struct bee_call_site hook; /* needed with @caller */
	const unsigned long *probe_frame; /* from a scheduler probe, whose stacks memos serve */
	bool is_urgent; /* in NMI, or perhaps under a scheduler lock */
	bool is_preempted;
};

/*
 * Like bee_ring_reserve(), for @size_bytes and a stack after them, which this writes and adds to
 * the size. The record must then be committed. Runs in any context, inside the ring.
 */
void *bee_stack_reserve(struct bee_ring *ring, const struct bee_stack_origin *origin,
			u32 *size_bytes);

#endif
