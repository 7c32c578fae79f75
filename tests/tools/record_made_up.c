// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * usage: record_made_up OUT.bee CPUS SECONDS SWITCHES PROCESSES THREADS STACKS WAITS
 *
 * Plays the module of a busy x86-64 machine to the recorder. Each second, each CPU has 99 samples and
 * SWITCHES switches, with a waking before each. The stacks are this program's own: samples take turns
 * among STACKS of them, and switches among WAITS, which may be 0. Prints the records, and the CPU
 * time that the recorder took.
 */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "feeder.h"
#include "process/snapshot.h"

#define START_NS BEE_NS_PER_S
#define DRAINS_PER_S 8
#define DEPTH 20
#define MAX_WAITS 64
#define MAX_RECORD_BYTES (16 * BEE_KIB)
/* No real process has these. */
#define FIRST_ID 0x500000

static struct {
	uint32_t cpus, seconds, switches, processes, threads, stacks, waits;
} size;
static struct feeder feeder;
static struct bee_ring *rings;
static struct bee_map memo_ids; /* by stack pointer */
static const uint8_t *stack_top;
static uint64_t recorder_ns;

/* The recorder's only call of it hands a memo down. */
int ioctl(int fd, unsigned long request, ...);
int ioctl(int fd, unsigned long request, ...)
{
	va_list arguments;

	va_start(arguments, request);

	const struct bee_memo *memo = va_arg(arguments, const struct bee_memo *);

	va_end(arguments);
	bee_map_put(&memo_ids, memo->sp, memo->id);
	return fd < 0 && request == BEE_IOCTL_MEMO ? 0 : -1;
}

static __attribute__((noinline)) uint8_t *copy_own_stack(uint8_t *at)
{
	uint64_t regs[NR_REGS] = { 0 };

#ifdef __x86_64__
	__asm__ volatile("lea (%%rip), %0; mov %%rsp, %1; mov %%rbp, %2"
			 : "=a"(regs[REG_PC]), "=c"(regs[REG_SP]), "=d"(regs[6]));
#endif
	const uint8_t *sp = (const uint8_t *)(uintptr_t)regs[REG_SP];
	struct bee_stack *stack = (void *)at;

	*stack = (struct bee_stack){ .copy_end = BEE_COPY_TOP };
	return put_user_half(stack, at + sizeof(*stack), regs, sp, (uint32_t)(stack_top - sp));
}

static uint8_t *descend(uint8_t *at, uint32_t path, uint32_t depth);

/* The barriers differ, and so keep these apart, and their calls from becoming jumps. */
static __attribute__((noinline)) uint8_t *left(uint8_t *at, uint32_t path, uint32_t depth)
{
	at = descend(at, path, depth);
	__asm__ volatile("" ::: "memory");
	return at;
}

static __attribute__((noinline)) uint8_t *right(uint8_t *at, uint32_t path, uint32_t depth)
{
	at = descend(at, path, depth);
	__asm__ volatile("");
	return at;
}

static inline uint8_t *descend(uint8_t *at, uint32_t path, uint32_t depth)
{
	if (!depth)
		return copy_own_stack(at);
	return (path >> (depth - 1) % 32 & 1 ? right : left)(at, path, depth - 1);
}

static void *reserve(struct bee_ring *ring)
{
	uint32_t *head = &ring->control->head, to_end = ring->size_bytes - *head % ring->size_bytes;

	if (*head - ring->tail + 2 * MAX_RECORD_BYTES > ring->size_bytes)
		errx(1, "a ring is full");
	if (to_end < MAX_RECORD_BYTES) {
		memcpy((uint8_t *)ring->data + *head % ring->size_bytes,
		       &(struct bee_record){ BEE_RECORD_PAD, .size_bytes = to_end }, 8);
		*head += to_end;
	}
	return (uint8_t *)ring->data + *head % ring->size_bytes;
}

static void commit(struct bee_ring *ring, struct bee_record *record, struct bee_record header,
		   const void *end)
{
	header.size_bytes = (uint32_t)((const uint8_t *)end - (uint8_t *)record);
	*record = header;
	ring->control->head += header.size_bytes;
}

/* Each CPU has its share of the threads, which take turns. */
static struct bee_task task_of(uint32_t cpu, uint64_t turn)
{
	uint32_t thread = (uint32_t)(turn % (size.threads / size.cpus)) * size.cpus + cpu;

