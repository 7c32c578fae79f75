// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The kernel traces no throttle. It only adds each one's length to the cgroup's cpu.stat, once for
 * each CPU, when it ends. The switches show where those lengths belong: in the stretches in which
 * the cgroup wanted a CPU and ran nothing there. No more is given out than the kernel has counted.
 */
#include "record/throttling.h"

#include "record/refresh.h"

#define MIN_THROTTLE_NS BEE_NS_PER_MS
/* Since Linux 6.18 a thread that wakes in a throttled cgroup runs until it leaves the kernel. */
#define MAX_KERNEL_RUN_NS (3 * BEE_NS_PER_MS)
/* Of a longer wait behind other threads, there is no telling which part was throttled. */
#define MAX_QUEUING_NS (100 * BEE_NS_PER_MS)
#define LATELY_NS (300 * BEE_NS_PER_MS)
#define SWEEP_EVERY_NS BEE_NS_PER_S
#define SUSPECT_WAIT_NS (10 * BEE_NS_PER_MS)
#define MAX_CHECKS 16
#define CHECKS_EVERY_NS (100 * BEE_NS_PER_MS)
/* A thread may wait through several, while others of its cgroup use up each period's share. */
#define KEPT_THROTTLES 16

struct throttle {
	uint64_t start_ns, end_ns;
	uint64_t earliest_ns; /* a thread that has waited for longer may move its start this far */
};

/* One cgroup on one CPU. */
struct share {
	bool is_running;
	uint64_t ran_until_ns;
	struct throttle throttles[KEPT_THROTTLES]; /* the latest last */
};

/* A wait for a CPU, up to now. */
struct queuing {
	struct bee_thread *thread;
	uint32_t cpu;
	uint64_t start_ns, now_ns;
	bool was_idle; /* that CPU, so that no other thread stood in the way */
};

static struct share *share_of(struct bee_cpu_limit *limit, uint32_t cpu)
{
	struct share *share = bee_map_get_ptr(&limit->cpus, cpu);

	if (!share) {
		share = bee_new(struct share);
		bee_map_put_ptr(&limit->cpus, cpu, share);
	}
	return share;
}

static struct bee_cpu_limit *limit_of(struct bee_throttling *throttling, struct bee_thread *thread)
{
	return thread ? bee_cpu_limits_find(&throttling->limits, &thread->process->details) : NULL;
}

/* How long a throttle lasted on one CPU, on average. */
static uint64_t usual_length_ns(const struct bee_cpu_limit *limit, uint64_t now_ns)
{
	uint64_t nr_cpus = 0;

	bee_map_for_each(entry, &limit->cpus) {
		const struct share *share = bee_map_pointer(entry->value);

		nr_cpus += share->is_running ||
			   share->ran_until_ns + limit->per_period_ns + LATELY_NS > now_ns;
	}
	return limit->per_period_ns / BEE_MAX(nr_cpus, 1U);
}

/* Behind other threads, a wait must be about as long as the throttles that the kernel counted. */
static void find_throttle(struct bee_cpu_limit *limit, struct share *share,
			  const struct queuing *wait, uint64_t unspent_ns)
{
	struct throttle *last = &share->throttles[KEPT_THROTTLES - 1];
	uint64_t earliest_ns = BEE_MAX(share->ran_until_ns, last->end_ns);
	uint64_t start_ns = BEE_MAX(wait->start_ns, earliest_ns);

	if (wait->start_ns < last->start_ns)
		last->start_ns -= bee_cpu_limit_spend(
			limit, last->start_ns - BEE_MAX(wait->start_ns, last->earliest_ns));
	if (share->is_running || wait->now_ns < start_ns + MIN_THROTTLE_NS)
		return;

	uint64_t ns = wait->now_ns - start_ns;

	if (!wait->was_idle &&
	    (ns < usual_length_ns(limit, wait->now_ns) / 2 || ns > unspent_ns + MAX_QUEUING_NS))
		return;
	ns = bee_cpu_limit_spend(limit, ns);
	if (!ns)
		return;
	memmove(share->throttles, share->throttles + 1, sizeof(share->throttles) - sizeof(*last));
	*last = (struct throttle){ .start_ns = start_ns,
				   .end_ns = start_ns + ns,
				   .earliest_ns = earliest_ns };
}

