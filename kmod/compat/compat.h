/* SPDX-License-Identifier: GPL-2.0-only */
/* The rest of the module is written for the newest kernels. These bring older ones up to them. */
#ifndef BEE_COMPAT_COMPAT_H
#define BEE_COMPAT_COMPAT_H

#include <linux/hardirq.h>
#include <linux/magic.h>
#include <linux/mm.h>
#include <linux/poll.h>
#include <linux/sched.h>
#include <linux/security.h>
#include <linux/uaccess.h>

#include "compat/found.h"

#ifndef BEE_HAVE_BASELINE
#error "beeprof needs Linux 4.4 or later, or an older kernel with as much backported as EL 7.9 has"
#endif

/* These two come together, and only EL 7's kind of them has been seen to. */
#if !defined(BEE_HAVE_OLD_TRACEPOINTS) && !defined(BEE_HAVE_X86_PARTIAL_REGS)
#define BEE_KERNEL_LIMITS 0
#elif defined(BEE_HAVE_OLD_TRACEPOINTS) && defined(BEE_HAVE_X86_PARTIAL_REGS) && \
	defined(BEE_HAVE_X86_UNWIND) && defined(CONFIG_COMPAT) && defined(CONFIG_FRAME_POINTER)
#define BEE_KERNEL_LIMITS (BEE_LIMIT_REGISTERS | (IS_ENABLED(CONFIG_SMP) ? BEE_LIMIT_WAKERS : 0))
#else
#error "Of the kernels before Linux 4.4, beeprof works only with EL 7.9's for x86-64"
#endif

#ifdef BEE_HAVE_SPLIT_SCHED_HEADERS
#include <linux/sched/signal.h>
#include <linux/sched/task_stack.h>
#endif

#ifdef CONFIG_PREEMPT_RT_FULL /* its name in the patch sets before 5.3 */
#define CONFIG_PREEMPT_RT 1
#endif

#ifndef BEE_HAVE_POLL_T
#define __poll_t unsigned int
#endif
#ifndef EPOLLIN /* 4.12 */
#define EPOLLIN POLLIN
#define EPOLLRDNORM POLLRDNORM
#endif

/* The part of a perf_raw_record that has a size and data. */
#ifdef BEE_HAVE_RAW_FRAGMENTS
#define bee_raw_fragment(raw) (&(raw)->frag)
#else
#define bee_raw_fragment(raw) (raw)
#endif

#ifndef BEE_HAVE_RAW_COPY
#define raw_copy_from_user __copy_from_user_inatomic
#endif

#ifndef BEE_HAVE_VM_FLAGS_CLEAR
#define vm_flags_clear(vma, bits) ((vma)->vm_flags &= ~(bits))
#endif

#ifdef BEE_HAVE_CPUS_MASK
#define bee_task_affinity(task) (&(task)->cpus_mask)
#else
#define bee_task_affinity(task) (&(task)->cpus_allowed)
#endif

#ifndef TASK_IDLE /* 4.2. No state has this bit. */
#define TASK_IDLE (TASK_UNINTERRUPTIBLE | 1 << 30)
#endif

#ifndef PF_IO_WORKER /* 5.5 */
#define PF_IO_WORKER 0
#endif
#ifndef PF_USER_WORKER /* 6.4 */
#define PF_USER_WORKER 0
#endif

#ifdef BEE_HAVE_UNDERSCORED_STATE
#define bee_task_state(task) READ_ONCE((task)->__state)
#else
#define bee_task_state(task) READ_ONCE((task)->state)
#endif

#ifndef BEE_HAVE_TASK_IS_RUNNABLE
#define task_is_runnable(task) READ_ONCE((task)->on_rq)
#endif

#ifdef CONFIG_SMP
/* Pairs with the scheduler's release, once the task's registers are saved. */
#define bee_task_is_on_cpu(task) smp_load_acquire(&(task)->on_cpu)
#else
#define bee_task_is_on_cpu(task) ((task) == current)
#endif

#ifdef BEE_HAVE_SWITCH_PREV_STATE
#define BEE_SWITCH_STATE_PARAMETER , unsigned int prev_state
/* Some kernels give a sleeping state for a task that a signal has kept from sleeping. */
#define bee_switch_state(prev) (task_is_running(prev) ? TASK_RUNNING : prev_state)
#else
#define BEE_SWITCH_STATE_PARAMETER
#define bee_switch_state(prev) bee_task_state(prev)
#endif

#ifdef BEE_HAVE_WIDE_CLONE_FLAGS
typedef u64 bee_clone_flags_t;
#else
typedef unsigned long bee_clone_flags_t;
#endif

#ifdef BEE_HAVE_EXIT_GROUP_DEAD
#define BEE_EXIT_GROUP_PARAMETER , bool group_dead
#else
#define BEE_EXIT_GROUP_PARAMETER
#endif

struct pool_workqueue; /* The tracepoints of older kernels use it undeclared. */

#ifdef BEE_HAVE_WORK_END_FUNCTION
#define BEE_WORK_END_PARAMETER , work_func_t function
#else
#define BEE_WORK_END_PARAMETER
#endif

/* Before, a released counter's inherited copies lived on, and would call a handler that is gone. */
#ifdef BEE_HAVE_PERF_RELEASES_CHILDREN
#define BEE_CAN_BIND_TO_TASKS true
#else
#define BEE_CAN_BIND_TO_TASKS false
#endif

/* Before, a counter that was made while its CPU went offline could never be taken off it. */
#ifdef BEE_HAVE_PERF_KNOWS_ONLINE
#define bee_hold_cpus_for_perf() barrier()
#define bee_release_cpus_for_perf() barrier()
#else
#define bee_hold_cpus_for_perf() get_online_cpus()
#define bee_release_cpus_for_perf() put_online_cpus()
#endif

/* From 5.3 until a fix in 5.8, d_path() takes a mutex for a dma-buf. */
#ifdef DMA_BUF_MAGIC
#define bee_naming_may_sleep(file) (file_inode(file)->i_sb->s_magic == DMA_BUF_MAGIC)
#else
#define bee_naming_may_sleep(file) false
#endif

static inline bool bee_kernel_is_confidential(void)
{
#ifdef BEE_HAVE_LOCKDOWN
	return security_locked_down(LOCKDOWN_PERF);
#else
	return false;
#endif
}

#endif
