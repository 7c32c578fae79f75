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

#ifdef TRY_TASK_IS_RUNNABLE /* 6.12 */
#include <linux/sched.h>
void *const check = task_is_runnable;
#endif

#ifdef TRY_MMAP_LOCK /* 5.8 */
#include <linux/mm.h>
void *const check = mmap_read_trylock;
#endif

#ifdef TRY_LOCKDOWN /* 5.4 */
#include <linux/security.h>
const int check = LOCKDOWN_PERF + sizeof(security_locked_down(LOCKDOWN_PERF));
#endif

#ifdef TRY_WIDE_CLONE_FLAGS /* 6.18 */
#include <linux/sched.h>
#include <trace/events/task.h>
void (*const check)(void (*)(void *, struct task_struct *,
			     u64)) = check_trace_callback_type_task_newtask;
#endif

#ifdef TRY_EXIT_GROUP_DEAD /* 6.16 */
#include <trace/events/sched.h>
void (*const check)(void (*)(void *, struct task_struct *,
			     bool)) = check_trace_callback_type_sched_process_exit;
#endif

#ifdef TRY_HRTIMER_SETUP /* 6.13 */
#include <linux/hrtimer.h>
void *const check = hrtimer_setup;
#endif

#ifdef TRY_HARD_HRTIMERS /* 5.4, and the real-time patches from 4.14 */
#include <linux/hrtimer.h>
const int check = HRTIMER_MODE_ABS_PINNED_HARD;
#endif

#ifdef TRY_IRQSAFE_HRTIMERS /* the real-time patches before 4.14 */
#include <linux/hrtimer.h>
const size_t check = offsetof(struct hrtimer, irqsafe);
#endif

#ifdef TRY_CPUS_MASK /* 5.3 */
#include <linux/sched.h>
const size_t check = offsetof(struct task_struct, cpus_mask);
#endif

#ifdef TRY_IPI_SEND /* 6.4 */
#include <linux/cpumask.h>
#include <trace/events/ipi.h>
void *const check = check_trace_callback_type_ipi_send_cpu;
#endif

#ifdef TRY_WORK_END_FUNCTION /* 5.6 */
#include <trace/events/workqueue.h>
void (*const check)(void (*)(void *, struct work_struct *,
			     work_func_t)) = check_trace_callback_type_workqueue_execute_end;
#endif

#ifdef TRY_STACK_TRACE_SAVE /* 5.2 */
#include <linux/stacktrace.h>
void *const check = stack_trace_save;
#endif

#ifdef TRY_CHECKED_USER_ACCESS /* 5.0 */
#include <linux/sched.h>
#include <linux/uaccess.h>
bool check(const void __user *from)
{
	return user_access_begin(from, 1);
}
#endif

#ifdef TRY_POLL_T /* 4.16 */
__poll_t check;
#endif

#ifdef TRY_PERF_KNOWS_ONLINE /* 4.13 */
#include <linux/perf_event.h>
const size_t check = offsetof(struct perf_cpu_context, online);
#endif

#ifdef TRY_RAW_COPY /* 4.12 */
#include <linux/uaccess.h>
unsigned long check(void *to, const void __user *from)
{
	return raw_copy_from_user(to, from, 1);
}
#endif

#ifdef TRY_SPLIT_SCHED_HEADERS /* 4.11 */
#include <linux/sched/task_stack.h>
#endif

#ifdef TRY_RAW_FRAGMENTS /* 4.8 */
#include <linux/perf_event.h>
const size_t check = offsetof(struct perf_raw_record, frag);
#endif

#ifdef TRY_PERF_RELEASES_CHILDREN /* 4.5, in the change that brought this state */
#include <linux/perf_event.h>
const int check = PERF_EVENT_STATE_DEAD;
#endif

#ifdef TRY_OLD_TRACEPOINTS /* before 3.15, when a probe was registered by name */
#include <linux/tracepoint.h>
int (*const check)(const char *, void *, void *) = tracepoint_probe_register;
#endif

#ifdef TRY_BASELINE /* 4.3: the newest things that have no stand-in here */
#include <linux/perf_event.h>
#include <linux/string.h>
u64 check(const char *from)
{
	char to[8];

	return strscpy(to, from, sizeof(to)) + ktime_get_mono_fast_ns() + PERF_RECORD_SWITCH;
}
#endif