static void write_throttle(struct bee_encoder *encoder, const struct bee_cpu_limit *limit,
			   const struct queuing *wait, const struct throttle *throttle)
{
	uint64_t start_ns = BEE_MAX(throttle->start_ns, wait->start_ns);
	struct bee_event event = { .type = BEE_EVENT_THROTTLED, .time_ns = wait->now_ns };

	if (throttle->end_ns <= start_ns)
		return;
	event.throttled.waiter = bee_thread_id(encoder, wait->thread, wait->now_ns);
	event.throttled.cgroup = bee_writer_text(encoder->writer, limit->cgroup);
	event.throttled.ago_ns = wait->now_ns - start_ns;
	event.throttled.duration_ns = throttle->end_ns - start_ns;
	bee_writer_event(encoder->writer, &event);
}

/* A process may have been moved under a limit just now. */
static void check_for_move(struct bee_throttling *throttling, const struct queuing *wait)
{
	uint64_t length_ns = wait->now_ns - wait->start_ns;

	if (wait->now_ns >= throttling->checks_since_ns + CHECKS_EVERY_NS) {
		throttling->checks_since_ns = wait->now_ns;
		throttling->nr_checks = 0;
	}
	if ((wait->was_idle || length_ns >= SUSPECT_WAIT_NS) &&
	    wait->thread->process->refreshed_ns < wait->start_ns &&
	    throttling->nr_checks++ < MAX_CHECKS)
		bee_refresh_process(throttling->encoder, wait->thread, wait->now_ns);
}

static void explain(struct bee_throttling *throttling, const struct queuing *wait)
{
	check_for_move(throttling, wait);
	for (struct bee_cpu_limit *limit = limit_of(throttling, wait->thread); limit;
	     limit = limit->parent) {
		uint64_t unspent_ns =
			bee_cpu_limit_unspent_ns(&throttling->limits, limit, wait->now_ns);
		struct share *share;

		if (!limit->is_set)
			continue;
		share = share_of(limit, wait->cpu);
		if (unspent_ns)
			find_throttle(limit, share, wait, unspent_ns);
		for (size_t i = 0; i < KEPT_THROTTLES; i++)
			write_throttle(throttling->encoder, limit, wait, &share->throttles[i]);
	}
}

static bool was_preempted(const struct bee_thread *thread)
{
	return thread->left_ns && thread->left_ns == thread->wait.since_ns;
}

static bool has_queued_long(const struct bee_thread *thread, uint64_t now_ns)
{
	return thread->wait.is_known && thread->wait.state <= BEE_THREAD_RUNNABLE &&
	       thread->wait.since_ns + MIN_THROTTLE_NS <= now_ns;
}

static struct queuing queuing_of(const struct bee_encoder *encoder, struct bee_thread *thread,
				 uint32_t cpu, uint64_t now_ns)
{
	return (struct queuing){
		.thread = thread,
		.cpu = cpu,
		.start_ns = BEE_MAX(thread->wait.since_ns, encoder->machine.start_ns),
		.now_ns = now_ns,
		.was_idle = encoder->cpus[cpu].is_known && !encoder->cpus[cpu].current,
	};
}

static void end_run(struct bee_throttling *throttling, const struct bee_origin *origin)
{
	const struct bee_run *run = &throttling->runs[origin->cpu];
	struct bee_thread *thread = origin->thread;
	bool may_be_throttled = run->was_woken &&
				origin->time_ns - run->start_ns < MAX_KERNEL_RUN_NS;

	thread->left_ns = origin->time_ns;
	thread->left_cpu = origin->cpu;
	for (struct bee_cpu_limit *limit = limit_of(throttling, thread); limit;
	     limit = limit->parent)
		if (limit->is_set && !may_be_throttled)
			share_of(limit, origin->cpu)->ran_until_ns = origin->time_ns;
}

static void note_running(struct bee_cpu_limit *limit, uint32_t cpu, bool is_running)
{
	for (; limit; limit = limit->parent)
		if (limit->is_set)
			share_of(limit, cpu)->is_running = is_running;
}

/* With no limit set anywhere, only a wait that could be a first throttle is worth a look. */
static void choose_switches(struct bee_throttling *throttling)
{
	throttling->encoder->watcher.min_wait_ns = throttling->limits.nr_set ? 0 : MIN_THROTTLE_NS;
}

