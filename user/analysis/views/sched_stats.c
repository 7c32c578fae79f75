// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/views/sched_stats.h"

#include <math.h>

#include "analysis/views/time_views.h"

/* A thread's latest wait for a CPU, in all its parts so far. */
struct queuing {
	uint32_t cpu;
	uint32_t cgroup; /* text */
	uint64_t throttled_ns;
};

struct measuring {
	struct bee_timeline *timeline;
	struct bee_sched_stats *stats;
	struct bee_states states;
	struct bee_cpu_history cpu_history;
	BEE_VEC(struct queuing) last_queues; /* by thread */
	bool has_met_trigger;
	bool awaits_trigger; /* the wait that tripped it is its thread's next to end */
};

static void add_to_tally(struct bee_tallies *tallies, struct bee_tally part)
{
	uint32_t id = bee_intern(&tallies->keys, part.key, sizeof(part.key));
	struct bee_tally *row = bee_vec_slot(&tallies->rows, id - 1);

	memcpy(row->key, part.key, sizeof(part.key));
	row->ns += part.ns;
	row->count++;
	row->longest_ns = BEE_MAX(row->longest_ns, part.ns);
}

static void find_holder(struct measuring *m, struct bee_stall *stall)
{
	stall->holder = bee_cpu_history_find(&m->cpu_history, stall->cpu, stall->start_ns,
					     stall->start_ns + stall->waited_ns);
	stall->holder_name = bee_timeline_thread_name(m->timeline, stall->holder.thread);
}

static void rank_stall(struct bee_stall *longest, struct bee_stall stall)
{
	size_t place = BEE_LONGEST_WAITS - 1;

	for (; place && longest[place - 1].waited_ns < stall.waited_ns; place--)
		longest[place] = longest[place - 1];
	longest[place] = stall;
}

static struct bee_stall stall_of(const struct bee_interval *interval)
{
	return (struct bee_stall){
		.thread = interval->thread,
		.cpu = interval->cpu,
		.start_ns = interval->start_ns,
		.waited_ns = interval->end_ns - interval->start_ns,
		.was_preempted =
			interval->activity == BEE_PREEMPTED ||
			(interval->activity == BEE_THROTTLED && !interval->waker.is_known &&
			 interval->waker.context != BEE_WAKE_UNKNOWN),
		.cgroup = interval->cgroup,
		.throttled_ns = interval->cgroup ? interval->end_ns - interval->start_ns : 0,
		.is_partial = interval->ending != BEE_ENDED || interval->is_clipped,
	};
}

static bool wants_cpu(const struct bee_interval *interval)
{
	return bee_waits_for_cpu(interval) || interval->activity == BEE_THROTTLED;
}

/* The trigger's own event tells only how long the wait was so far. */
static void complete_trigger(struct measuring *m, const struct bee_interval *interval)
{
	struct bee_stall *stall = &m->stats->trigger;

	if (stall->is_block ? interval->activity != BEE_BLOCKED : !wants_cpu(interval)) {
		m->awaits_trigger = false;
		return;
	}
	stall->throttled_ns = m->last_queues.at[stall->thread].throttled_ns;
	stall->cgroup = m->last_queues.at[stall->thread].cgroup;
	if (interval->end_ns < stall->start_ns + stall->waited_ns)
		return;
	stall->stack = interval->stack;
	stall->wait = interval->wait;
	stall->cpu = interval->cpu;
	stall->waited_ns = interval->end_ns - stall->start_ns;
	stall->is_partial = interval->ending != BEE_ENDED ||
			    (interval->is_clipped && !interval->earlier_ns);
	find_holder(m, stall);
}

static void add_stall(struct measuring *m, const struct bee_interval *interval,
		      struct bee_thread_stats *thread)
{
	struct bee_stall stall = stall_of(interval);
	/* A wait that was not seen whole would make the percentiles too low. */
	bool is_latency = !stall.was_preempted && !stall.is_partial &&
			  m->last_queues.at[stall.thread].throttled_ns == stall.throttled_ns;
	bool is_worst = is_latency && stall.waited_ns > thread->worst.waited_ns;
	bool is_long = stall.waited_ns > m->stats->longest[BEE_LONGEST_WAITS - 1].waited_ns;

