/* SPDX-License-Identifier: GPL-2.0-only */
/* Where the current thread's own user stack lies, as opposed to a fibre's or a signal handler's. */
#ifndef BEE_THREAD_STACK_H
#define BEE_THREAD_STACK_H

#include "arch/arch.h"

struct bee_thread_stack {
	unsigned long bottom; /* 0 until its mapping has been looked up */
	unsigned long top; /* above the outermost frame */
};

struct bee_range {
	unsigned long start, end;
};

/* These run in any context. */
struct bee_thread_stack bee_thread_stack(const struct bee_user_regs *user);
/* Has the mapping around the thread pointer looked up, if that may be a stack. */
void bee_thread_stack_request(const struct bee_user_regs *user);

/* These run in process context, and may sleep. This one looks up what hooks have requested. */
void bee_thread_stacks_look_up(void);
/* The mapping at @address; empty if there is none, or it is a device's. False if @mm is locked. */
bool bee_find_memory(struct mm_struct *mm, unsigned long address, struct bee_range *out);

static inline bool bee_thread_stack_holds(struct bee_thread_stack stack, unsigned long address)
{
	return stack.bottom && address >= stack.bottom && address < stack.top;
}

/* A top that is further above the stack pointer than this belongs to some other stack. */
static inline bool bee_may_be_stack_top(unsigned long top, unsigned long sp)
{
	return top > sp && top - sp < 256UL << 20;
}

#endif