	return (struct bee_task){ FIRST_ID + thread, FIRST_ID + thread % size.processes, 120,
				  BEE_TASK_FOLLOWED, "worker" };
}

/* Each place of waiting has a depth, and so a stack pointer, of its own. */
static uint8_t *put_wait(uint8_t *at, uint32_t place, bool defines_kernel_memo)
{
	static uint64_t sps[MAX_WAITS];
	struct bee_stack *stack = (void *)at;
	uint32_t memo = (uint32_t)bee_map_get(&memo_ids, sps[place]);

	if (memo || defines_kernel_memo) {
		*stack = (struct bee_stack){ .copy_end = memo ? BEE_COPY_MEMO : BEE_COPY_NO_USER,
					     .user_memo = memo };
		at += sizeof(*stack);
	} else {
		at = descend(at, place, DEPTH + place);
		sps[place] = ((const uint64_t *)(stack + 1))[REG_SP];
	}
	stack->kernel_memo = 1;
	if (defines_kernel_memo) {
		stack->flags = BEE_STACK_KERNEL_DEFINES;
		stack->nr_kernel_frames = 1;
		at = mempcpy(at, &(uint64_t){ UINT64_MAX }, sizeof(uint64_t));
	}
	return at;
}

static void put_switch(uint32_t cpu, uint64_t turn)
{
	struct bee_ring *ring = &rings[cpu * BEE_NR_RING_KINDS + BEE_RING_EVENTS];
	uint64_t time_ns = START_NS + (turn * size.cpus + cpu + 1) * BEE_NS_PER_S /
					      ((uint64_t)size.switches * size.cpus + 1);
	struct bee_task_record *record = reserve(ring);
	struct bee_task_record content = { .tid = task_of(cpu, turn).tid,
					   .task = task_of(cpu, turn + 1) };

	*record = content;
	commit(ring, &record->header,
	       (struct bee_record){ BEE_RECORD_WAKING, 0, (uint16_t)cpu, 0, time_ns }, record + 1);
	*(record = reserve(ring)) = content;
	commit(ring, &record->header,
	       (struct bee_record){ BEE_RECORD_SWITCH, BEE_STATE_SLEEPING, 0, 0, time_ns + 1 },
	       size.waits ?
		       put_wait((uint8_t *)(record + 1), (uint32_t)(turn * 7 % size.waits), !turn) :
		       (uint8_t *)(record + 1));
}

static void put_sample(uint32_t cpu, uint64_t tick)
{
	struct bee_ring *ring = &rings[cpu * BEE_NR_RING_KINDS + BEE_RING_SAMPLES];
	uint64_t period_ns = BEE_NS_PER_S / BEE_DEFAULT_SAMPLE_HZ;
	struct bee_sample_record *record = reserve(ring);

	*record = (struct bee_sample_record){ .task = task_of(cpu, tick * size.switches /
									   BEE_DEFAULT_SAMPLE_HZ),
					      .period = period_ns };
	commit(ring, &record->header,
	       (struct bee_record){ BEE_RECORD_SAMPLE, .time_ns = START_NS + tick * period_ns },
	       descend((uint8_t *)(record + 1), (uint32_t)((tick * size.cpus + cpu) % size.stacks),
		       DEPTH));
}

static void drain(uint64_t until_ns)
{
	static struct bee_merge merge;
	uint64_t before_ns = bee_clock_ns(CLOCK_THREAD_CPUTIME_ID);
	const struct bee_merge_entry *next;

	bee_merge_begin(&merge, rings, (size_t)size.cpus * BEE_NR_RING_KINDS);
	while ((next = bee_merge_peek(&merge)) && next->time_ns < until_ns) {
		feeder_tend_segment(&feeder, next->time_ns);
		if (!bee_translate_first(&feeder.translator, &merge, until_ns))
			errx(1, "a record was refused");
	}
	recorder_ns += bee_clock_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
}

static void make_rings(const struct bee_sizing *sizing)
{
	rings = bee_alloc((size_t)size.cpus * BEE_NR_RING_KINDS, sizeof(*rings));
	for (uint32_t i = 0; i < size.cpus * BEE_NR_RING_KINDS; i++) {
		uint32_t bytes = sizing->ring_bytes[i % BEE_NR_RING_KINDS];

		rings[i] = (struct bee_ring){ bee_new(struct bee_ring_control), bee_alloc(bytes, 1),
					      bytes, .cpu = i / BEE_NR_RING_KINDS };
	}
}

