/* SPDX-License-Identifier: GPL-2.0-only */
/* The system call that the current task is in, from its saved registers. Any context. */
#ifndef BEE_ARCH_SYSCALL_H
#define BEE_ARCH_SYSCALL_H

#include <linux/compat.h>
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
	call->second = second;
	call->third = third;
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
