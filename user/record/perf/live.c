// SPDX-License-Identifier: GPL-2.0-or-later
/* The source that records through perf_event_open, where there is no module. */
#include "record/perf/live.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/epoll.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/io.h"
#include "process/cpus.h"
#include "record/encode/merge.h"
#include "record/encode/sched.h"
#include "record/perf/live_state.h"
#include "record/perf/perf_events.h"
#include "record/perf/sample_rate.h"
#include "unwind/arch.h"

#define CHECK_CPUS_EVERY_NS (100 * BEE_NS_PER_MS)
#define MAX_SILENCE_NS BEE_NS_PER_S
#define READ_CPU_TIME_EVERY_NS BEE_NS_PER_S
/* A new period restarts the timer, so it must not come too often. */
#define PERIODS_BETWEEN_DRAWS 32

#define for_each_queue(queue, source)                                            \
	for (uint32_t cpu_ = 0; cpu_ < (source)->live.nr_cpus; cpu_++)           \
		for (struct bee_perf_queue *queue = (source)->cpus[cpu_].queues; \
		     queue < (source)->cpus[cpu_].queues + BEE_PERF_NR_RINGS; queue++)

static struct bee_perf_source *source_of(struct bee_live_source *live)
{
	return BEE_CONTAINER_OF(live, struct bee_perf_source, live);
}

/* perf's times take no notice of a time namespace, whose offset is thus taken off ours. */
static uint64_t clock_offset_ns(void)
{
	struct bee_buf text = { 0 };
	uint64_t offset_ns = 0;

	bee_read_file(AT_FDCWD, "/proc/self/timens_offsets", BEE_KIB, &text);

	char *at = strstr(bee_buf_text(&text), "monotonic");

	if (at) {
		offset_ns = (uint64_t)strtoll(at + strlen("monotonic"), &at, 10) * BEE_NS_PER_S;
		offset_ns += strtoull(at, NULL, 10);
	}
	bee_vec_free(&text);
	return -offset_ns;
}

static uint64_t now_ns(const struct bee_perf_source *source)
{
	return bee_clock_ns(CLOCK_MONOTONIC) + source->live.source.clock_offset_ns;
}

/* A thread's own events run only where it does, so they spare an isolated CPU by themselves. */
static void mind_isolated_cpus(struct bee_perf_source *source)
{
	const struct bee_record_config *config = source->config;
	struct bee_cpu_set isolated = { 0 }, tickless = { 0 };

	if (!bee_find_isolated_cpus(&isolated))
		return;
	if (!source->samples_clock && config->samplers[0].event.flags & BEE_EVENT_BY_RATE &&
	    bee_find_tickless_cpus(&tickless))
		bee_say_of_cpus(&tickless, "this event keeps the kernel's tick running on",
				"; cpu-clock does not");
	if (!source->followed_pid) {
		bee_say_of_cpus(&isolated, "recording the whole machine will interrupt",
				"; with -p, only those where that process runs are sampled");
		return;
	}
	source->live.follows_only = true;
	bee_say_of_cpus(&isolated, "setting and removing perf's events will briefly interrupt",
			config->features & BEE_SOURCE_SCHED ?
				"; switches there are traced, and followed threads are sampled" :
				"; only followed threads are sampled there");
}

/* While anything is attached to sys_enter, every system call saves the user's stack pointer. */
static void mind_partial_regs(struct bee_perf_source *source)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_TRACEPOINT,
					.config = source->access.sys_enter_id,
					.disabled = 1 };

	if (!source->access.has_partial_regs)
		return;
	source->live.untold = BEE_UNTOLD_REGISTERS;
	if (!source->access.sees_kernel)
		return;
	if (attr.config)
		source->sys_enter_fd = bee_perf_event_open(attr, 0, -1);
	if (source->sys_enter_fd < 0)
		source->live.untold |= BEE_UNTOLD_CALLERS;
}

static int set_up(struct bee_live_source *live, const struct bee_record_config *config,
		  uint32_t followed_pid, struct bee_error *err)
{
	struct bee_perf_source *source = source_of(live);
	const struct bee_perf_event *event = &config->samplers[0].event;
	uint32_t limit_hz = bee_sample_rate_limit_hz();

	source->config = config;
	source->followed_pid = followed_pid;
	source->samples_clock = config->nr_samplers && bee_is_cpu_clock(event);
	source->min_timer_ns = limit_hz ? BEE_NS_PER_S / limit_hz : 0;
	live->follows_only = !source->access.sees_all;
	live->omits_kernel = !source->access.sees_kernel;
	live->rule_bytes = source->sizes.rule_bytes;
	live->sideband_bytes = source->sizes.sideband_bytes;
	mind_isolated_cpus(source);
	mind_partial_regs(source);
	source->samples_threads = live->follows_only || (followed_pid && !source->samples_clock &&
							 !(event->flags & BEE_EVENT_BY_RATE));
	bee_perf_describe_events(source);
	live->source.fd = epoll_create1(EPOLL_CLOEXEC);
	if (live->source.fd < 0)
		return bee_fail(err, errno,
				"cannot poll perf's buffers: %s; the kernel needs CONFIG_EPOLL",
				strerror(errno));
	return 0;
}

