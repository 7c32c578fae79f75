/* SPDX-License-Identifier: GPL-2.0-only */
/* The system call that the current task is in, from its saved registers, in any context. */
#ifndef BEE_ARCH_SYSCALL_H
#define BEE_ARCH_SYSCALL_H

#include <linux/compat.h>
#include <linux/fdtable.h>
#include <linux/hash.h>
#include <asm/unistd.h>

#include "arch/arch.h"

/* Where a call's first argument leads, if it is no descriptor itself. */
enum bee_argument { BEE_ARGUMENT_PLAIN, BEE_ARGUMENT_FUTEX, BEE_ARGUMENT_POLL };

#define BEE_PPOLL_TIME64 414
#define BEE_FUTEX_TIME64 422

/* The kernel's headers number only its own ABI's calls. */
static __always_inline enum bee_argument bee_argument_32(long number, long ppoll)
{
	if (number == 240 /* futex */ || number == BEE_FUTEX_TIME64)
		return BEE_ARGUMENT_FUTEX;
	return number == 168 || number == ppoll || number == BEE_PPOLL_TIME64 ? BEE_ARGUMENT_POLL :
										BEE_ARGUMENT_PLAIN;
}

#define BEE_I386_PPOLL 309
#define BEE_ARM_PPOLL 336

static __always_inline void bee_set_syscall(struct bee_syscall *call, enum bee_user_abi abi,
					    long number, unsigned long first, u32 second, u32 third)
{
	call->abi = abi;
	call->number = number;
	call->first = first;
	call->second = second;
	call->third = third;
	if (unlikely(number < 0)) {
		call->second = instruction_pointer(task_pt_regs(current));
		call->third = current->min_flt + current->maj_flt + 1;
	}
}

#if defined(CONFIG_X86) || defined(CONFIG_RISCV)
#define bee_saved_sp(task) ((task)->thread.sp)
#elif defined(CONFIG_MIPS)
#define bee_saved_sp(task) ((task)->thread.reg29)
#else
#define bee_saved_sp thread_saved_sp
#endif

/* A thread that has ended leaves its running time behind, and may have changed the table before. */
static __always_inline bool bee_has_had_table_alone(struct task_struct *task)
{
	return atomic_read(&task->files->count) == 1 && get_nr_threads(task) == 1 &&
	       !task->signal->sum_sched_runtime;
}

/*
 * Whether another thread may have put @file in @task's table under its call. A call that uses it
 * keeps the file's address on the kernel stack above @sp, with flags in two low bits, or else its
 * socket's. It also holds a reference if the table is shared, which a stale word does not.
 */
static inline bool bee_may_be_new(struct task_struct *task, unsigned long sp, struct file *file,
				  umode_t mode)
{
	const void *socket = S_ISSOCK(mode) ? READ_ONCE(file->private_data) : file;
	const unsigned long *word = (void *)sp;

	if (atomic_read(&task->files->count) > 1 && file_count(file) < 2)
		return true;
	for (; (void *)word >= task->stack && word < (unsigned long *)task_pt_regs(task); word++) {
		const void *value = (void *)(READ_ONCE_NOCHECK(*word) & ~3UL);

		if (value && (value == file || value == socket))
			return false;
	}
	return true;
}

/* For a sleeper, under task_lock() and its table's lock. */
static inline bool bee_arch_may_be_new(struct task_struct *task, struct file *file)
{
	return !bee_has_had_table_alone(task) &&
	       bee_may_be_new(task, bee_saved_sp(task), file, file_inode(file)->i_mode);
}

#ifdef __CHECKER__ /* sparse lacks it */
#define __builtin_dwarf_cfa() __builtin_frame_address(0)
#endif

#define BEE_VERDICT_BITS 11
/* Ids, inodes and files' addresses all come in runs, so in a plain sum they would cancel out. */
#define BEE_VERDICT_MIX 0x61c88647UL
#define BEE_DOUBT_JIFFIES 4

/*
 * Whether the current task, which blocks in @call, surely uses @file. Under RCU. Searching a stack
 * is dear, so each verdict is kept for its thread, descriptor and file, in one word that needs no
 * lock. A sure one holds for later calls. A doubt lapses, since a later call may use the file.
 */
