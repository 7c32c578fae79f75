// SPDX-License-Identifier: GPL-2.0-or-later
/* Turns events into threads' steps, locks' releases and CPUs' slices. */
#include "analysis/stalls/past.h"

#include "analysis/timeline/sample_time.h"

/* A running thread's interrupts become one step when they add up to this. */
#define INTERRUPTS_STEP_NS BEE_NS_PER_MS
#define MOST_SLICE_DOUBLINGS 5
#define MOST_SLICES (512 * 1024) /* of all CPUs, unless there are very many */

static const uint8_t cause_kinds[BEE_NR_ACTIVITIES] = {
	[BEE_UNKNOWN] = BEE_CAUSE_UNKNOWN,   [BEE_RUNNING] = BEE_CAUSE_RUNNING,
	[BEE_RUNNABLE] = BEE_CAUSE_RUNNABLE, [BEE_PREEMPTED] = BEE_CAUSE_RUNNABLE,
	[BEE_BLOCKED] = BEE_CAUSE_BLOCKED,   [BEE_THROTTLED] = BEE_CAUSE_THROTTLED,
};

static struct bee_thread_past *past_of(struct bee_past *past, uint32_t thread)
{
	return bee_vec_slot(&past->threads, thread);
}

static void set_waker(struct bee_past *past, const struct bee_interval *interval,
		      struct bee_step *step)
{
	const struct bee_waker *waker = &interval->waker;

	if (!waker->is_known)
		return;
	step->end = BEE_STEP_WOKEN_BY_INTERRUPT;
	if (waker->context == BEE_WAKE_SOFTIRQ) {
		step->end = BEE_STEP_WOKEN_BY_SOFTIRQ;
		step->other = past_of(past, interval->thread)->softirq_host;
	} else if (waker->thread) {
		step->end = BEE_STEP_WOKEN_BY_THREAD;
		step->other = waker->thread;
	}
}

/* A waiter that was woken at @woken_ns may have lost the mutex to a newcomer. */
static bool has_queued_again(struct bee_past *past, uint32_t thread, uint32_t wait,
			     uint64_t woken_ns)
{
	const struct bee_interval *now =
		thread < past->states.threads.len ? bee_states_now(&past->states, thread) : NULL;

	return now && now->activity == BEE_BLOCKED && now->wait == wait &&
	       now->start_ns >= woken_ns && now->holder != thread;
}

/* The lock may have changed hands since the wait began. */
static uint32_t latest_holder(struct bee_past *past, const struct bee_interval *interval)
{
	const struct bee_lock *lock = bee_lock_find(&past->locks, interval->wait);
	bool is_newer = lock && lock->holder_seen_ns >= interval->start_ns;
	uint32_t holder = is_newer ? lock->holder : interval->holder;
	uint64_t seen_ns = is_newer ? lock->holder_seen_ns : interval->start_ns;

	if (is_newer && has_queued_again(past, holder, interval->wait, seen_ns))
		return 0;
	/* What it has released since may have been this one. */
	return holder && past_of(past, holder)->unnamed_release_ns > seen_ns ? 0 : holder;
}

static struct bee_step step_of(struct bee_past *past, const struct bee_interval *interval)
{
	struct bee_step step = { .start_ns = interval->start_ns,
				 .end_ns = interval->end_ns,
				 .kind = cause_kinds[interval->activity] };

	if (step.kind == BEE_CAUSE_RUNNING) {
		step.start_ns = BEE_MAX(step.start_ns, past_of(past, interval->thread)->stepped_ns);
	} else if (step.kind == BEE_CAUSE_RUNNABLE) {
		step.other = interval->cpu;
	} else if (step.kind == BEE_CAUSE_THROTTLED) {
		step.other = interval->cgroup;
	} else if (step.kind == BEE_CAUSE_BLOCKED) {
		step.state = interval->state;
		step.stack = interval->stack;
		step.wait = interval->wait;
		step.holder = latest_holder(past, interval);
		set_waker(past, interval, &step);
	}
	return step;
}