/* A CPU's events die when it goes offline, which may last only a moment, as in a suspend. */
static bool has_fallen_silent(const struct bee_perf_cpu *cpu, uint64_t handled_ns)
{
	const struct bee_perf_buffer *buffer = &cpu->queues[BEE_PERF_SAMPLES].buffer;

	return cpu->is_watched && cpu->sampled_ns && !cpu->source->samples_threads &&
	       handled_ns > cpu->sampled_ns + MAX_SILENCE_NS + 2 * cpu->pacing.period_ns &&
	       !bee_perf_buffer_bytes_since(buffer, buffer->tail);
}

/* Opens events on the CPUs that have come online. Gives 1 if there were any, or 0, or -1. */
static int take_up_cpus(struct bee_perf_source *source, uint64_t time_ns, struct bee_error *err)
{
	struct bee_cpu_set online = bee_online_cpus(), added = { 0 };
	bool has_any = false;

	for (uint32_t cpu = 0; cpu < source->live.nr_cpus; cpu++) {
		source->cpus[cpu].is_watched &= bee_cpu_set_has(&online, cpu) &&
						!has_fallen_silent(&source->cpus[cpu], time_ns);
		if (source->cpus[cpu].is_watched || !bee_cpu_set_has(&online, cpu))
			continue;
		bee_cpu_set_add(&added, cpu);
		bee_encode_online(source->encoder, time_ns, cpu);
		has_any = true;
	}
	source->cpus_checked_ns = now_ns(source);
	return has_any && bee_perf_watch_cpus(source, &added, err) < 0 ? -1 : has_any;
}

/* arm64 signs a return address in the bits above those of the highest address: the first stack's. */
static uint64_t address_mask(const struct bee_arch *arch)
{
	uint64_t stack_address = getauxval(AT_RANDOM);

	return arch->abi == BEE_ABI_ARM64 && stack_address > UINT32_MAX ?
		       UINT64_MAX >> __builtin_clzll(stack_address) :
		       0;
}

static int start(struct bee_live_source *live, struct bee_encoder *encoder, struct bee_error *err)
{
	struct bee_perf_source *source = source_of(live);

	source->encoder = encoder;
	source->feed = (struct bee_perf_feed){ .encoder = encoder,
					       .arch = source->arch,
					       .address_mask = address_mask(source->arch),
					       .has_partial_regs = source->access.has_partial_regs,
					       .follows_all = !source->followed_pid,
					       .sees_all_switches = true,
					       .traces_switches = true };
	return take_up_cpus(source, 0, err) < 0 ? -1 : 0;
}

static bool counts_cpu_time(const struct bee_perf_source *source)
{
	return source->samples_clock && source->samples_threads;
}

/* Call it once the samples from before the reading have been handled. */
static void encode_unsampled(struct bee_perf_source *source, uint64_t time_ns)
{
	uint64_t period_ns = BEE_NS_PER_S / source->config->sample_hz;
	uint64_t counted_ns = source->cpu_time.counted_ns,
		 *sampled_ns = &source->cpu_time.sampled_ns;
	uint64_t periods = (counted_ns - BEE_MIN(counted_ns, *sampled_ns)) / period_ns;

	source->cpu_time.is_pending = false;
	*sampled_ns += periods * period_ns;
	if (periods)
		bee_writer_event(source->encoder->writer,
				 &(struct bee_event){ .type = BEE_EVENT_LOST,
						      .time_ns = time_ns,
						      .lost = { .kind = BEE_LOSS_UNSAMPLED,
								.count = periods } });
}

static void tend_clocks(struct bee_perf_source *source, const struct bee_look *look)
{
	uint64_t draw_every_ns = PERIODS_BETWEEN_DRAWS * BEE_NS_PER_S / source->config->sample_hz;

	/* A period that is set later reaches none of the events that threads have inherited. */
	if (source->samples_clock && !source->samples_threads &&
	    look->now_ns - source->periods_drawn_ns >=
		    BEE_MAX(draw_every_ns, CHECK_CPUS_EVERY_NS)) {
		source->periods_drawn_ns = look->now_ns;
		bee_perf_draw_periods(source);
	}
	if (!counts_cpu_time(source))
		return;
	if (source->cpu_time.is_pending &&
	    look->handled_ns + BEE_MARGIN_NS >= source->cpu_time.read_ns)
		encode_unsampled(source, look->handled_ns);
	if (!source->cpu_time.is_pending &&
	    look->now_ns - source->cpu_time.read_ns >= READ_CPU_TIME_EVERY_NS) {
		source->cpu_time.read_ns = look->now_ns;
		source->cpu_time.counted_ns = bee_perf_read_cpu_time_ns(source);
		source->cpu_time.is_pending = true;
	}
}

