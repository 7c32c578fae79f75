// SPDX-License-Identifier: GPL-2.0-only
/* /proc/PID/stack is no substitute: it hides the scheduler's frames, and on Arm all of them. */
#include "sleeper.h"

#include <linux/delay.h>

#include "compat/mmap_lock.h"
#include "filter.h"
#include "thread_stack.h"

#define MAPPING_TRIES 3

/* Under its pi_lock. A task that is half woken, or was preempted on its way to sleep, needs no waker. */
static bool needs_waker(struct task_struct *task)
{
	unsigned int state = bee_task_state(task);

	if (state == TASK_RUNNING || state == TASK_WAKING)
		return false;
	smp_rmb(); /* This and the next pair with the runqueue lock, as in try_to_wake_up(). */
	if (task_is_runnable(task))
		return false;
	smp_rmb(); /* A task leaves its queue before it leaves its CPU. */
	return !bee_task_is_on_cpu(task);
}

static void walk_kernel_stack(struct task_struct *task, struct bee_sleeper *sleeper)
{
	bool is_whole = false;
	unsigned long flags;

	/* A task gives up its fs under this lock, and its kernel stack only later. */
	task_lock(task);
	/* A waker needs this one, so the stack stands still. */
	raw_spin_lock_irqsave(&task->pi_lock, flags);
	if (task->fs && needs_waker(task))
		sleeper->nr_kernel_frames = bee_arch_sleeping_stack(
			task, sleeper->kernel_frames, BEE_MAX_KERNEL_FRAMES, &is_whole);
	raw_spin_unlock_irqrestore(&task->pi_lock, flags);
	task_unlock(task);
	sleeper->flags = is_whole ? 0 : BEE_STACK_KERNEL_CUT;
}

static void find_user_stack(struct mm_struct *mm, struct bee_sleeper *sleeper)
{
	unsigned int tries = MAPPING_TRIES;
	struct bee_range range;

	while (!bee_find_memory(mm, sleeper->sp, &range) && --tries)
		msleep(1);
	sleeper->stack_start = range.start;
	sleeper->stack_end = range.end;
}

int bee_sleeper_describe(const struct bee_session *session, struct bee_sleeper *sleeper)
{
	struct mm_struct *mm = NULL;
	struct task_struct *task;

	sleeper->stack_start = sleeper->stack_end = sleeper->nr_kernel_frames = 0;
	rcu_read_lock();
	task = bee_filter_find_task(session, sleeper->tid);
	if (task) {
		walk_kernel_stack(task, sleeper);
		mm = get_task_mm(task);
	}
	rcu_read_unlock();
	if (mm) {
		find_user_stack(mm, sleeper);
		mmput(mm);
	}
	return task ? 0 : -ESRCH;
}