/* The interrupts are put at the end, which is never more than a step of them off. */
static void add_running(struct bee_past *past, uint32_t thread, struct bee_step step)
{
	struct bee_thread_past *own = past_of(past, thread);
	struct bee_step interrupts = { .end_ns = step.end_ns,
				       .kind = BEE_CAUSE_INTERRUPT,
				       .other = own->interrupt };

	if (step.end_ns > step.start_ns) {
		step.end_ns -= BEE_MIN(own->interrupted_ns, step.end_ns - step.start_ns);
		interrupts.start_ns = step.end_ns;
		bee_steps_add(&past->steps, thread, &step);
		if (own->interrupted_ns)
			bee_steps_add(&past->steps, thread, &interrupts);
	}
	own->stepped_ns = interrupts.end_ns;
	own->interrupted_ns = own->longest_interrupt_ns = 0;
}

static void on_span(void *context, const struct bee_timed_span *span)
{
	struct bee_past *past = context;
	uint64_t ns = span->end_ns - span->start_ns - span->nested_ns;
	struct bee_thread_past *own;
	struct bee_step step;

	if (span->kind == BEE_SPAN_WORK || !span->thread ||
	    bee_states_now(&past->states, span->thread)->activity != BEE_RUNNING)
		return;
	own = past_of(past, span->thread);
	own->interrupted_ns += ns;
	if (ns >= own->longest_interrupt_ns) {
		own->longest_interrupt_ns = ns;
		own->interrupt = span->name;
	}
	if (own->interrupted_ns >= INTERRUPTS_STEP_NS &&
	    bee_past_open_step(past, span->thread, &step))
		add_running(past, span->thread, step);
}

bool bee_past_is_subject(struct bee_past *past, const struct bee_interval *interval)
{
	uint32_t flags = bee_timeline_process_of(past->timeline, interval->thread)->flags;

	return !(flags & (BEE_PROCESS_KERNEL | BEE_PROCESS_RECORDER)) &&
	       bee_timeline_shows_cpu(past->timeline, interval->cpu) &&
	       bee_timeline_follows(past->timeline, interval->thread);
}

/* Whether the holder sleeps, or is still to run after a wait that was cut short as well. */
static bool cannot_have_let_go(struct bee_past *past, const struct bee_step *step)
{
	const struct bee_interval *now = bee_states_now(&past->states, step->holder);

	if (!step->holder ||
	    past->timeline->capture->waits.at[step->wait].flags & BEE_WAIT_HELD_BY_PROCESS)
		return false;
	return (now->activity == BEE_BLOCKED && !bee_may_be_same_wait(now->wait, step->wait)) ||
	       (now->activity == BEE_RUNNABLE && past->threads.len > step->holder &&
		past->threads.at[step->holder].tried_ns);
}

/* The thread that has released the lock, or 0 if a timeout or a signal has ended the wait. */
static uint32_t releaser_of(struct bee_past *past, const struct bee_interval *interval,
			    const struct bee_site *site, const struct bee_step *step)
{
	const struct bee_thread_info *threads = past->timeline->capture->threads.at;
	uint32_t waker = step->other, process = threads[interval->thread].process;

	if (step->end != BEE_STEP_WOKEN_BY_THREAD || cannot_have_let_go(past, step) ||
	    bee_timeline_process_of(past->timeline, waker)->flags &
		    (BEE_PROCESS_KERNEL | BEE_PROCESS_RECORDER))
		return 0;
	/* Where waiter and holder are one process's, a waker from another has sent a signal. */
	if (step->holder && threads[step->holder].process == process &&
	    threads[waker].process != process)
		return 0;
	/* A lock that sleeps in a poll, as PostgreSQL's do, may well be handed on by a signal. */
	if (site->kind != BEE_WAIT_POLL &&
	    bee_stack_sends_signal(&past->sites, interval->waker.stack))
		return 0;
	return waker;
}

static void end_lock_wait(struct bee_past *past, const struct bee_interval *interval,
			  const struct bee_site *site, struct bee_step *step)
{
	uint32_t releaser = releaser_of(past, interval, site, step);
	struct bee_thread_past *own = past_of(past, interval->thread);
	uint64_t tried_ns = own->tried_stack == step->stack ? own->tried_ns : 0;
	struct bee_lock *lock;

	lock = bee_lock_at(&past->locks, interval->thread, interval->wait, site);
	if (releaser)
		bee_lock_release(lock, releaser, interval->thread, interval->end_ns);
	else
		step->end = BEE_STEP_UNWOKEN;
	if (bee_past_is_subject(past, interval))
		bee_lock_count(lock, interval, releaser ?: step->holder, tried_ns);
	own->tried_stack = step->stack;
	own->tried_ns = releaser ? 0 : tried_ns + step->end_ns - step->start_ns;
	if (releaser && !step->wait)
		past_of(past, releaser)->unnamed_release_ns = step->end_ns;
}