/* Every process is a child of this one, and so has its mappings. */
static void make_tasks(void)
{
	struct bee_sideband_sink sink = { .opener.files = &feeder.files };
	uint32_t self = (uint32_t)getpid();

	bee_snapshot_all(&sink, self, false);
	bee_vec_for_each(note, &sink.events) {
		note->time_ns = START_NS;
		if (note->pid == self && note->type != BEE_SIDEBAND_DETAILS)
			bee_translate_sideband(&feeder.translator, note);
	}
	for (uint32_t i = 0; i < size.threads; i++) {
		uint32_t pid = FIRST_ID + i % size.processes,
			 parent = i < size.processes ? self : pid;

		bee_translate_sideband(&feeder.translator,
				       &(struct bee_sideband_event){
					       BEE_SIDEBAND_FORK, START_NS, .pid = pid,
					       .tid = FIRST_ID + i, .parent = { parent, parent } });
	}
	for (uint32_t cpu = 0; cpu < size.cpus; cpu++) {
		struct bee_task_record running = { { BEE_RECORD_RUNNING, 0, 0, sizeof(running),
						     START_NS },
						   .task = task_of(cpu, 0) };

		feed(&feeder, cpu, &running.header);
	}
}

static void run(void)
{
	uint64_t tick = 0, turn = 0;

	for (uint64_t round = 1; round <= (uint64_t)size.seconds * DRAINS_PER_S; round++) {
		for (; tick * DRAINS_PER_S < round * BEE_DEFAULT_SAMPLE_HZ; tick++)
			for (uint32_t cpu = 0; cpu < size.cpus; cpu++)
				put_sample(cpu, tick);
		for (; turn * DRAINS_PER_S < round * size.switches; turn++)
			for (uint32_t cpu = 0; cpu < size.cpus; cpu++)
				put_switch(cpu, turn);
		drain(START_NS + round * BEE_NS_PER_S / DRAINS_PER_S - BEE_NS_PER_MS);
	}
	drain(UINT64_MAX);
}

int main(int argc, char **argv)
{
	static struct bee_record_config config = {
		.sample_hz = BEE_DEFAULT_SAMPLE_HZ,
		.stack_bytes = BEE_DEFAULT_STACK_BYTES,
		.sources = BEE_SOURCE_SAMPLES | BEE_SOURCE_TASKS | BEE_SOURCE_SCHED,
		.samplers = { { "cpu-clock", { .flags = BEE_EVENT_BY_RATE } } },
		.nr_samplers = 1,
	};
	static const struct bee_device device = { .fd = -1 };
	uint32_t *values[] = { &size.cpus,    &size.seconds, &size.switches, &size.processes,
			       &size.threads, &size.stacks,  &size.waits };

	if (argc != 2 + BEE_ARRAY_LEN(values))
		errx(2, "usage: see the top of " __FILE__);
	for (size_t i = 0; i < BEE_ARRAY_LEN(values); i++)
		*values[i] = (uint32_t)strtoul(argv[i + 2], NULL, 10);
	if (!size.cpus || !size.processes || !size.stacks || size.waits > MAX_WAITS ||
	    size.threads < BEE_MAX(2 * size.cpus, size.processes))
		errx(2, "those numbers make no machine");
	stack_top = (const uint8_t *)argv;
	config.sources |= size.waits ? BEE_SOURCE_OFFCPU_STACKS : 0;

	struct bee_sizing sizing =
		bee_size_recording(&config, (uint64_t)size.cpus * BEE_MIB * 1024, size.cpus);

	make_rings(&sizing);
	feeder_start(&feeder, argv[1], &config, size.cpus, START_NS);
	feeder.translator.stacks.memos = (struct bee_memos){ &device, sizing.memo_sets };
	make_tasks();
	run();
	feeder_finish(&feeder, START_NS + (size.seconds + 1) * BEE_NS_PER_S);
	printf("%" PRIu64 " records in %" PRIu64 " ns\n", feeder.translator.delivered, recorder_ns);
	return 0;
}
