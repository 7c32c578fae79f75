// SPDX-License-Identifier: GPL-2.0-only
#include "counters.h"

#include <linux/tracepoint.h>
#include <linux/vmalloc.h>

#include "filter.h"
#include "sampler.h"

#define TRACE_FLAGS (BEE_EVENT_RAW_DATA | BEE_EVENT_PER_TASK)

static bool is_known(const struct bee_perf_event *event)
{
	if (event->type == PERF_TYPE_SOFTWARE)
		return event->config < PERF_COUNT_SW_DUMMY;
	return event->type <= PERF_TYPE_RAW;
}

/* Only a trace event may fire at every hit: anything else could flood the CPU with interrupts. */
static bool is_safe_to_sample(const struct bee_config *config, const struct bee_perf_event *event)
{
	if (event->flags & BEE_EVENT_PER_TASK && !config->follow_pid)
		return false;
	if (event->type == PERF_TYPE_TRACEPOINT)
		return !(event->flags & ~TRACE_FLAGS) && event->period == 1;
	if (event->type == PERF_TYPE_SOFTWARE && event->config == PERF_COUNT_SW_TASK_CLOCK)
		return false;
	return is_known(event) && event->flags == BEE_EVENT_BY_RATE && event->period &&
	       event->period <= BEE_MAX_SAMPLE_HZ;
}

/* The system call's own checks do not apply to a kernel counter. */
bool bee_counters_accept(const struct bee_config *config)
{
	unsigned int i;

	if (config->nr_samplers > BEE_MAX_SAMPLERS || config->nr_counters > BEE_MAX_COUNTERS ||
	    !config->nr_samplers != !(config->sources & BEE_SOURCE_SAMPLES) ||
	    !config->nr_counters != !(config->sources & BEE_SOURCE_COUNTERS))
		return false;
	for (i = 0; i < config->nr_samplers; i++)
		if (!is_safe_to_sample(config, &config->samplers[i]))
			return false;
	for (i = 0; i < config->nr_counters; i++)
		if (!is_known(&config->counters[i]) || config->counters[i].flags ||
		    config->counters[i].period)
			return false;
	return true;
}

/* A sampler on each CPU does the same job, at a cost to other processes. */
static bool is_per_task(const struct bee_perf_event *event)
{
	return BEE_CAN_BIND_TO_TASKS && event->flags & BEE_EVENT_PER_TASK;
}

/* For @cpu, or else for @task. With no @sampler, it only counts. */
static struct perf_event *create(const struct bee_perf_event *event, int cpu,
				 struct task_struct *task, struct bee_sampler *sampler)
{
	/* Some trace events count nanoseconds. Without the period, one hit overflows once for each. */
	u64 sample_type = (event->type == PERF_TYPE_TRACEPOINT ? PERF_SAMPLE_PERIOD : 0) |
			  (event->flags & BEE_EVENT_RAW_DATA ? PERF_SAMPLE_RAW : 0);
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = event->type,
		.config = event->config,
		.sample_period = event->period,
		.sample_type = sample_type,
		.freq = !!(event->flags & BEE_EVENT_BY_RATE),
		.inherit = !!task,
		.pinned = 1,
	};
	perf_overflow_handler_t handler = sampler ? bee_on_overflow : NULL;
	struct perf_event *counter;

	counter = perf_event_create_kernel_counter(&attr, cpu, task, handler, sampler);
	/* Apple's PMU cannot count in guests, and others refuse to be told whether to. */
	attr.exclude_guest = 1;
	if (PTR_ERR(counter) == -EOPNOTSUPP)
		counter = perf_event_create_kernel_counter(&attr, cpu, task, handler, sampler);
	/* One kind of a hybrid processor's cores may lack the event. The reader tells of that. */
	if (event->type != PERF_TYPE_SOFTWARE && event->type != PERF_TYPE_TRACEPOINT &&
	    (PTR_ERR(counter) == -ENOENT || PTR_ERR(counter) == -EINVAL ||
	     PTR_ERR(counter) == -EOPNOTSUPP))
		return NULL;
	/* It is pinned, so this means that the PMU has no counter to spare. */
	if (!IS_ERR(counter) && counter->state == PERF_EVENT_STATE_ERROR) {
		perf_event_release_kernel(counter);
		return ERR_PTR(-EBUSY);
	}
	return counter;
}

static void release(struct perf_event *counter)
{
	if (counter)
		perf_event_release_kernel(counter);
}

static void stop_cpu(struct bee_cpu *cpu)
{
	unsigned int i;

	for (i = 0; i < BEE_MAX_SAMPLERS; i++) {
		bee_clock_stop(&cpu->clocks[i]);
		release(cpu->samplers[i]);
		cpu->samplers[i] = NULL;
	}
	for (i = 0; i < BEE_MAX_COUNTERS; i++) {
		struct perf_event *counter = rcu_dereference_protected(cpu->counters[i], true);

		/* The switch probe may still be reading it, but perf frees it through RCU. */
		RCU_INIT_POINTER(cpu->counters[i], NULL);
		release(counter);
	}
	release(cpu->sentinel);
	cpu->sentinel = NULL;
}