	if (is_latency)
		bee_histogram_add(&thread->latencies, stall.waited_ns);
	if (is_worst || is_long)
		find_holder(m, &stall);
	if (is_worst)
		thread->worst = stall;
	if (is_long)
		rank_stall(m->stats->longest, stall);
}

static void note_queuing(struct queuing *queuing, const struct bee_interval *interval)
{
	if (!wants_cpu(interval)) {
		queuing->throttled_ns = 0;
		return;
	}
	queuing->cpu = interval->cpu;
	if (interval->activity == BEE_THROTTLED) {
		queuing->cgroup = interval->cgroup;
		queuing->throttled_ns += interval->end_ns - interval->start_ns;
	}
}

static void add_interval(void *context, const struct bee_interval *interval)
{
	struct measuring *m = context;
	struct bee_thread_stats *thread = bee_vec_slot(&m->stats->threads, interval->thread);
	const struct bee_waker *waker = &interval->waker;
	uint64_t ns = interval->end_ns - interval->start_ns;

	note_queuing(bee_vec_slot(&m->last_queues, interval->thread), interval);
	if (m->awaits_trigger && interval->thread == m->stats->trigger.thread)
		complete_trigger(m, interval);
	if (!bee_interval_is_shown(m->timeline, interval))
		return;
	thread->ns[interval->activity] += ns;
	if (wants_cpu(interval))
		add_stall(m, interval, thread);
	if (interval->activity != BEE_BLOCKED)
		return;
	if (interval->stack)
		add_to_tally(&m->stats->blockings,
			     (struct bee_tally){ { interval->thread, interval->stack }, ns });
	if (waker->is_known)
		add_to_tally(&m->stats->wakers,
			     (struct bee_tally){ { interval->thread, waker->context, waker->thread,
						   waker->interrupt },
						 ns });
}

static void add_span(void *context, const struct bee_timed_span *span)
{
	struct measuring *m = context;
	struct bee_cpu_stats *cpu = &m->stats->cpus.at[span->cpu];
	uint64_t ns = span->end_ns - span->start_ns - span->nested_ns;

	if (!bee_timeline_shows_cpu(m->timeline, span->cpu))
		return;
	add_to_tally(&m->stats->spans, (struct bee_tally){ { span->kind, span->name }, ns });
	if (span->kind == BEE_SPAN_WORK || !bee_vec_slot(&m->states.cpus, span->cpu)->is_known)
		return;
	*(m->states.cpus.at[span->cpu].thread ? &cpu->busy_irq_ns : &cpu->idle_irq_ns) += ns;
	if (span->kind == BEE_SPAN_SOFTIRQ)
		cpu->softirq_ns += ns;
}

/* Before the states learn of what happens at @time_ns. */
static void count_cpu_time(struct measuring *m, uint32_t number, uint64_t time_ns)
{
	const struct bee_cpu_status *status = bee_vec_slot(&m->states.cpus, number);
	struct bee_cpu_stats *cpu = &m->stats->cpus.at[number];

	if (status->is_known && time_ns > cpu->counted_ns)
		*(status->thread ? &cpu->busy_ns : &cpu->idle_ns) += time_ns - cpu->counted_ns;
	cpu->counted_ns = time_ns;
}

static void count_all_cpu_time(struct measuring *m, uint64_t time_ns)
{
	for (uint32_t cpu = 0; cpu < m->stats->cpus.len; cpu++)
		count_cpu_time(m, cpu, time_ns);
}

/* What the filters leave out is counted for thread 0, which no table shows. */
static struct bee_thread_stats *stats_of(struct measuring *m, uint32_t thread, uint32_t cpu)
{
	bool is_shown = bee_timeline_shows_cpu(m->timeline, cpu) &&
			bee_timeline_follows(m->timeline, thread);

	return bee_vec_slot(&m->stats->threads, is_shown ? thread : 0);
}

static void add_switch(struct measuring *m, const struct bee_event *event)
{
	struct bee_thread_stats *thread = stats_of(m, event->thread, event->cpu);

	count_cpu_time(m, event->cpu, event->time_ns);
	bee_cpu_history_add(&m->cpu_history, event->cpu, event->sched_switch.next, event->time_ns);
	m->stats->cpus.at[event->cpu].switches++;
	thread->switches++;
	thread->preemptions += event->sched_switch.state == BEE_THREAD_PREEMPTED ||
			       event->sched_switch.state == BEE_THREAD_RUNNABLE;
}

