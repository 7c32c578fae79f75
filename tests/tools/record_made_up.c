// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * usage: record_made_up OUT.bee CPUS SECONDS SWITCHES PROCESSES THREADS STACKS WAITS
 *
 * A source that plays a busy x86-64 machine to the encoder. Each second, each CPU has 99 samples and
 * SWITCHES switches, with a waking before each. The stacks are this program's own: samples take turns
 * among STACKS of them, and switches among WAITS, which may be 0. Prints the records, and the CPU
 * time that merging and encoding them took.
 */
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "feeder.h"
#include "process/snapshot.h"
#include "record/encode/merge.h"
#include "record/encode/sched.h"
#include "unwind/arch.h"

#define START_NS BEE_NS_PER_S
#define DEPTH 20
#define MAX_WAITS 64
/* No real process has these. */
#define FIRST_ID 0x500000

static struct {
	uint32_t cpus, seconds, switches, processes, threads, stacks, waits;
} size;
static struct feeder feeder;
static const uint8_t *stack_top;
/* Like the module's memo, this spares a wait that was seen before its unwinding. */
static struct {
	uint32_t segment, id;
} known_waits[MAX_WAITS];

/* Each CPU has one of samples, and one of switches. */
struct cpu_queue {
	struct bee_queue queue;
	uint32_t cpu;
	uint64_t turn;
};

static __attribute__((noinline)) uint32_t copy_own_stack(const struct bee_origin *origin)
{
	static uint8_t bytes[BEE_DEFAULT_STACK_BYTES];
	const struct bee_arch *arch = bee_arch_of_abi(BEE_ABI_X86_64);
	struct bee_memory piece = { .bytes = bytes };
	struct bee_user_state user = {
		.abi = BEE_ABI_X86_64,
		.valid_regs = (1 << arch->nr_regs) - 1,
		.address_mask = UINT64_MAX,
		.pieces = &piece,
		.nr_pieces = 1,
		.when_missing = BEE_STOP_UNREADABLE,
	};

#ifdef __x86_64__
	__asm__ volatile("lea (%%rip), %0; mov %%rsp, %1; mov %%rbp, %2"
			 : "=a"(user.regs[arch->pc]), "=c"(user.regs[arch->sp]),
			   "=d"(user.regs[arch->fp]));
#else
	abort();
#endif
	const uint8_t *sp = (const uint8_t *)(uintptr_t)user.regs[arch->sp];

	piece.address = (uintptr_t)sp;
	piece.size = BEE_MIN((size_t)(stack_top - sp), sizeof(bytes));
	memcpy(bytes, sp, piece.size);
	return bee_encode_stack(&feeder.encoder, origin, &(struct bee_raw_stack){ .copy = &user });
}

static uint32_t descend(const struct bee_origin *origin, uint32_t path, uint32_t depth);

/* The barriers differ, and so keep these apart, and their calls from becoming jumps. */
static __attribute__((noinline)) uint32_t left(const struct bee_origin *origin, uint32_t path,
					       uint32_t depth)
{
	uint32_t stack = descend(origin, path, depth);

	__asm__ volatile("" ::: "memory");
	return stack;
}

static __attribute__((noinline)) uint32_t right(const struct bee_origin *origin, uint32_t path,
						uint32_t depth)
{
	uint32_t stack = descend(origin, path, depth);

	__asm__ volatile("");
	return stack;
}

static inline uint32_t descend(const struct bee_origin *origin, uint32_t path, uint32_t depth)
{
	if (!depth)
		return copy_own_stack(origin);
	return (path >> (depth - 1) % 32 & 1 ? right : left)(origin, path, depth - 1);
}

/* Each CPU has its share of the threads, which take turns. */
static struct bee_task task_of(uint32_t cpu, uint64_t turn)
{
	uint32_t thread = (uint32_t)(turn % (size.threads / size.cpus)) * size.cpus + cpu;

	return (struct bee_task){ .tid = FIRST_ID + thread,
				  .pid = FIRST_ID + thread % size.processes,
				  .priority = BEE_DEFAULT_PRIORITY,
				  .flags = BEE_TASK_FOLLOWED,
				  .name = "worker" };
}

static uint32_t wait_stack(const struct bee_origin *origin, uint32_t place)
{
	if (known_waits[place].segment != feeder.encoder.segment) {
		known_waits[place].segment = feeder.encoder.segment;
		known_waits[place].id = descend(origin, place, DEPTH + place);
	}
	return known_waits[place].id;
}

static uint64_t switch_time_ns(uint32_t cpu, uint64_t turn)
{
	if (turn == (uint64_t)size.seconds * size.switches)
		return BEE_NEVER_NS;
	return START_NS + (turn * size.cpus + cpu + 1) * BEE_NS_PER_S /
				  ((uint64_t)size.switches * size.cpus + 1);
}

static int drain_switch(struct bee_queue *queue, uint64_t until_ns, struct bee_error *error)
{
	struct cpu_queue *own = BEE_CONTAINER_OF(queue, struct cpu_queue, queue);
	struct bee_encoder *encoder = &feeder.encoder;
	struct bee_origin origin = bee_origin_of_tid(encoder, queue->next_ns, own->cpu,
						     task_of(own->cpu, own->turn).tid);
	struct bee_task next = task_of(own->cpu, own->turn + 1);

	(void)until_ns, (void)error;
	bee_encode_waking(encoder, &origin, BEE_WAKE_TASK, 0, &next, own->cpu);
	origin.time_ns++;
	bee_encode_switch(encoder, &origin, BEE_THREAD_SLEEPING,
			  size.waits ? wait_stack(&origin, (uint32_t)(own->turn * 7 % size.waits)) :
				       0,
			  &next);
	encoder->delivered += 2;
	queue->next_ns = switch_time_ns(own->cpu, ++own->turn);
	return 2;
}

