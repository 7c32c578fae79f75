// SPDX-License-Identifier: GPL-2.0-only
/* Switches and wakings. These are always the whole machine's: the filter limits only stacks. */
#include <linux/perf_event.h>
#include <trace/events/sched.h>

#include "probes.h"
#include "stack.h"
#include "syscall.h"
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

/* On their own CPU with interrupts off, which is how perf itself reads them. */
static void write_counters(const struct bee_session *session)
{
	const struct bee_cpu *cpu = this_cpu_ptr(session->cpus);
	struct bee_counters_record *record;
	struct bee_ring *ring;
	unsigned long flags;
	unsigned int i;

	if (READ_ONCE(cpu->is_spared))
		return;
	ring = bee_ring_enter(session->rings[BEE_RING_EVENTS], BEE_CLASS_SCHED, &flags);
	if (!ring)
		return;
	record = bee_ring_reserve(ring, BEE_CLASS_SCHED, sizeof(*record));
	if (record) {
		rcu_read_lock();
		for (i = 0; i < BEE_MAX_COUNTERS; i++) {
			struct perf_event *counter = rcu_dereference(cpu->counters[i]);

			if (counter && counter->state == PERF_EVENT_STATE_ACTIVE)
				counter->pmu->read(counter);
			record->counts[i] = counter ? local64_read(&counter->count) : 0;
		}
		rcu_read_unlock();
		bee_ring_commit(ring, &record->header, BEE_RECORD_COUNTERS, 0, 0, sizeof(*record));
	}
	bee_ring_leave(ring, flags);
}

/* Not of the reader and its helpers, whose every wakeup would otherwise make more work for them. */
static __always_inline bool wants_stack(const struct bee_session *session, enum bee_source source)
{
	if (!(session->config.sources & source) || !current->pid)
		return false;
	if (session->followed)
		return current->tgid != session->reader_tgid &&
		       bee_filter_follows(session, current);
	return !current->mm || rcu_access_pointer(current->mm->exe_file) != session->reader_program;
}

/*
 * Inlined into the probe, so that a stack starts with the probe's caller. With a constant
 * @with_stack, a plain record takes fewer instructions.
 */
static __always_inline void write_record(const struct bee_session *session,
					 enum bee_record_type type, u8 detail, u16 number,
					 struct task_struct *task, bool with_stack)
{
	bool with_call = with_stack && type == BEE_RECORD_SWITCH && number;
	u32 size_bytes = sizeof(struct bee_task_record) + with_call * sizeof(struct bee_syscall);
	struct bee_task_record *record;
	struct bee_ring *ring;
	unsigned long flags;

	ring = bee_ring_enter(session->rings[BEE_RING_EVENTS], BEE_CLASS_SCHED, &flags);
	if (!ring)
		return;
	if (with_stack) {
		const struct bee_stack_origin origin = {
			.class = BEE_CLASS_SCHED,
			.caller = _RET_IP_,
			.hook = BEE_CALL_SITE(),
			.probe_frame = __builtin_frame_address(0),
			.is_urgent = true,
			.is_preempted = type == BEE_RECORD_SWITCH && detail <= BEE_STATE_RUNNABLE,
		};

		record = bee_stack_reserve(ring, &origin, &size_bytes);
	} else {
		record = bee_ring_reserve(ring, BEE_CLASS_SCHED, size_bytes);
	}
	if (likely(record)) {
		struct bee_syscall *call = (void *)(record + 1);
		const struct bee_stack *stack = (void *)(call + 1);

		if (with_call)
			memset(call, 0, offsetof(struct bee_syscall, first));
		/* Only a thread that runs a program, and is no outsider, has either. */
		if (with_call && (stack->user_memo || stack->abi))
			bee_syscall_describe(session, call);
		record->tid = bee_task_tid(session, current);
		bee_task_describe(session, task, &record->task);
		bee_ring_commit(ring, &record->header, type, detail, number, size_bytes);
	}
	bee_ring_leave(ring, flags);
}

/* Runs under the runqueue lock with interrupts off, while @prev is still current. */
static void on_switch(void *data, BEE_SWITCH_PREEMPT_PARAMETER struct task_struct *prev,
		      struct task_struct *next BEE_SWITCH_STATE_PARAMETER)
{
	enum bee_state state = bee_switch_preempts() ?
				       BEE_STATE_PREEMPTED :
				       translate_state(bee_switch_state(prev), prev);
	const struct bee_session *session = data;
	bool with_call = state > BEE_STATE_RUNNABLE &&
			 session->config.sources & BEE_SOURCE_SYSCALLS;

	bee_arch_see_switch(_RET_IP_);
	if (unlikely(session->config.nr_counters))
		write_counters(session);
	if (wants_stack(session, BEE_SOURCE_OFFCPU_STACKS) &&
	    (!prev->exit_state || state == BEE_STATE_PREEMPTED))
		write_record(session, BEE_RECORD_SWITCH, state, with_call, next, true);
	else
		write_record(session, BEE_RECORD_SWITCH, state, 0, next, false);
}

static enum bee_context current_context(void)
{
	if (hardirq_count())
		return BEE_CONTEXT_HARDIRQ;
	return in_serving_softirq() ? BEE_CONTEXT_SOFTIRQ : BEE_CONTEXT_TASK;
}

/*
 * Runs in the waker's context, under @task's pi_lock. In an interrupt it takes no stack, which would
 * be that of a bystander.
 */
static void on_waking(void *data, struct task_struct *task BEE_WAKING_PARAMETER)
{
	enum bee_context context = bee_waker_is_elsewhere(task) ? BEE_CONTEXT_UNKNOWN :
								  current_context();

	if (wants_stack(data, BEE_SOURCE_WAKER_STACKS) && context == BEE_CONTEXT_TASK)
		write_record(data, BEE_RECORD_WAKING, context, task_cpu(task), task, true);
	else
		write_record(data, BEE_RECORD_WAKING, context, task_cpu(task), task, false);
}

/* Runs in any context but NMI, under @task's pi_lock or its runqueue's lock. */
static void on_migrate(void *data, struct task_struct *task, int to_cpu)
{
	const u32 size_bytes = sizeof(struct bee_task_record) + sizeof(u64);
	const struct bee_session *session = data;
	struct bee_task_record *record;
	struct bee_ring *ring;
	unsigned long flags;

	if (task_cpu(task) == to_cpu)
		return;
	ring = bee_ring_enter(session->rings[BEE_RING_EVENTS], BEE_CLASS_SCHED, &flags);
	if (!ring)
		return;
	record = bee_task_reserve(ring, BEE_CLASS_SCHED, task, size_bytes);
	if (record) {
		*(u64 *)(record + 1) = task_cpu(task);
		bee_ring_commit(ring, &record->header, BEE_RECORD_MIGRATE, 0, to_cpu, size_bytes);
	}
	bee_ring_leave(ring, flags);
}

const struct bee_probe bee_sched_probes[] = {
	BEE_PROBE(sched_switch, BEE_SOURCE_SCHED, on_switch),
	BEE_WAKING_PROBE(BEE_SOURCE_SCHED, on_waking),
	BEE_PROBE(sched_migrate_task, BEE_SOURCE_SCHED, on_migrate),
	{},
};