static void see_switch(void *context, const struct bee_origin *origin, struct bee_thread *next)
{
	struct bee_throttling *throttling = context;

	if (origin->thread && throttling->limits.nr_set) {
		end_run(throttling, origin);
		note_running(limit_of(throttling, origin->thread), origin->cpu, false);
	}
	if (next && has_queued_long(next, origin->time_ns)) {
		struct queuing wait = queuing_of(throttling->encoder, next,
						 was_preempted(next) ? next->left_cpu : origin->cpu,
						 origin->time_ns);

		explain(throttling, &wait);
		choose_switches(throttling);
	}
	note_running(limit_of(throttling, next), origin->cpu, true);
	throttling->runs[origin->cpu] = (struct bee_run){
		.start_ns = origin->time_ns,
		.was_woken = next && !was_preempted(next),
	};
}

static bool was_throttled_lately(const struct bee_cpu_limit *limit, uint64_t since_ns)
{
	uint64_t read_ns = limit->readings[BEE_LIMIT_READINGS - 1].read_ns;

	return read_ns && read_ns + LATELY_NS > since_ns;
}

/*
 * The kernel has not yet counted a throttle that goes on. But nothing else keeps a thread off its
 * CPU while that is idle, if its cgroup was throttled a moment before.
 */
static void settle(struct bee_throttling *throttling, const struct queuing *wait)
{
	struct bee_cpu_limit *limit = limit_of(throttling, wait->thread);
	struct throttle throttle = { .end_ns = wait->now_ns };

	while (limit && !was_throttled_lately(limit, wait->start_ns))
		limit = limit->parent;
	if (!limit)
		return;

	const struct share *share = share_of(limit, wait->cpu);

	for (size_t i = 0; i < KEPT_THROTTLES; i++)
		write_throttle(throttling->encoder, limit, wait, &share->throttles[i]);
	throttle.start_ns = share->ran_until_ns;
	if (wait->was_idle && !share->is_running)
		write_throttle(throttling->encoder, limit, wait, &throttle);
}

void bee_throttling_settle(struct bee_throttling *throttling, uint64_t time_ns)
{
	if (!throttling->limits.nr_set)
		return;
	bee_map_for_each(entry, &throttling->encoder->tasks.threads) {
		struct bee_thread *thread = bee_map_pointer(entry->value);
		struct queuing wait =
			queuing_of(throttling->encoder, thread, thread->left_cpu, time_ns);

		if (thread->left_ns && has_queued_long(thread, time_ns))
			settle(throttling, &wait);
	}
}

/* This also takes a new cgroup's first reading, before it is throttled. */
static void sweep(struct bee_throttling *throttling)
{
	bee_map_for_each(entry, &throttling->encoder->tasks.processes) {
		struct bee_process *process = bee_map_pointer(entry->value);

		bee_cpu_limits_find(&throttling->limits, &process->details);
	}
	bee_cpu_limits_sweep(&throttling->limits);
	choose_switches(throttling);
}

void bee_throttling_tend(struct bee_throttling *throttling, uint64_t handled_ns)
{
	if (!throttling->encoder || handled_ns < throttling->swept_ns + SWEEP_EVERY_NS)
		return;
	throttling->swept_ns = handled_ns;
	sweep(throttling);
}

void bee_throttling_start(struct bee_throttling *throttling, struct bee_encoder *encoder,
			  const char *root, uint64_t clock_offset_ns)
{
	if (!(encoder->machine.recorded & BEE_RECORDED_SCHED))
		return;
	bee_cpu_limits_init(&throttling->limits, root, clock_offset_ns);
	if (!throttling->limits.hierarchy.mount)
		return;
	throttling->encoder = encoder;
	throttling->runs = bee_alloc(encoder->machine.nr_cpus, sizeof(*throttling->runs));
	encoder->watcher.see = see_switch;
	encoder->watcher.context = throttling;
	sweep(throttling);
	throttling->limits.has_started = true;
}

void bee_throttling_stop(struct bee_throttling *throttling)
{
	if (throttling->encoder)
		throttling->encoder->watcher.see = NULL;
	bee_cpu_limits_free(&throttling->limits);
	free(throttling->runs);
	*throttling = (struct bee_throttling){ 0 };
}