static void on_interval(void *context, const struct bee_interval *interval)
{
	struct bee_past *past = context;
	struct bee_step step = step_of(past, interval);
	struct bee_site site = { 0 };

	if (step.kind == BEE_CAUSE_BLOCKED)
		site = bee_past_site(past, &step);
	if (site.role == BEE_ROLE_LOCK)
		end_lock_wait(past, interval, &site, &step);
	else if (step.kind == BEE_CAUSE_BLOCKED ||
		 (step.kind == BEE_CAUSE_RUNNING && step.end_ns - step.start_ns >= BEE_RETRY_NS))
		past_of(past, interval->thread)->tried_ns = 0;
	if (step.kind == BEE_CAUSE_RUNNING)
		add_running(past, interval->thread, step);
	else
		bee_steps_add(&past->steps, interval->thread, &step);
	past->on_interval(past->context, interval, &site);
}

void bee_past_init(struct bee_past *past)
{
	past->states = (struct bee_states){ .on_interval = on_interval,
					    .context = past,
					    .start_ns = past->timeline->start_ns,
					    .spans = { .on_span = on_span, .context = past } };
	while (past->cpus.nr_doublings < MOST_SLICE_DOUBLINGS &&
	       (uint64_t)past->timeline->capture->machine.nr_cpus << past->cpus.nr_doublings <
		       MOST_SLICES / BEE_REMEMBERED_SLICES / 2)
		past->cpus.nr_doublings++;
	past->sites.timeline = past->timeline;
	past->locks.sites = &past->sites;
}

bool bee_past_open_step(struct bee_past *past, uint32_t thread, struct bee_step *out)
{
	struct bee_interval now = *bee_states_now(&past->states, thread);

	if (now.activity == BEE_ABSENT)
		return false;
	now.thread = thread;
	now.end_ns = BEE_MAX(past->now_ns, now.start_ns);
	*out = step_of(past, &now);
	return true;
}

bool bee_past_step_after(struct bee_past *past, uint32_t thread, uint64_t time_ns,
			 struct bee_step *out)
{
	const struct bee_thread_steps *kept = bee_steps_of(&past->steps, thread);
	size_t index = bee_steps_find(kept, time_ns);

	if (index == kept->steps.len)
		return bee_past_open_step(past, thread, out) && out->end_ns > time_ns;
	*out = kept->steps.at[index];
	return true;
}

static void note_holder(struct bee_past *past, uint32_t waiter)
{
	const struct bee_interval *now = bee_states_now(&past->states, waiter);
	struct bee_lock *lock;
	struct bee_site site;

	if (now->activity != BEE_BLOCKED || !now->holder)
		return;
	site = bee_site_of(&past->sites, now->state, now->wait, now->stack);
	if (site.role != BEE_ROLE_LOCK)
		return;
	lock = bee_lock_at(&past->locks, waiter, now->wait, &site);
	lock->holder = now->holder;
	lock->holder_seen_ns = past->now_ns;
}

static void count_thread(struct bee_past *past, uint32_t thread, bool is_alive)
{
	const struct bee_thread_info *info = &past->timeline->capture->threads.at[thread];
	struct bee_thread_past *own = past_of(past, thread);

	if (own->is_counted != is_alive)
		*bee_vec_slot(&past->nr_threads, info->process) += is_alive ? 1 : -1U;
	own->is_counted = is_alive;
	if (is_alive && info->tid == bee_timeline_process_of(past->timeline, thread)->pid)
		bee_map_put(&past->main_threads, info->tid, thread);
}

uint32_t bee_past_only_thread(struct bee_past *past, uint32_t pid)
{
	uint32_t thread = pid ? (uint32_t)bee_map_get(&past->main_threads, pid) : 0;
	uint32_t process = past->timeline->capture->threads.at[thread].process;

	return *bee_vec_slot(&past->nr_threads, process) <= 1 ? thread : 0;
}

