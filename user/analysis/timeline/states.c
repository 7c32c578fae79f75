// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/timeline/states.h"

#include "analysis/timeline/gaps.h"

static struct bee_thread_status *status_of(struct bee_states *states, uint32_t thread)
{
	struct bee_thread_status *status = bee_vec_slot(&states->threads, thread);

	status->now.thread = thread;
	return status;
}

static void end_stay(struct bee_thread_status *status, uint64_t time_ns)
{
	if (time_ns - status->queued_ns >= status->longest_stay_ns) {
		status->longest_stay_ns = time_ns - status->queued_ns;
		status->now.cpu = status->queue_cpu;
	}
	status->queued_ns = time_ns;
}

static void report(struct bee_states *states, struct bee_thread_status *status, uint64_t time_ns,
		   enum bee_ending ending)
{
	struct bee_interval *now = &status->now;

	now->end_ns = BEE_MAX(time_ns, now->start_ns);
	now->ending = ending;
	if (status->has_migrated)
		end_stay(status, now->end_ns);
	if (now->activity == BEE_UNKNOWN && now->end_ns == now->start_ns)
		return;
	if (now->activity != BEE_ABSENT && states->on_interval)
		states->on_interval(states->context, now);
}

/* While any CPU loses switches, a thread that holds no other might be doing anything there. */
static void begin(struct bee_states *states, struct bee_thread_status *status,
		  enum bee_activity activity, uint32_t cpu, uint32_t stack, uint64_t time_ns)
{
	if (states->nr_gaps && activity != BEE_RUNNING && activity != BEE_ABSENT) {
		activity = BEE_UNKNOWN;
		stack = 0;
	}
	status->now = (struct bee_interval){ status->now.thread, activity, .cpu = cpu,
					     .stack = stack, .start_ns = time_ns };
	status->queue_cpu = cpu;
	status->queued_ns = time_ns;
	status->longest_stay_ns = 0;
	status->has_migrated = false;
	status->was_seen = true;
}

static void forget(struct bee_states *states, struct bee_thread_status *status, uint64_t time_ns)
{
	if (status->now.activity == BEE_ABSENT || status->now.activity == BEE_UNKNOWN)
		return;
	report(states, status, time_ns, BEE_ENDED_BY_LOSS);
	begin(states, status, BEE_UNKNOWN, status->now.cpu, 0, time_ns);
}

/* An event contradicts the interval, so the event that ended it was never seen. */
static void distrust(struct bee_states *states, struct bee_thread_status *status)
{
	if (status->now.activity == BEE_RUNNING)
		states->cpus.at[status->now.cpu] = (struct bee_cpu_status){
			.is_in_gap = states->cpus.at[status->now.cpu].is_in_gap
		};
	if (status->now.activity != BEE_ABSENT)
		begin(states, status, BEE_UNKNOWN, status->now.cpu, 0, status->now.start_ns);
}

static void run(struct bee_states *states, uint32_t cpu, uint32_t thread, uint64_t time_ns)
{
	struct bee_thread_status *status = status_of(states, thread);
	struct bee_interval *now = &status->now;

	if (thread) {
		if (now->activity == BEE_RUNNING)
			distrust(states, status);
		/* No later waking came, so the early one was for this very sleep. */
		if (now->activity == BEE_BLOCKED && status->early_waker.is_known) {
			now->activity = BEE_RUNNABLE;
			now->waker = status->early_waker;
			now->wait = now->holder = 0;
		}
		/* A waking tells only where its target ran last. */
		if (now->activity == BEE_RUNNABLE && !status->has_migrated)
			now->cpu = cpu;
		report(states, status, time_ns, BEE_ENDED);
		begin(states, status, BEE_RUNNING, cpu, 0, time_ns);
		status->early_waker.is_known = false;
	}
	states->cpus.at[cpu].thread = thread;
	states->cpus.at[cpu].since_ns = time_ns;
	states->cpus.at[cpu].is_known = true;
}

/* @thread is found on @cpu, rather than seen to get it. */
static void find_running(struct bee_states *states, uint32_t cpu, uint32_t thread, uint64_t time_ns)
{
	struct bee_cpu_status *held = bee_vec_slot(&states->cpus, cpu);

	if (held->is_known && held->thread == thread)
		return;
	if (held->thread)
		distrust(states, status_of(states, held->thread));
	if (thread)
		distrust(states, status_of(states, thread));
	run(states, cpu, thread, time_ns);
	status_of(states, thread)->now.is_clipped = true;
}

static enum bee_activity activity_in(enum bee_thread_state state)
{
	/* Preemption on the way back to user code is reported like a yield. */
	if (state == BEE_THREAD_PREEMPTED || state == BEE_THREAD_RUNNABLE)
		return BEE_PREEMPTED;
	return state == BEE_THREAD_DEAD || state == BEE_THREAD_ZOMBIE ? BEE_ABSENT : BEE_BLOCKED;
}

