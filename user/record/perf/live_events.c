// SPDX-License-Identifier: GPL-2.0-or-later
/* Opens the perf events of a recording. */
#include <errno.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "record/perf/live_state.h"
#include "record/perf/perf_events.h"
#include "unwind/arch.h"

#define WAKE_SHARE_OF_RING 4

/* What all events of a ring have in common, so that one layout serves for its records. */
static struct perf_event_attr ring_attr(const struct bee_perf_source *source,
					enum bee_perf_ring_kind kind)
{
	struct perf_event_attr attr = {
		.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU,
		.sample_id_all = 1,
		.exclude_kernel = !source->access.sees_kernel,
	};

	attr.sample_type |= kind == BEE_PERF_SAMPLES ? PERF_SAMPLE_PERIOD : PERF_SAMPLE_RAW;
	if (kind == BEE_PERF_EVENTS)
		return attr;
	attr.sample_type |= PERF_SAMPLE_IP | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER |
			    PERF_SAMPLE_STACK_USER;
	attr.exclude_callchain_user = 1;
	attr.exclude_callchain_kernel = attr.exclude_kernel;
	attr.sample_regs_user = source->arch->perf_mask;
	attr.sample_stack_user = source->sizes.stack_bytes;
	return attr;
}

static struct bee_perf_tracepoint describe_tracepoint(const struct bee_perf_source *source,
						      const struct bee_sched_format *format,
						      uint32_t stack_feature)
{
	return (struct bee_perf_tracepoint){
		.plain = { .attr = source->layouts[BEE_PERF_EVENTS], .format = *format },
		.with_stack = { .attr = source->layouts[BEE_PERF_STACKS], .format = *format },
		.has_stacks = source->config->features & stack_feature,
	};
}

void bee_perf_describe_events(struct bee_perf_source *source)
{
	for (size_t kind = 0; kind < BEE_PERF_NR_RINGS; kind++) {
		struct perf_event_attr attr = ring_attr(source, kind);

		attr.size = sizeof(attr);
		bee_perf_attr_decode(&attr, sizeof(attr), &source->layouts[kind]);
	}
	source->sampler = (struct bee_perf_stream){ .attr = source->layouts[BEE_PERF_SAMPLES],
						    .is_sampler = true };
	source->switches =
		describe_tracepoint(source, &source->access.switches, BEE_SOURCE_OFFCPU_STACKS);
	source->wakings =
		describe_tracepoint(source, &source->access.wakings, BEE_SOURCE_WAKER_STACKS);
}

/* A faster timer would be throttled. */
static uint64_t draw_timer_ns(struct bee_perf_cpu *cpu)
{
	uint64_t timer_ns = bee_pacing_draw_timer_ns(&cpu->pacing, cpu->source->samples_threads);

	return BEE_MAX(timer_ns, cpu->source->min_timer_ns);
}

static int open_sampler(struct bee_perf_cpu *cpu, const struct bee_ids *threads)
{
	const struct bee_perf_source *source = cpu->source;
	const struct bee_perf_event *event = &source->config->samplers[0].event;
	struct perf_event_attr attr = ring_attr(source, BEE_PERF_SAMPLES);

	attr.type = event->type;
	attr.config = event->config;
	attr.sample_period = 1;
	if (source->samples_clock) {
		bee_pacing_init(&cpu->pacing, source->config->sample_hz,
				bee_hash_u64(bee_clock_ns(CLOCK_REALTIME)));
		attr.sample_period = cpu->timer_ns = draw_timer_ns(cpu);
		cpu->sampled_ns = 0;
	} else if (event->flags & BEE_EVENT_BY_RATE) {
		attr.freq = 1;
		attr.sample_freq = source->config->sample_hz;
	}
	if (bee_perf_buffer_attach(&cpu->queues[BEE_PERF_SAMPLES].buffer, attr,
				   source->samples_threads ? threads : NULL, NULL) == 0)
		return 0;
	return *source->config->lacking && bee_perf_cpu_lacks(attr.type, errno) ? 0 : -1;
}

static int open_task_events(struct bee_perf_cpu *cpu, const struct bee_ids *threads)
{
	const struct bee_perf_source *source = cpu->source;
	struct perf_event_attr attr = ring_attr(source, BEE_PERF_EVENTS);
	bool is_for_all = !source->live.follows_only || source->config->features & BEE_SOURCE_SCHED;

	attr.type = PERF_TYPE_SOFTWARE;
	attr.config = PERF_COUNT_SW_DUMMY;
	attr.task = attr.comm = attr.comm_exec = 1;
	return bee_perf_buffer_attach(&cpu->queues[BEE_PERF_EVENTS].buffer, attr,
				      is_for_all ? NULL : threads, NULL);
}

