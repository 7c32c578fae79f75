/* SPDX-License-Identifier: GPL-2.0-only */
/* Where the current thread's own user stack lies, as opposed to a fibre's or a signal handler's. */
#ifndef BEE_THREAD_STACK_H
#define BEE_THREAD_STACK_H

#include "arch/arch.h"

/* The kernel places no mapping this close below a stack that can grow. */
#define BEE_GROWTH_GAP_BYTES (1UL << 20)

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

/* A process's first stack lies below its arguments, and stack_vm counts the pages that it has. */
static inline struct bee_thread_stack bee_first_stack(void)
{
	unsigned long top = round_up(current->mm->start_stack, 8) + 8;
	unsigned long grown = READ_ONCE(current->mm->stack_vm) << PAGE_SHIFT;
	unsigned long bytes = min(grown + BEE_GROWTH_GAP_BYTES, rlimit(RLIMIT_STACK));

	return (struct bee_thread_stack){ .bottom = top - min(bytes, top - 1), .top = top };
}

static inline bool bee_thread_stack_holds(struct bee_thread_stack stack, unsigned long address)
{
	return stack.bottom && address >= stack.bottom && address < stack.top;
}

static inline bool bee_thread_stack_covers(struct bee_thread_stack stack, unsigned long start,
					   unsigned long end)
{
	return bee_thread_stack_holds(stack, start) && end <= stack.top;
}

/* A top that is further above the stack pointer than this belongs to some other stack. */
static inline bool bee_may_be_stack_top(unsigned long top, unsigned long sp)
{
	return top > sp && top - sp < 256UL << 20;
}

#endif
