// SPDX-License-Identifier: GPL-2.0-only
/* Switches and wakings. These are always the whole machine's: the filter limits only stacks. */
#include <trace/events/sched.h>

#include "probes.h"
#include "task.h"

/* The same precedence as in the kernel's own report of a switch. */
static enum bee_state translate_state(unsigned int state, const struct task_struct *task)
{
	if (likely(state == TASK_INTERRUPTIBLE && !task->exit_state))
		return BEE_STATE_SLEEPING;
	if ((state & TASK_IDLE) == TASK_IDLE)
		return BEE_STATE_IDLE;
	if (state & TASK_PARKED)
		return BEE_STATE_PARKED;
	if (task->exit_state)
		return task->exit_state & EXIT_ZOMBIE ? BEE_STATE_ZOMBIE : BEE_STATE_DEAD;
	if (state & __TASK_TRACED)
		return BEE_STATE_TRACED;
	if (state & __TASK_STOPPED)
		return BEE_STATE_STOPPED;
	if (state & TASK_INTERRUPTIBLE)
		return BEE_STATE_SLEEPING;
	return state & ~TASK_WAKING ? BEE_STATE_UNINTERRUPTIBLE : BEE_STATE_RUNNABLE;
}

/* Runs under the runqueue lock with interrupts off, while @prev is still current. */
static void on_switch(void *data, bool preempt, struct task_struct *prev,
		      struct task_struct *next BEE_SWITCH_STATE_PARAMETER)
{
	enum bee_state state = preempt ? BEE_STATE_PREEMPTED :
					 translate_state(bee_switch_state(prev), prev);
	const struct bee_session *session = data;
	struct bee_task_record *record;
	struct bee_ring *ring;
	unsigned long flags;

	ring = bee_ring_enter(session->rings[BEE_RING_EVENTS], BEE_CLASS_SCHED, &flags);
	if (!ring)
		return;
	record = bee_task_reserve(ring, BEE_CLASS_SCHED, next, sizeof(*record));
	if (record)
		bee_ring_commit(ring, &record->header, BEE_RECORD_SWITCH, state, 0,
				sizeof(*record));
	bee_ring_leave(ring, flags);
}

static enum bee_context current_context(void)
{
	if (hardirq_count())
		return BEE_CONTEXT_HARDIRQ;
	return in_serving_softirq() ? BEE_CONTEXT_SOFTIRQ : BEE_CONTEXT_TASK;
}

/* Runs in the waker's context, which may be an interrupt, under @task's pi_lock. */
static void on_waking(void *data, struct task_struct *task)
{
	const struct bee_session *session = data;
	struct bee_task_record *record;
	struct bee_ring *ring;
	unsigned long flags;

	ring = bee_ring_enter(session->rings[BEE_RING_EVENTS], BEE_CLASS_SCHED, &flags);
	if (!ring)
		return;
	record = bee_task_reserve(ring, BEE_CLASS_SCHED, task, sizeof(*record));
	if (record)
		bee_ring_commit(ring, &record->header, BEE_RECORD_WAKING, current_context(),
				task_cpu(task), sizeof(*record));
	bee_ring_leave(ring, flags);
}

const struct bee_probe bee_sched_probes[] = {
	BEE_PROBE(sched_switch, BEE_SOURCE_SCHED, on_switch),
	BEE_PROBE(sched_waking, BEE_SOURCE_SCHED, on_waking),
	{},
};