static void add_switch(struct bee_past *past, const struct bee_event *event)
{
	uint32_t state = event->sched_switch.state;

	bee_cpu_history_add(&past->cpus, event->cpu, event->sched_switch.next, event->time_ns);
	if (event->sched_switch.holder)
		note_holder(past, event->thread);
	if (event->thread && (state == BEE_THREAD_DEAD || state == BEE_THREAD_ZOMBIE)) {
		past_of(past, event->thread)->died_ns = event->time_ns;
		bee_steps_bury(&past->steps, event->thread);
		count_thread(past, event->thread, false);
	}
}

static void add_sample(struct bee_past *past, uint32_t thread, uint32_t stack, uint64_t periods)
{
	struct bee_kept_sample sample = { .time_ns = past->now_ns,
					  .stack = stack,
					  .weight = (uint32_t)BEE_MIN(periods, UINT16_MAX) };

	if (thread && stack)
		bee_steps_add_sample(&past->steps, thread, sample);
}

/* Whoever held the CPU before a loss may not have held it since. */
static void add_loss(struct bee_past *past, const struct bee_event *event)
{
	if (event->lost.kind != BEE_LOSS_SCHED && event->lost.kind != BEE_LOSS_DAMAGE)
		return;
	bee_cpu_history_free(&past->cpus);
	for (uint32_t cpu = 0; cpu < past->states.cpus.len; cpu++)
		if (past->states.cpus.at[cpu].is_known)
			bee_cpu_history_add(&past->cpus, cpu, past->states.cpus.at[cpu].thread,
					    past->states.cpus.at[cpu].since_ns);
}

void bee_past_add(struct bee_past *past, const struct bee_event *event)
{
	past->now_ns = event->time_ns;
	if (event->type == BEE_EVENT_WAKING)
		past_of(past, event->waking.target)->softirq_host = event->thread;
	bee_states_add(&past->states, event);
	switch (event->type) {
	case BEE_EVENT_SWITCH:
		add_switch(past, event);
		break;
	case BEE_EVENT_RUNNING:
		bee_cpu_history_add(&past->cpus, event->cpu, event->thread, event->time_ns);
		break;
	case BEE_EVENT_SAMPLE:
		add_sample(past, event->thread, event->sample.stack,
			   bee_sample_periods(past->timeline, event));
		break;
	case BEE_EVENT_CULPRIT:
		if (bee_states_now(&past->states, event->culprit.thread)->activity == BEE_RUNNING)
			add_sample(past, event->culprit.thread, event->culprit.stack, 1);
		break;
	case BEE_EVENT_WAITING:
		note_holder(past, event->waiting.waiter);
		break;
	case BEE_EVENT_BLOCKED_ON:
		note_holder(past, event->blocked_on.waiter);
		break;
	case BEE_EVENT_THREAD:
		if (!bee_steps_of(&past->steps, event->thread_def.id)->is_dead)
			count_thread(past, event->thread_def.id, true);
		break;
	case BEE_EVENT_FORK:
		past_of(past, event->fork.child)->parent = event->thread;
		past_of(past, event->fork.child)->born_ns = event->time_ns;
		break;
	case BEE_EVENT_LOST:
		add_loss(past, event);
		break;
	default:
		break;
	}
}

void bee_past_count_unended(struct bee_past *past)
{
	for (uint32_t thread = 1; thread < past->states.threads.len; thread++) {
		struct bee_interval now = *bee_states_now(&past->states, thread);
		struct bee_step step;
		struct bee_site site;

		if (now.activity != BEE_BLOCKED || !bee_past_open_step(past, thread, &step))
			continue;
		site = bee_past_site(past, &step);
		now.end_ns = step.end_ns;
		if (site.role == BEE_ROLE_LOCK)
			end_lock_wait(past, &now, &site, &step);
	}
}

void bee_past_free(struct bee_past *past)
{
	past->states.on_interval = NULL;
	past->states.spans.on_span = NULL;
	bee_states_finish(&past->states, past->now_ns);
	bee_steps_free(&past->steps);
	bee_locks_free(&past->locks);
	bee_sites_free(&past->sites);
	bee_cpu_history_free(&past->cpus);
	bee_vec_free(&past->threads);
	bee_vec_free(&past->nr_threads);
	bee_map_free(&past->main_threads);
}