static int drain_sample(struct bee_queue *queue, uint64_t until_ns, struct bee_error *error)
{
	struct cpu_queue *own = BEE_CONTAINER_OF(queue, struct cpu_queue, queue);
	struct bee_encoder *encoder = &feeder.encoder;
	struct bee_task task = task_of(own->cpu, own->turn * size.switches / BEE_DEFAULT_SAMPLE_HZ);
	struct bee_origin origin = bee_origin_of_task(encoder, queue->next_ns, own->cpu, &task);
	struct bee_sample_facts sample = {
		.stack = descend(&origin,
				 (uint32_t)((own->turn * size.cpus + own->cpu) % size.stacks),
				 DEPTH),
		.period = BEE_NS_PER_S / BEE_DEFAULT_SAMPLE_HZ,
	};

	(void)until_ns, (void)error;
	bee_encode_sample(encoder, &origin, &sample);
	encoder->delivered++;
	queue->next_ns += sample.period;
	if (++own->turn == (uint64_t)size.seconds * BEE_DEFAULT_SAMPLE_HZ)
		queue->next_ns = BEE_NEVER_NS;
	return 1;
}

/* There is one round, which has all the records. */
static int add_queues(struct bee_record_source *source, struct bee_look *look,
		      struct bee_merge *merge, struct bee_error *error)
{
	struct cpu_queue *queues = bee_alloc(2 * (size_t)size.cpus, sizeof(*queues));

	(void)source, (void)look, (void)error;
	for (uint32_t i = 0; i < 2 * size.cpus; i++) {
		queues[i] = (struct cpu_queue){
			.queue = { .next_ns = i % 2 ? switch_time_ns(i / 2, 0) : START_NS,
				   .rank = BEE_RANK_KERNEL,
				   .drain = i % 2 ? drain_switch : drain_sample },
			.cpu = i / 2,
		};
		bee_merge_add(merge, &queues[i].queue);
	}
	return 0;
}

/* Every process is a child of this one, and so has its mappings. */
static void make_tasks(void)
{
	struct bee_sideband_sink sink = { .opener.files = &feeder.files };
	uint32_t self = (uint32_t)getpid();

	bee_snapshot_all(&sink, self, false);
	bee_vec_for_each(event, &sink.events) {
		event->time_ns = START_NS;
		if (event->pid == self && event->type != BEE_SIDEBAND_DETAILS)
			bee_encode_sideband(&feeder.encoder, event);
	}
	for (uint32_t i = 0; i < size.threads; i++) {
		uint32_t pid = FIRST_ID + i % size.processes,
			 parent = i < size.processes ? self : pid;

		bee_encode_sideband(&feeder.encoder,
				    &(struct bee_sideband_event){ .type = BEE_SIDEBAND_FORK,
								  .time_ns = START_NS,
								  .pid = pid,
								  .tid = FIRST_ID + i,
								  .parent = { parent, parent } });
	}
	for (uint32_t cpu = 0; cpu < size.cpus; cpu++) {
		struct bee_task task = task_of(cpu, 0);

		bee_encode_running(&feeder.encoder, START_NS, cpu, &task);
	}
}

int main(int argc, char **argv)
{
	static struct bee_record_config config = {
		.sample_hz = BEE_DEFAULT_SAMPLE_HZ,
		.stack_bytes = BEE_DEFAULT_STACK_BYTES,
		.features = BEE_SOURCE_SAMPLES | BEE_SOURCE_TASKS | BEE_SOURCE_SCHED,
		.samplers = { { "cpu-clock", { .flags = BEE_EVENT_BY_RATE } } },
		.nr_samplers = 1,
	};
	uint32_t *values[] = { &size.cpus,    &size.seconds, &size.switches, &size.processes,
			       &size.threads, &size.stacks,  &size.waits };

	if (argc != 2 + BEE_ARRAY_LEN(values))
		errx(2, "usage: see the top of " __FILE__);
	for (size_t i = 0; i < BEE_ARRAY_LEN(values); i++)
		*values[i] = (uint32_t)strtoul(argv[i + 2], NULL, 10);
	if (!size.cpus || !size.seconds || !size.processes || !size.stacks ||
	    size.waits > MAX_WAITS || size.threads < BEE_MAX(2 * size.cpus, size.processes))
		errx(2, "those numbers make no machine");
	stack_top = (const uint8_t *)argv;
	config.features |= size.waits ? BEE_SOURCE_OFFCPU_STACKS : 0;
	feeder_start(&feeder, argv[1], &config, size.cpus, START_NS);
	make_tasks();

	uint64_t spent_ns = -bee_clock_ns(CLOCK_THREAD_CPUTIME_ID);
	struct bee_error error;

	if (bee_merge_all(&feeder.encoder, &(struct bee_record_source){ .look = add_queues },
			  &error) < 0)
		errx(1, "%s", error.text);
	spent_ns += bee_clock_ns(CLOCK_THREAD_CPUTIME_ID);
	feeder_finish(&feeder, START_NS + (size.seconds + 1) * BEE_NS_PER_S);
	printf("%" PRIu64 " records in %" PRIu64 " ns\n", feeder.encoder.delivered, spent_ns);
	return 0;
}
