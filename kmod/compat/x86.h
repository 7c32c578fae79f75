/* SPDX-License-Identifier: GPL-2.0-only */
/* How older x86 kernels differ. */
#ifndef BEE_COMPAT_X86_H
#define BEE_COMPAT_X86_H

#include <linux/kallsyms.h>

#include "compat/compat.h"

#ifdef BEE_HAVE_X86_UNWIND
#include <asm/unwind.h>
#endif

#ifndef BEE_HAVE_X86_CR3_ADDRESS
#define read_cr3_pa() (IS_ENABLED(CONFIG_X86_32) ? read_cr3() : read_cr3() & PHYSICAL_PAGE_MASK)
#endif

#ifndef BEE_HAVE_X86_UNWIND_ERROR
#define unwind_error(state) false
#endif

#ifdef CONFIG_UNWINDER_ORC
#include <asm/switch_to.h>

/*
 * Before 5.10, a sleeper's walk starts below the registers that the switch pushed. That goes astray
 * if __schedule() has no frame pointer, as with gcc 10 and later. So no frame is skipped until that
 * has been put right.
 */
static inline void bee_unwind_start(struct unwind_state *state, struct task_struct *task,
				    struct pt_regs *regs)
{
	bool sleeps = task != current;

	unwind_start(state, task, regs, sleeps ? (unsigned long *)task->thread.sp - 1 : NULL);
	if (sleeps && state->sp == task->thread.sp)
		state->sp += sizeof(struct inactive_task_frame);
}
#elif defined(CONFIG_FRAME_POINTER) && defined(BEE_HAVE_X86_UNWIND) && \
	!defined(BEE_HAVE_X86_UNWIND_ERROR) && !defined(BEE_HAVE_X86_PARTIAL_REGS)
#include <asm/switch_to.h>

/* In 4.9, it starts above __schedule(), although the switch has left a frame that leads there. */
static inline void bee_unwind_start(struct unwind_state *state, struct task_struct *task,
				    struct pt_regs *regs)
{
	struct inactive_task_frame *frame = (void *)task->thread.sp;

	unwind_start(state, task, regs, NULL);
	if (task != current && (unsigned long)state->bp == frame->bp)
		state->bp = &frame->bp;
}
#else
#define bee_unwind_start(state, task, regs) unwind_start(state, task, regs, NULL)
#endif

/* In older kernels the entries of 32-bit system calls have no ORC data, and so end in an error. */
#ifdef CONFIG_UNWINDER_ORC
#define bee_unwound_to_entry(state) ((state)->sp == (unsigned long)task_pt_regs((state)->task))
#elif defined(BEE_HAVE_X86_PARTIAL_REGS)
/* EL 7 calls it an error to meet any interrupt or fault, or the way back to user mode. */
static inline bool bee_unwound_to_entry(const struct unwind_state *state)
{
	struct pt_regs *user = task_pt_regs(state->task);
	const unsigned long *last = state->bp;

	if (!state->orig_sp) /* It found no frame at all. */
		return false;
	/* On top of the task's stack, above the idle loop, or on top of an interrupt of user code. */
	return ((void *)(last + 3) >= (void *)user && (void *)last < (void *)(user + 1)) ||
	       !last[0] || last[2] == (unsigned long)&user->bp;
}
#else
#define bee_unwound_to_entry(state) false
#endif

#ifdef BEE_HAVE_X86_PARTIAL_REGS
/* A register's slot that holds such an address was not saved, and a call has used it. */
#define bee_is_kernel_code(word) ((word) >= __START_KERNEL && (word) < MODULES_VADDR)
#else
#define bee_is_kernel_code(word) false
#endif

#ifdef BEE_HAVE_X86_FSBASE
#define bee_fs_base(task) ((task)->thread.fsbase)
#else
#define bee_fs_base(task) ((task)->thread.fs)
#endif

/* While a vsyscall is emulated, any fault on user memory, ours too, becomes a SIGSEGV. */
#if defined(BEE_HAVE_X86_THREAD_SIGNALS_FAULTS)
#define bee_faults_send_signal() (current->thread.sig_on_uaccess_err)
#elif defined(BEE_HAVE_X86_INFO_SIGNALS_FAULTS)
#define bee_faults_send_signal() (current_thread_info()->sig_on_uaccess_error)
#else
#define bee_faults_send_signal() false
#endif

/*
 * Whether system calls may leave bx, bp and r12 to r15 unsaved. No header tells, and the quick way
 * in was taken out of several older series, so look for its label. Process context.
 */
static inline bool bee_has_quick_syscalls(void)
{
#ifdef CONFIG_ARCH_HAS_SYSCALL_WRAPPER /* These take their arguments from a whole pt_regs. */
	return false;
#else
	return !IS_ENABLED(CONFIG_KALLSYMS) || kallsyms_lookup_name("entry_SYSCALL_64_fastpath");
#endif
}

#endif