static void add_trigger(struct measuring *m, const struct bee_event *event)
{
	const struct bee_interval *now = bee_states_now(&m->states, event->trigger.waiter);
	struct bee_stall *stall = &m->stats->trigger;
	bool is_first = !m->has_met_trigger;

	m->has_met_trigger = true;
	if (!is_first || event->trigger.kind == BEE_TRIGGER_REQUEST)
		return;
	stall->thread = event->trigger.waiter;
	stall->is_block = event->trigger.kind == BEE_TRIGGER_BLOCKED;
	stall->cpu = bee_waits_for_cpu(now) ? now->cpu :
					      bee_vec_slot(&m->last_queues, stall->thread)->cpu;
	stall->waited_ns = BEE_MIN(event->trigger.waited_ns, event->time_ns);
	stall->start_ns = event->time_ns - stall->waited_ns;
	stall->is_partial = m->awaits_trigger = now->activity != BEE_RUNNING;
	find_holder(m, stall);
}

static void add_event(void *self, const struct bee_event *event)
{
	struct measuring *m = self;

	switch (event->type) {
	case BEE_EVENT_SWITCH:
		add_switch(m, event);
		break;
	case BEE_EVENT_RUNNING:
		count_cpu_time(m, event->cpu, event->time_ns);
		bee_cpu_history_add(&m->cpu_history, event->cpu, event->thread, event->time_ns);
		break;
	case BEE_EVENT_LOST:
		count_all_cpu_time(m, event->time_ns);
		break;
	case BEE_EVENT_CPU:
		m->stats->cpus.at[event->cpu].node = event->online.node;
		m->stats->cpus.at[event->cpu].has_node = true;
		break;
	case BEE_EVENT_MIGRATE:
		stats_of(m, event->migrate.target, event->migrate.from_cpu)->migrations++;
		break;
	case BEE_EVENT_COUNTERS:
		for (size_t i = 0; i < BEE_NR_COUNTERS; i++)
			stats_of(m, event->thread, event->cpu)->counts[i] +=
				event->counters.counts[i];
		break;
	case BEE_EVENT_TRIGGER:
		add_trigger(m, event);
		break;
	default:
		break;
	}
	bee_states_add(&m->states, event);
}

static void finish(void *self)
{
	struct measuring *m = self;

	count_all_cpu_time(m, m->timeline->end_ns);
	bee_states_finish(&m->states, m->timeline->end_ns);
	bee_cpu_history_free(&m->cpu_history);
	bee_vec_free(&m->last_queues);
	free(m);
}

struct bee_view bee_sched_stats_begin(struct bee_timeline *timeline, struct bee_sched_stats *out)
{
	struct measuring *m = bee_new(struct measuring);

	*out = (struct bee_sched_stats){ 0 };
	m->timeline = timeline;
	m->stats = out;
	m->states = (struct bee_states){ .on_interval = add_interval,
					 .context = m,
					 .start_ns = timeline->start_ns,
					 .spans = { .on_span = add_span, .context = m } };
	for (uint32_t cpu = 0; cpu < timeline->capture->machine.nr_cpus; cpu++)
		bee_vec_push(&out->cpus, (struct bee_cpu_stats){ 0 });
	return (struct bee_view){ .self = m, .add = add_event, .finish = finish };
}

static void free_tallies(struct bee_tallies *tallies)
{
	bee_intern_free(&tallies->keys);
	bee_vec_free(&tallies->rows);
}

void bee_sched_stats_free(struct bee_sched_stats *stats)
{
	bee_vec_for_each(thread, &stats->threads)
		bee_histogram_free(&thread->latencies);
	bee_vec_free(&stats->threads);
	bee_vec_free(&stats->cpus);
	free_tallies(&stats->blockings);
	free_tallies(&stats->wakers);
	free_tallies(&stats->spans);
}

double bee_ipc(const struct bee_capture *capture, const uint64_t *counts)
{
	double instructions = NAN, cycles = NAN;

	for (size_t i = 0; i < BEE_NR_COUNTERS; i++) {
		const char *name = bee_capture_text(capture, capture->machine.counters[i]);

		if (!strcmp(name, "instructions"))
			instructions = (double)counts[i];
		else if (counts[i] && (!strcmp(name, "cycles") || !strcmp(name, "cpu-cycles")))
			cycles = (double)counts[i];
	}
	return instructions / cycles;
}