static void set_wait(struct bee_interval *now, uint32_t wait, uint32_t holder)
{
	if (now->activity != BEE_BLOCKED)
		return;
	now->wait = wait;
	now->holder = holder;
}

static void on_switch(struct bee_states *states, const struct bee_event *event)
{
	find_running(states, event->cpu, event->thread, event->time_ns);
	if (event->thread) {
		struct bee_thread_status *status = status_of(states, event->thread);

		report(states, status, event->time_ns, BEE_ENDED);
		begin(states, status, activity_in(event->sched_switch.state), event->cpu,
		      event->sched_switch.stack, event->time_ns);
		status->now.state = event->sched_switch.state;
		set_wait(&status->now, event->sched_switch.wait, event->sched_switch.holder);
	}
	run(states, event->cpu, event->sched_switch.next, event->time_ns);
}

static struct bee_waker waker_of(const struct bee_states *states, const struct bee_event *event)
{
	struct bee_waker waker = { event->waking.context != BEE_WAKE_UNKNOWN,
				   event->waking.context };
	const struct bee_timed_span *span = bee_spans_interrupt(&states->spans, event->cpu);

	if (waker.context == BEE_WAKE_TASK)
		return (struct bee_waker){ true, BEE_WAKE_TASK, event->thread,
					   .stack = event->waking.stack };
	if (span && waker.is_known &&
	    (span->kind == BEE_SPAN_SOFTIRQ) == (waker.context == BEE_WAKE_SOFTIRQ))
		waker.interrupt = span->name;
	return waker;
}

static void on_waking(struct bee_states *states, const struct bee_event *event)
{
	struct bee_thread_status *status = status_of(states, event->waking.target);
	struct bee_waker waker = waker_of(states, event);

	if (status->now.activity == BEE_RUNNING) {
		status->early_waker = waker;
		return;
	}
	if (!event->waking.target || states->nr_gaps || bee_waits_for_cpu(&status->now))
		return;
	if (status->now.activity == BEE_BLOCKED)
		status->now.waker = waker;
	report(states, status, event->time_ns, BEE_ENDED);
	begin(states, status, BEE_RUNNABLE, event->waking.target_cpu, status->now.stack,
	      event->time_ns);
	status->now.waker = waker;
}

static void on_migrate(struct bee_states *states, const struct bee_event *event)
{
	struct bee_thread_status *status = status_of(states, event->migrate.target);

	if (!bee_waits_for_cpu(&status->now))
		return;
	status->queue_cpu = event->migrate.from_cpu;
	end_stay(status, event->time_ns);
	status->queue_cpu = event->migrate.to_cpu;
	status->has_migrated = true;
}

/* A WAITING event sets only a state that is unknown, and only if no loss came during the wait. */
static void on_waiting(struct bee_states *states, const struct bee_event *event)
{
	struct bee_thread_status *status = status_of(states, event->waiting.waiter);
	uint64_t waited_ns = BEE_MIN(event->waiting.waited_ns, event->time_ns);
	uint64_t began_ns = waited_ns ? event->time_ns - waited_ns : 0, start_ns = event->time_ns;
	enum bee_activity activity = activity_in(event->waiting.state);

	if (!event->waiting.waiter || (status->was_seen && status->now.activity != BEE_UNKNOWN))
		return;
	if (states->nr_gaps || began_ns < states->last_loss_ns) {
		if (!status->was_seen)
			begin(states, status, BEE_UNKNOWN, 0, 0,
			      BEE_MAX(began_ns, states->start_ns));
		return;
	}
	if (status->was_seen)
		report(states, status, start_ns, BEE_ENDED);
	else
		start_ns = BEE_MAX(began_ns, states->start_ns);
	begin(states, status, event->waiting.state == BEE_THREAD_RUNNABLE ? BEE_RUNNABLE : activity,
	      event->cpu, event->waiting.stack, start_ns);
	status->now.state = event->waiting.state;
	set_wait(&status->now, event->waiting.wait, event->waiting.holder);
	status->now.is_clipped = true;
	status->now.earlier_ns = began_ns ? start_ns - began_ns : 0;
	status->early_waker.is_known = false;
}