static int tend(struct bee_perf_source *source, struct bee_look *look, struct bee_error *err)
{
	uint64_t checked_ns = source->cpus_checked_ns;
	int has_new = look->now_ns < checked_ns + CHECK_CPUS_EVERY_NS ?
			      0 :
			      take_up_cpus(source, look->handled_ns, err);

	if (has_new < 0)
		return -1;
	if (has_new) {
		look->new_cpus_since_ns = BEE_MAX(checked_ns, look->handled_ns);
		bee_encode_unwatched(source->encoder, look->handled_ns, BEE_LOSS_ONLINE);
	}
	tend_clocks(source, look);
	return 0;
}

static int look_at_rings(struct bee_record_source *base, struct bee_look *look,
			 struct bee_merge *merge, struct bee_error *err)
{
	struct bee_perf_source *source =
		BEE_CONTAINER_OF(base, struct bee_perf_source, live.source);

	look->now_ns = now_ns(source);
	look->complete_ns = BEE_MIN(look->complete_ns, look->now_ns - BEE_MARGIN_NS);
	if (!source->is_stopped && tend(source, look, err) < 0)
		return -1;
	for_each_queue(queue, source)
	{
		if (!queue->buffer.base)
			continue;
		bee_perf_queue_look(queue, look->handled_ns);
		if (queue->kind != BEE_PERF_STACKS)
			bee_merge_add(merge, &queue->queue);
	}
	return 0;
}

static int stop(struct bee_live_source *live, struct bee_error *err)
{
	struct bee_perf_source *source = source_of(live);

	(void)err;
	source->is_stopped = true;
	for_each_queue(queue, source) bee_perf_buffer_stop(&queue->buffer);
	return 0;
}

static struct bee_source_totals finish(struct bee_live_source *live, uint64_t end_ns)
{
	struct bee_perf_source *source = source_of(live);

	for_each_queue(queue, source) if (queue->buffer.base && queue->kind != BEE_PERF_STACKS)
		bee_perf_queue_finish(queue, end_ns);
	if (counts_cpu_time(source)) {
		source->cpu_time.counted_ns = bee_perf_read_cpu_time_ns(source);
		encode_unsampled(source, end_ns);
	}
	return (struct bee_source_totals){ .produced = source->encoder->delivered +
						       source->encoder->lost };
}

static void close_events(struct bee_live_source *live)
{
	for_each_queue(queue, source_of(live)) bee_perf_buffer_close(&queue->buffer);
	if (live->source.fd >= 0)
		close(live->source.fd);
	if (source_of(live)->sys_enter_fd >= 0)
		close(source_of(live)->sys_enter_fd);
	live->source.fd = source_of(live)->sys_enter_fd = -1;
}

static void destroy(struct bee_live_source *live)
{
	bee_perf_feed_free(&source_of(live)->feed);
	free(source_of(live)->cpus);
	free(source_of(live));
}

static int settle(struct bee_perf_source *source, struct bee_record_config *config,
		  struct bee_error *err)
{
	struct utsname names;

	uname(&names);
	source->arch = bee_arch_of_name(names.machine);
	if (!source->arch)
		return bee_fail(err, ENOTSUP,
				"stacks cannot be unwound on %s; record on x86 or Arm",
				names.machine);
	if (bee_perf_access_find(err, &source->access) < 0 ||
	    bee_perf_access_limit(&source->access, config, err) < 0 ||
	    bee_perf_size_rings(config, err, &source->sizes) < 0)
		return -1;
	config->stack_bytes = source->sizes.stack_bytes;
	return 0;
}

int bee_perf_source_open(struct bee_record_config *config, struct bee_error *err,
			 struct bee_live_source **out)
{
	static const struct bee_live_ops ops = { .set_up = set_up,
						 .start = start,
						 .stop = stop,
						 .finish = finish,
						 .close = close_events,
						 .destroy = destroy };
	static const struct bee_cpu_set none;
	struct bee_perf_source *source = bee_new(struct bee_perf_source);

	if (settle(source, config, err) < 0) {
		free(source);
		return -1;
	}
	source->live = (struct bee_live_source){
		.source = { .fd = -1, .clock_offset_ns = clock_offset_ns(), .look = look_at_rings },
		.ops = &ops,
		.available = source->access.available,
		.nr_cpus = bee_nr_possible_cpus(),
		.spared = &none,
	};
	source->sys_enter_fd = -1;
	source->cpus = bee_alloc(source->live.nr_cpus, sizeof(*source->cpus));
	for (uint32_t number = 0; number < source->live.nr_cpus; number++) {
		struct bee_perf_cpu *cpu = &source->cpus[number];

		*cpu = (struct bee_perf_cpu){ .source = source, .number = number };
		for (size_t kind = 0; kind < BEE_PERF_NR_RINGS; kind++)
			cpu->queues[kind] = (struct bee_perf_queue){
				.queue = { .rank = BEE_RANK_KERNEL, .drain = bee_perf_queue_drain },
				.cpu = cpu,
				.kind = kind
			};
	}
	*out = &source->live;
	return 0;
}
