/* SPDX-License-Identifier: GPL-2.0-only */
/* The rest of the module is written for the newest kernels. These bring older ones up to them. */
#ifndef BEE_COMPAT_COMPAT_H
#define BEE_COMPAT_COMPAT_H

#include <linux/mm.h>
#include <linux/sched.h>
#include <linux/sched/signal.h>
#include <linux/sched/task_stack.h>
#include <linux/security.h>

#include "compat/found.h"

#ifndef CONFIG_PERF_EVENTS
#error "beeprof needs a kernel built with CONFIG_PERF_EVENTS"
#endif
#if !defined(CONFIG_X86_64) && !defined(CONFIG_ARM64) && !defined(CONFIG_ARM)
#error "beeprof supports x86-64, arm64 and 32-bit Arm kernels"
#endif

#ifndef BEE_HAVE_VM_FLAGS_CLEAR
#define vm_flags_clear(vma, bits) ((vma)->vm_flags &= ~(bits))
#endif

#ifndef PF_IO_WORKER /* 5.5 */
#define PF_IO_WORKER 0
#endif
#ifndef PF_USER_WORKER /* 6.4 */
#define PF_USER_WORKER 0
#endif

#ifdef BEE_HAVE_SWITCH_PREV_STATE
#define BEE_SWITCH_STATE_PARAMETER , unsigned int prev_state
#define bee_switch_state(prev) prev_state
#else
#define BEE_SWITCH_STATE_PARAMETER
#ifdef BEE_HAVE_UNDERSCORED_STATE
#define bee_switch_state(prev) READ_ONCE((prev)->__state)
#else
#define bee_switch_state(prev) READ_ONCE((prev)->state)
#endif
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