static int start_cpu(struct bee_session *session, unsigned int number, struct bee_cpu *cpu)
{
	static const struct bee_perf_event nothing = { PERF_TYPE_SOFTWARE, 0, PERF_COUNT_SW_DUMMY };
	const struct bee_config *config = &session->config;
	struct perf_event *counter = create(&nothing, number, NULL, NULL);
	unsigned int i;

	if (IS_ERR(counter))
		return PTR_ERR(counter);
	cpu->sentinel = counter;
	for (i = 0; i < config->nr_counters; i++) {
		counter = create(&config->counters[i], number, NULL, NULL);
		if (IS_ERR(counter))
			return PTR_ERR(counter);
		rcu_assign_pointer(cpu->counters[i], counter);
	}
	for (i = 0; i < config->nr_samplers; i++) {
		if (is_per_task(&config->samplers[i]))
			continue;
		if (bee_is_cpu_clock(&config->samplers[i])) {
			int error = bee_clock_start(&cpu->clocks[i], &session->samplers[i], number);

			if (error)
				return error;
			continue;
		}
		counter = create(&config->samplers[i], number, NULL, &session->samplers[i]);
		if (IS_ERR(counter))
			return PTR_ERR(counter);
		cpu->samplers[i] = counter;
	}
	return 0;
}

int bee_counters_start(struct bee_session *session, unsigned int number)
{
	struct bee_cpu *cpu = per_cpu_ptr(session->cpus, number);
	int error;

	stop_cpu(cpu);
	error = start_cpu(session, number, cpu);
	if (error)
		stop_cpu(cpu);
	return error;
}

void bee_counters_stop_cpu(struct bee_session *session, unsigned int number)
{
	stop_cpu(per_cpu_ptr(session->cpus, number));
}

bool bee_counters_are_live(const struct bee_session *session, unsigned int cpu)
{
	const struct perf_event *sentinel = per_cpu_ptr(session->cpus, cpu)->sentinel;

	return sentinel && (READ_ONCE(sentinel->attach_state) & PERF_ATTACH_CONTEXT);
}

/* Gives how many there are, which may be more than it holds. */
static unsigned int hold_followed_tasks(const struct bee_session *session,
					struct task_struct **tasks)
{
	struct task_struct *process, *task;
	unsigned int count = 0;

	rcu_read_lock();
	for_each_process_thread(process, task) {
		if (!bee_filter_follows(session, task) || count++ >= BEE_MAX_BOUND_TASKS)
			continue;
		get_task_struct(task);
		tasks[count - 1] = task;
	}
	rcu_read_unlock();
	return count;
}

static int bind_to_task(struct bee_session *session, struct task_struct *task)
{
	unsigned int i;

	for (i = 0; i < session->config.nr_samplers; i++) {
		struct perf_event *counter;

		if (!is_per_task(&session->config.samplers[i]))
			continue;
		counter = create(&session->config.samplers[i], -1, task, &session->samplers[i]);
		if (!IS_ERR(counter))
			session->task_samplers[session->nr_task_samplers++] = counter;
		else if (PTR_ERR(counter) != -ESRCH)
			return PTR_ERR(counter);
	}
	return 0;
}

int bee_counters_bind_to_tasks(struct bee_session *session)
{
	unsigned int i, count, wanted = 0;
	struct task_struct **tasks;
	int error;

	for (i = 0; i < session->config.nr_samplers; i++)
		wanted += is_per_task(&session->config.samplers[i]);
	if (!wanted)
		return 0;
	session->task_samplers = vmalloc(sizeof(void *) * BEE_MAX_BOUND_TASKS * wanted);
	tasks = vmalloc(sizeof(*tasks) * BEE_MAX_BOUND_TASKS);
	error = session->task_samplers && tasks ? 0 : -ENOMEM;
	count = error ? 0 : hold_followed_tasks(session, tasks);
	if (count > BEE_MAX_BOUND_TASKS)
		error = -EMFILE;
	for (i = 0; i < min_t(unsigned int, count, BEE_MAX_BOUND_TASKS); i++) {
		error = error ?: bind_to_task(session, tasks[i]);
		put_task_struct(tasks[i]);
	}
	vfree(tasks);
	return error;
}

void bee_counters_stop(struct bee_session *session)
{
	unsigned int i;

	for_each_possible_cpu(i)
		stop_cpu(per_cpu_ptr(session->cpus, i));
	while (session->nr_task_samplers)
		release(session->task_samplers[--session->nr_task_samplers]);
	vfree(session->task_samplers);
	session->task_samplers = NULL;
	/*
	 * A release is a call on the counter's CPU, which a handler in an interrupt holds off. Other
	 * handlers run under RCU, or with preemption off as a tracepoint's probes do.
	 */
	for (i = 0; i < session->config.nr_samplers; i++) {
		if (!bee_comes_by_interrupt(&session->config.samplers[i])) {
			synchronize_rcu();
			tracepoint_synchronize_unregister();
			break;
		}
	}
}