/* Cuts the wait in three. Only the first part that is reported has the waker. */
static void on_throttled(struct bee_states *states, const struct bee_event *event)
{
	struct bee_thread_status *status = status_of(states, event->throttled.waiter);
	uint64_t ago_ns = BEE_MIN(event->throttled.ago_ns, event->time_ns);
	uint64_t start_ns = event->time_ns - ago_ns;
	uint64_t end_ns = start_ns + BEE_MIN(event->throttled.duration_ns, ago_ns);
	struct bee_interval wait = status->now;
	uint32_t cpu = status->queue_cpu;

	if (!bee_waits_for_cpu(&wait) || end_ns <= wait.start_ns)
		return;
	status->has_migrated = false;
	if (start_ns > wait.start_ns) {
		report(states, status, start_ns, BEE_ENDED);
		begin(states, status, BEE_THROTTLED, wait.cpu, wait.stack, start_ns);
	}
	status->now.activity = BEE_THROTTLED;
	status->now.cgroup = event->throttled.cgroup;
	report(states, status, end_ns, BEE_ENDED);
	begin(states, status, wait.activity, cpu, wait.stack, end_ns);
}

static void on_culprit(struct bee_states *states, const struct bee_event *event)
{
	struct bee_interval *now = &status_of(states, event->culprit.thread)->now;

	if (now->activity == BEE_BLOCKED)
		now->stack = event->culprit.stack;
}

static void lose_cpu(struct bee_states *states, struct bee_cpu_status *cpu, uint64_t time_ns)
{
	if (cpu->thread)
		forget(states, status_of(states, cpu->thread), time_ns);
	*cpu = (struct bee_cpu_status){ 0 };
}

static void forget_waiters(struct bee_states *states, uint64_t time_ns)
{
	bee_vec_for_each(status, &states->threads)
		if (status->now.activity != BEE_RUNNING)
			forget(states, status, time_ns);
}

static void on_loss(struct bee_states *states, const struct bee_event *event)
{
	struct bee_cpu_status *cpu = bee_vec_slot(&states->cpus, event->cpu);
	bool opens = bee_loss_opens_gap(event);

	if (event->lost.kind == BEE_LOSS_DAMAGE) {
		bee_vec_for_each(each, &states->cpus)
			lose_cpu(states, each, event->time_ns);
		forget_waiters(states, event->time_ns);
		states->nr_gaps = 0;
	} else if (event->lost.kind == BEE_LOSS_SCHED) {
		if (!states->nr_gaps)
			forget_waiters(states, event->time_ns);
		states->nr_gaps += (uint32_t)opens - cpu->is_in_gap;
		lose_cpu(states, cpu, event->time_ns);
		cpu->is_in_gap = opens;
		states->last_loss_ns = event->time_ns;
	}
}

/* A thread that exists at the start is in an unknown state until an event tells more. */
static void on_thread(struct bee_states *states, const struct bee_event *event)
{
	struct bee_thread_status *status = status_of(states, event->thread_def.id);

	if (event->time_ns <= states->start_ns && !status->was_seen) {
		status->now.activity = BEE_UNKNOWN;
		status->now.start_ns = states->start_ns;
	}
}

static void on_fork(struct bee_states *states, const struct bee_event *event)
{
	struct bee_thread_status *status = status_of(states, event->fork.child);

	if (event->fork.child && !status->was_seen)
		begin(states, status, BEE_RUNNABLE, event->cpu, 0, event->time_ns);
}

bool bee_states_add(struct bee_states *states, const struct bee_event *event)
{
	switch (event->type) {
	case BEE_EVENT_SWITCH:
		on_switch(states, event);
		break;
	case BEE_EVENT_WAKING:
		on_waking(states, event);
		return false;
	case BEE_EVENT_RUNNING:
		if (!bee_vec_slot(&states->cpus, event->cpu)->is_in_gap)
			find_running(states, event->cpu, event->thread, event->time_ns);
		break;
	case BEE_EVENT_WAITING:
		on_waiting(states, event);
		break;
	case BEE_EVENT_BLOCKED_ON:
		set_wait(&status_of(states, event->blocked_on.waiter)->now, event->blocked_on.wait,
			 event->blocked_on.holder);
		break;
	case BEE_EVENT_CULPRIT:
		on_culprit(states, event);
		break;
	case BEE_EVENT_THROTTLED:
		on_throttled(states, event);
		break;
	case BEE_EVENT_MIGRATE:
		on_migrate(states, event);
		break;
	case BEE_EVENT_THREAD:
		on_thread(states, event);
		break;
	case BEE_EVENT_FORK:
		on_fork(states, event);
		break;
	case BEE_EVENT_LOST:
		on_loss(states, event);
		break;
	default:
		break;
	}
	return bee_spans_add(&states->spans, event);
}

void bee_states_finish(struct bee_states *states, uint64_t end_ns)
{
	bee_spans_finish(&states->spans, end_ns);
	bee_vec_for_each(status, &states->threads)
		report(states, status, end_ns, BEE_UNENDED);
	bee_vec_free(&states->threads);
	bee_vec_free(&states->cpus);
}