static __always_inline bool bee_uses(const struct bee_syscall *call, struct file *file)
{
	static unsigned long verdicts[1 << BEE_VERDICT_BITS];
	unsigned long user = (unsigned long)current->pid * BEE_VERDICT_MIX + (u32)call->first;
	unsigned long sure =
		(user * BEE_VERDICT_MIX + (unsigned long)call->file.inode) * BEE_VERDICT_MIX +
		(unsigned long)file;
	unsigned long *verdict = &verdicts[hash_32(sure, BEE_VERDICT_BITS)], doubtful;

	if (!file)
		return false;
	if (likely(READ_ONCE(*verdict) == sure))
		return true;
	doubtful = ~sure + call->number + (jiffies / BEE_DOUBT_JIFFIES << 10);
	if (READ_ONCE(*verdict) == doubtful)
		return false;
	/* From the caller's frame on, since this one may hold @file too. */
	if (bee_may_be_new(current, (unsigned long)__builtin_dwarf_cfa(), file, call->file.mode)) {
		WRITE_ONCE(*verdict, doubtful);
		return false;
	}
	WRITE_ONCE(*verdict, sure);
	return true;
}

#if defined(CONFIG_X86)
#include "compat/x86.h"

#ifndef in_ia32_syscall /* a macro from 4.9; before, only int 0x80 in 64-bit code is mistaken */
#ifdef CONFIG_X86_32
#define in_ia32_syscall() true
#else
#define in_ia32_syscall() (!user_64bit_mode(task_pt_regs(current)))
#endif
#endif

static __always_inline enum bee_argument bee_arch_syscall(struct bee_syscall *call)
{
	const struct pt_regs *regs = task_pt_regs(current);
	long number = regs->orig_ax;

	if (unlikely(in_ia32_syscall())) {
		if (bee_is_kernel_code(regs->bx)) { /* Its first argument is lost. */
			bee_set_syscall(call, BEE_ABI_NONE, number, U32_MAX, 0, 0);
			return BEE_ARGUMENT_PLAIN;
		}
		bee_set_syscall(call, BEE_ABI_I386, number, (u32)regs->bx, regs->cx, regs->dx);
		return bee_argument_32(number, BEE_I386_PPOLL);
	}
	bee_set_syscall(call, BEE_ABI_X86_64, number, regs->di, regs->si, regs->dx);
	if (number == __NR_futex)
		return BEE_ARGUMENT_FUTEX;
	return number == __NR_poll || number == __NR_ppoll ? BEE_ARGUMENT_POLL : BEE_ARGUMENT_PLAIN;
}
#elif defined(CONFIG_ARM64)
static __always_inline enum bee_argument bee_arch_syscall(struct bee_syscall *call)
{
	const struct pt_regs *regs = task_pt_regs(current);
	int number = regs->syscallno;

	if (compat_user_mode(regs)) {
		bee_set_syscall(call, BEE_ABI_ARM, number, (u32)regs->orig_x0, regs->regs[1],
				regs->regs[2]);
		return bee_argument_32(number, BEE_ARM_PPOLL);
	}
	bee_set_syscall(call, BEE_ABI_ARM64, number, regs->orig_x0, regs->regs[1], regs->regs[2]);
	if (number == __NR_futex)
		return BEE_ARGUMENT_FUTEX;
	return number == __NR_ppoll ? BEE_ARGUMENT_POLL : BEE_ARGUMENT_PLAIN;
}
#elif defined(CONFIG_ARM)
/* The kernel keeps no mark of being in a call. Any other entry saves -1 for the first argument. */
static __always_inline enum bee_argument bee_arch_syscall(struct bee_syscall *call)
{
	const struct pt_regs *regs = task_pt_regs(current);
	long first = regs->ARM_ORIG_r0, number = regs->ARM_r7;

	if (first != regs->ARM_r0 || (first == -1 && number != __NR_wait4))
		number = -1;
	bee_set_syscall(call, BEE_ABI_ARM, number, first, regs->ARM_r1, regs->ARM_r2);
	return bee_argument_32(number, BEE_ARM_PPOLL);
}
#else
enum bee_argument bee_arch_syscall(struct bee_syscall *call);
#endif

#endif