/* Its stacks are taken only of followed threads, and its plain records of all. */
static int open_tracepoint(struct bee_perf_cpu *cpu, const struct bee_perf_tracepoint *point,
			   const struct bee_ids *threads)
{
	const struct bee_perf_source *source = cpu->source;
	char *filter = bee_format("common_pid != 0 && common_pid != %d", (int)getpid());
	size_t last = point->has_stacks ? BEE_PERF_STACKS : BEE_PERF_EVENTS;
	int result = 0;

	for (size_t kind = last; kind >= BEE_PERF_EVENTS && result == 0; kind--) {
		struct perf_event_attr attr = ring_attr(source, kind);
		bool has_stacks = kind == BEE_PERF_STACKS;

		attr.type = PERF_TYPE_TRACEPOINT;
		attr.config = point->plain.format.id;
		attr.sample_period = 1;
		result = bee_perf_buffer_attach(&cpu->queues[kind].buffer, attr,
						has_stacks ? threads : NULL,
						has_stacks && !threads ? filter : NULL);
	}
	free(filter);
	return result;
}

static int open_rings(struct bee_perf_cpu *cpu, struct bee_error *err)
{
	const struct bee_perf_source *source = cpu->source;

	for (size_t kind = 0; kind < BEE_PERF_NR_RINGS; kind++) {
		struct bee_perf_buffer *buffer = &cpu->queues[kind].buffer;
		uint32_t bytes = source->sizes.ring_bytes[kind];

		bee_perf_buffer_close(buffer);
		if (!bytes)
			continue;
		if (bee_perf_buffer_open(buffer, cpu->number, bytes, bytes / WAKE_SHARE_OF_RING,
					 err) < 0)
			return -1;
		if (epoll_ctl(source->live.source.fd, EPOLL_CTL_ADD, buffer->fd,
			      &(struct epoll_event){ .events = EPOLLIN }) < 0)
			return bee_fail(err, errno,
					"cannot poll a perf buffer: %s; free some memory",
					strerror(errno));
	}
	return 0;
}

/* @threads is NULL for the whole machine. */
static int watch_cpu(struct bee_perf_cpu *cpu, const struct bee_ids *threads, struct bee_error *err)
{
	const struct bee_perf_source *source = cpu->source;
	uint32_t features = source->config->features;

	if (open_rings(cpu, err) < 0)
		return -1;
	/* A CPU may have gone offline since it was listed. */
	if (open_task_events(cpu, threads) < 0)
		return errno == ENODEV ? 0 : bee_perf_fail_open(err, "follow forks and exits");
	if (features & BEE_SOURCE_SCHED && (open_tracepoint(cpu, &source->switches, threads) < 0 ||
					    open_tracepoint(cpu, &source->wakings, threads) < 0))
		return errno == ENODEV ? 0 : bee_perf_fail_open(err, "trace the scheduler");
	if (features & BEE_SOURCE_SAMPLES && open_sampler(cpu, threads) < 0)
		return errno == ENODEV ? 0 : bee_perf_fail_open(err, "take samples");
	cpu->is_watched = true;
	return 0;
}

/* A thread inherits events only from one that already has them. */
static void check_for_newcomers(uint32_t followed_pid, const struct bee_ids *threads)
{
	struct bee_ids now = { 0 };
	struct bee_map known = { 0 };
	size_t nr_new = 0;

	bee_vec_for_each(tid, threads)
		bee_map_put(&known, *tid, 1);
	bee_proc_list_family(followed_pid, &now);
	bee_vec_for_each(tid, &now)
		nr_new += !bee_map_get(&known, *tid);
	if (nr_new)
		bee_warn(
			"%zu threads began while perf's events were being set, and may have no stacks; record again, or load the module",
			nr_new);
	bee_map_free(&known);
	free(now.at);
}

int bee_perf_watch_cpus(struct bee_perf_source *source, const struct bee_cpu_set *set,
			struct bee_error *err)
{
	bool binds_threads = source->followed_pid &&
			     (source->samples_threads || source->sizes.ring_bytes[BEE_PERF_STACKS]);
	struct bee_ids threads = { 0 };
	int result = 0;

	if (binds_threads)
		bee_proc_list_family(source->followed_pid, &threads);
	for (uint32_t cpu = 0; cpu < source->live.nr_cpus && result == 0; cpu++)
		if (bee_cpu_set_has(set, cpu))
			result =
				watch_cpu(&source->cpus[cpu], binds_threads ? &threads : NULL, err);
	if (binds_threads && result == 0)
		check_for_newcomers(source->followed_pid, &threads);
	free(threads.at);
	return result;
}

void bee_perf_draw_periods(struct bee_perf_source *source)
{
	for (struct bee_perf_cpu *cpu = source->cpus; cpu < source->cpus + source->live.nr_cpus;
	     cpu++)
		bee_vec_for_each(fd, &cpu->queues[BEE_PERF_SAMPLES].buffer.events)
			ioctl(*fd, PERF_EVENT_IOC_PERIOD, &(uint64_t){ draw_timer_ns(cpu) });
}

uint64_t bee_perf_read_cpu_time_ns(const struct bee_perf_source *source)
{
	uint64_t total_ns = 0, ns;

	for (uint32_t cpu = 0; cpu < source->live.nr_cpus; cpu++)
		bee_vec_for_each(fd, &source->cpus[cpu].queues[BEE_PERF_SAMPLES].buffer.events)
			if (read(*fd, &ns, sizeof(ns)) == sizeof(ns))
				total_ns += ns;
	return total_ns;
}
