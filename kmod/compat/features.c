// SPDX-License-Identifier: GPL-2.0-only
/* Never linked. Each section that compiles defines BEE_HAVE_<its name> in found.h. */
#include <linux/types.h>

#ifdef TRY_VM_FLAGS_CLEAR /* 6.3 */
#include <linux/mm.h>
void *const check = vm_flags_clear;
#endif

#ifdef TRY_SWITCH_PREV_STATE /* 5.18 */
#include <trace/events/sched.h>
void (*const check)(void (*)(void *, bool, struct task_struct *, struct task_struct *,
			     unsigned int)) = check_trace_callback_type_sched_switch;
#endif

#ifdef TRY_UNDERSCORED_STATE /* 5.14 */
#include <linux/sched.h>
const size_t check = offsetof(struct task_struct, __state);
#endif

#ifdef TRY_LOCKDOWN /* 5.4 */
#include <linux/security.h>
const int check = LOCKDOWN_PERF + sizeof(security_locked_down(LOCKDOWN_PERF));
#endif
