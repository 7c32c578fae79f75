/* SPDX-License-Identifier: GPL-2.0-only */
/* The system call that the current task is in, from its saved registers, in any context. */
#ifndef BEE_ARCH_SYSCALL_H
#define BEE_ARCH_SYSCALL_H

#include <linux/compat.h>
#include <linux/fdtable.h>
#include <asm/unistd.h>

#include "arch/arch.h"

/* Where a call's first argument leads, if it is no descriptor itself. */
enum bee_argument { BEE_ARGUMENT_PLAIN, BEE_ARGUMENT_FUTEX, BEE_ARGUMENT_POLL };

/* The kernel's headers number only its own ABI's calls. */
static __always_inline enum bee_argument bee_argument_32(long number, long ppoll)
{
	if (number == 240 || number == 422) /* futex, and with 64-bit time */
		return BEE_ARGUMENT_FUTEX;
	return number == 168 || number == ppoll || number == 414 ? BEE_ARGUMENT_POLL :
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
	call->second = unlikely(number < 0) ? instruction_pointer(task_pt_regs(current)) : second;
	call->third = third;
}

#if defined(CONFIG_X86)
#define bee_saved_sp(task) ((task)->thread.sp)
#else
#define bee_saved_sp thread_saved_sp
#endif

/*
 * Whether another thread may have put @file in a sleeper's table under its call. A call that uses it
 * keeps the file's address on the kernel stack, with flags in two low bits, or else its socket's.
 * Under task_lock(), while the task has a table.
 */
static inline bool bee_arch_may_be_new(struct task_struct *task, struct file *file)
{
	const unsigned long *word = (void *)bee_saved_sp(task);
	const void *socket = S_ISSOCK(file_inode(file)->i_mode) ? file->private_data : file;

	if (atomic_read(&task->files->count) == 1)
		return false;
	for (; (void *)word >= task->stack && word < (unsigned long *)task_pt_regs(task); word++) {
		const void *value = (void *)(READ_ONCE_NOCHECK(*word) & ~3UL);

		if (value == file || value == socket)
			return false;
	}
	return true;
}

#if defined(CONFIG_X86)
#ifndef in_ia32_syscall /* a macro from 4.9; before, only int 0x80 in 64-bit code is mistaken */
#define in_ia32_syscall() (!user_64bit_mode(task_pt_regs(current)))
#endif

static __always_inline enum bee_argument bee_arch_syscall(struct bee_syscall *call)
{
	const struct pt_regs *regs = task_pt_regs(current);
	long number = regs->orig_ax;

	if (unlikely(in_ia32_syscall())) {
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
#else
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
#endif

#endif
