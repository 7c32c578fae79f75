/* SPDX-License-Identifier: GPL-2.0-only */
/* What each architecture provides. All of it runs in any context, with interrupts off. */
#ifndef BEE_ARCH_ARCH_H
#define BEE_ARCH_ARCH_H

#include <linux/ptrace.h>

#include <beeprof/abi.h>

#include "arch/call_site.h"
#include "compat/compat.h"

/* Without these, x86 takes every word that looks like code for a frame, and others have no walk. */
#if defined(CONFIG_X86)
#define BEE_ARCH_CAN_WALK (IS_ENABLED(CONFIG_FRAME_POINTER) || IS_ENABLED(CONFIG_UNWINDER_ORC))
#elif defined(CONFIG_ARM64)
#define BEE_ARCH_CAN_WALK IS_ENABLED(CONFIG_STACKTRACE)
#elif defined(CONFIG_RISCV)
#define BEE_ARCH_CAN_WALK IS_ENABLED(CONFIG_FRAME_POINTER)
#elif defined(CONFIG_MIPS)
#define BEE_ARCH_CAN_WALK IS_ENABLED(CONFIG_KALLSYMS)
#else
#define BEE_ARCH_CAN_WALK (IS_ENABLED(CONFIG_FRAME_POINTER) || IS_ENABLED(CONFIG_ARM_UNWIND))
#endif

/* Elsewhere, a CPU may be unable to interrupt itself, and irq_work then runs from the tick. */
#define BEE_ARCH_HAS_SELF_IPI (IS_ENABLED(CONFIG_X86_64) || IS_ENABLED(CONFIG_ARM64))

struct bee_user_regs {
	enum bee_user_abi abi;
	unsigned int count;
	u64 valid;
	u64 values[BEE_MAX_REGS];

	unsigned long sp, thread_pointer;
	unsigned long fp; /* the head of a chain of {caller's fp, return address}, or 0 */
	unsigned int word_bytes;
	unsigned int red_zone_bytes; /* live data below the stack pointer */
};

static inline unsigned int bee_abi_word_bytes(enum bee_user_abi abi)
{
	return abi == BEE_ABI_X86_64 || abi == BEE_ABI_ARM64 || abi == BEE_ABI_RISCV64 ? 8 : 4;
}

/* Whether a frame pointer leads to {caller's fp, return address}. The pc is then the last register. */
static inline bool bee_abi_has_frame_records(enum bee_user_abi abi)
{
	return abi == BEE_ABI_X86_64 || abi == BEE_ABI_I386 || abi == BEE_ABI_ARM64;
}

#ifdef CONFIG_X86_64
/* This one alone runs in process context, when the module is loaded. */
void bee_arch_init(void);
#else
#define bee_arch_init() ((void)0)
#endif

/* The current task's. @regs are the interrupted code's, or NULL. False if they are in flux. */
bool bee_arch_user_regs(struct pt_regs *regs, struct bee_user_regs *out);
/* Any task's, as of its last switch. The caller keeps its kernel stack from being freed. */
unsigned long bee_arch_thread_pointer(struct task_struct *task, enum bee_user_abi abi);
/* Whether a page of RAM is mapped at this address, which is below TASK_SIZE. */
bool bee_arch_is_ram(unsigned long address);
/* All of it or false. Never sleeps, faults a page in, or reads kernel memory. */
bool bee_arch_read_user(void *to, unsigned long address, unsigned long bytes);
/*
 * The frames of interrupted kernel code, starting with its pc. Gives their number. @may_lock says
 * that the code had interrupts on, and so holds no lock of the scheduler or of an unwinder.
 */
unsigned int bee_arch_kernel_stack(struct pt_regs *regs, bool may_lock, u64 *frames,
				   unsigned int max, bool *is_whole);
/*
 * The current kernel stack, from the frame whose return address is @first. Gives the number of
 * frames, which is 0 if there is no such frame. All @max of them may be written over.
 */
unsigned int bee_arch_own_stack(const struct bee_call_site *hook, unsigned long first, u64 *frames,
				unsigned int max, bool *is_whole);
/* The same frames for a task that cannot run meanwhile. */
unsigned int bee_arch_sleeping_stack(struct task_struct *task, u64 *frames, unsigned int max,
				     bool *is_whole);
#if defined(CONFIG_X86) && (!defined(BEE_HAVE_X86_UNWIND) || defined(BEE_HAVE_X86_PARTIAL_REGS))
#define BEE_ARCH_SEES_SWITCH
/* Before 4.9, that walk starts above __schedule(). Its call of the switch probe stands in for it. */
extern unsigned long bee_switch_site;
#define bee_arch_see_switch(site) ((void)(READ_ONCE(bee_switch_site) ?: (bee_switch_site = (site))))
#else
#define bee_arch_see_switch(site) ((void)0)
#endif
u64 bee_arch_address_mask(void);

/* bee_arch_read_user() for a task whose page tables are known to be in place. */
static inline bool bee_read_user_raw(void *to, unsigned long address, unsigned long bytes)
{
	/* Not access_ok(): the interrupted code may have widened it with set_fs(). */
	if (address >= TASK_SIZE || bytes > TASK_SIZE - address)
		return false;
	/* The raw copy, since the hardened one may take a lock to look at vmalloc memory. */
	pagefault_disable();
	bytes = raw_copy_from_user(to, (const void __user *)address, bytes);
	pagefault_enable();
	return !bytes;
}

#endif
