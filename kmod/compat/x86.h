/* SPDX-License-Identifier: GPL-2.0-only */
/* How older x86 kernels differ. */
#ifndef BEE_COMPAT_X86_H
#define BEE_COMPAT_X86_H

#include <linux/version.h>

#include "compat/compat.h"

#ifdef BEE_HAVE_X86_UNWIND
#include <asm/unwind.h>
#endif

#ifndef BEE_HAVE_X86_CR3_ADDRESS
#define read_cr3_pa() (read_cr3() & PHYSICAL_PAGE_MASK)
#endif

#ifndef BEE_HAVE_X86_UNWIND_ERROR
#define unwind_error(state) false
#endif

/* In older kernels the entries of 32-bit system calls have no ORC data, and so end in an error. */
#ifdef CONFIG_UNWINDER_ORC
#define bee_unwound_to_entry(state) ((state)->sp == (unsigned long)task_pt_regs((state)->task))
#else
#define bee_unwound_to_entry(state) false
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

/* No header shows the rest, so they go by version. Each errs on the safe side of a backport. */
#define BEE_VERSION_IS_IN(from, below) \
	(LINUX_VERSION_CODE >= (from) && LINUX_VERSION_CODE < (below))

/* System calls may leave bx, bp and r12 to r15 unsaved. Two stable series ended that early. */
#define BEE_HAS_QUICK_SYSCALLS                                                      \
	(LINUX_VERSION_CODE < KERNEL_VERSION(4, 16, 0) &&                           \
	 !BEE_VERSION_IS_IN(KERNEL_VERSION(4, 9, 115), KERNEL_VERSION(4, 10, 0)) && \
	 !BEE_VERSION_IS_IN(KERNEL_VERSION(4, 14, 177), KERNEL_VERSION(4, 15, 0)))

/* copy_from_user_nmi() takes the vmalloc lock, which the interrupted code may hold. */
#define BEE_NMI_COPY_MAY_LOCK                    \
	(IS_ENABLED(CONFIG_HARDENED_USERCOPY) && \
	 BEE_VERSION_IS_IN(KERNEL_VERSION(5, 19, 0), KERNEL_VERSION(6, 0, 0)))

/* The copy that we use checks that the page tables are the current task's. */
#define BEE_NMI_COPY_CHECKS_MM \
	(LINUX_VERSION_CODE >= KERNEL_VERSION(4, 19, 0) && !BEE_NMI_COPY_MAY_LOCK)

#endif
