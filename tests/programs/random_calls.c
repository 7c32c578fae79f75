// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * usage: random_calls SEED SESSIONS
 *
 * Several threads make seeded random calls on one descriptor after another: mostly right ones with a
 * few bytes changed, so that they get past the first check. Prints how many of each kind succeeded.
 */
#include <beeprof/abi.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define THREADS 3
#define CALLS 60

enum call {
	INFO,
	SETUP,
	START,
	STATUS,
	MEMO,
	THREAD_REGS,
	SLEEPER,
	WALKS,
	OPEN_FILE,
	SYMBOL,
	STOP,
	MAP,
	NR_CALLS
};

static int device;
static unsigned int sources, successes[NR_CALLS];

union argument {
	struct bee_config config;
	struct bee_memo memo;
	struct bee_thread_regs regs;
	struct bee_walk_set walks;
	struct bee_open_file file;
	struct bee_kernel_symbol symbol;
	uint8_t bytes[4096];
};

static size_t fill_config(struct bee_config *config, unsigned int *seed)
{
	*config = (struct bee_config){
		.sources = sources & ~(BEE_SOURCE_COUNTERS | BEE_SOURCE_KERNEL_STACKS),
		.ring_bytes = { BEE_MIN_RING_BYTES, BEE_MIN_RING_BYTES },
		.flags = rand_r(seed) % 2,
		.stack_bytes = rand_r(seed) % 70000,
		.copy_bytes_per_s = rand_r(seed) % BEE_MAX_COPY_BYTES_PER_S,
		.follow_pid = rand_r(seed) % 2 ? getpid() : 0,
		.memo_sets = 1,
		.max_overhead_per_mille = rand_r(seed) % 2 ? 1 : rand_r(seed) % 1000,
		.nr_samplers = 1,
		.samplers = { { PERF_TYPE_SOFTWARE, BEE_EVENT_BY_RATE, rand_r(seed) % 5, 50 } },
	};
	return sizeof(*config);
}

/* Near this thread's own stack, and with a wild place now and then. */
static size_t fill_memo(struct bee_memo *memo, unsigned int *seed)
{
	*memo = (struct bee_memo){ .id = rand_r(seed),
				   .sp = (uintptr_t)&seed & ~7,
				   .abi = 1 + rand_r(seed) % 4,
				   .way = rand_r(seed) % BEE_MEMO_WAYS,
				   .nr_words = rand_r(seed) % BEE_MEMO_MAX_WORDS };
	for (int i = 0; i < memo->nr_words; i++)
		memo->values[i].place = rand_r(seed) % 500 ? 8 * i : rand_r(seed) - RAND_MAX / 2;
	return sizeof(*memo);
}

/* Each of these words points to some other, so that walks run to their limits. */
static void *maze[1 << 16];

static void fill_loads(struct bee_load_path *path, unsigned int *seed)
{
	path->nr_loads = rand_r(seed) % (BEE_WALK_MAX_LOADS + 1);
	path->from = rand_r(seed) % 5;
	for (int i = 0; i < BEE_WALK_MAX_LOADS; i++)
		path->offsets[i] = rand_r(seed) % 200 ? rand_r(seed) % 64 : rand_r(seed) * 2U;
}

/* From any register or the thread pointer of this process, so that hooks do follow it. */
static void fill_path(struct bee_pointer_path *path, unsigned int *seed)
{
	path->base = rand_r(seed) % 2 ? BEE_WALK_FROM_THREAD_POINTER : rand_r(seed) % BEE_MAX_REGS;
	fill_loads(&path->root, seed);
	fill_loads(&path->end.path, seed);
	path->root.nr_loads %= 2;
	path->end.path.nr_loads %= 3;
	path->end.offset = rand_r(seed) % 8 * 8;
}

static void fill_digest(struct bee_walk_digest *digest, unsigned int *seed)
{
	digest->field = rand_r(seed) % 4;
	digest->nr_ranges = rand_r(seed) % (BEE_WALK_MAX_RANGES + 2);
	for (int i = 0; i < BEE_WALK_MAX_RANGES; i++) {
		struct bee_walk_range *range = &digest->ranges[i];

		*range = (struct bee_walk_range){ .offset = rand_r(seed) % 64,
						  .count_offset = rand_r(seed) % 16,
						  .unit_bytes = rand_r(seed) % 4,
						  .test_offset = rand_r(seed) % 16,
						  .nr_others = rand_r(seed) % 3,
						  .test_mask = rand_r(seed) % 2 * 8,
						  .max_bytes = rand_r(seed) >> rand_r(seed) % 32 };
		fill_loads(&range->holder, seed);
		fill_loads(&range->start, seed);
	}
}

static void fill_walk(struct bee_frame_walk *walk, unsigned int *seed)
{
	const uint8_t bases[] = { BEE_WALK_FROM_ZERO, BEE_WALK_FROM_ZERO,
				  BEE_WALK_FROM_THREAD_POINTER, rand_r(seed) % BEE_MAX_REGS };

	*walk = (struct bee_frame_walk){ .base = bases[rand_r(seed) % 4],
					 .max_nodes = rand_r(seed),
					 .nr_root_fields = rand_r(seed) % 4,
					 .nr_node_fields = rand_r(seed) % 10,
					 .nr_objects = rand_r(seed) % 4,
					 .stride = rand_r(seed) % 2 * (rand_r(seed) % 64 - 32),
					 .last.scale = rand_r(seed) % 3 };
	walk->start = walk->base == BEE_WALK_FROM_ZERO ? (uintptr_t)maze : 0;
	fill_loads(&walk->root, seed);
	fill_loads(&walk->next, seed);
	fill_loads(&walk->first.path, seed);
	fill_loads(&walk->last.path, seed);
	for (int i = 0; i < BEE_WALK_MAX_OBJECTS; i++)
		fill_loads(&walk->objects[i], seed);
	for (int i = 0; i < BEE_WALK_MAX_FIELDS; i++)
		fill_loads(&walk->fields[i], seed);
	fill_digest(&walk->digest, seed);
}

/* Few numbers, so that a set is often replaced while a hook runs it. */
static size_t fill_walks(struct bee_walk_set *set, unsigned int *seed)
{
	*set = (struct bee_walk_set){ .tid = syscall(SYS_gettid),
				      .id = rand_r(seed),
				      .number = rand_r(seed) % 4,
				      .is_for_thread = rand_r(seed) % 2,
				      .nr_walks = rand_r(seed) % (BEE_MAX_WALKS + 1) };
	for (int i = 0; i < BEE_MAX_WALKS; i++)
		fill_walk(&set->walks[i], seed);
	for (int i = 0; i < BEE_MAX_PATHS; i++)
		fill_path(&set->paths[i], seed);
	return sizeof(*set);
}

/* Mostly this process's, whose other threads open and close descriptors meanwhile. */
static size_t fill_file(struct bee_open_file *file, unsigned int *seed)
{
	int ends[2];

	*file = (struct bee_open_file){ .tid = rand_r(seed) % 4 ? getpid() + rand_r(seed) % 2 :
								  rand_r(seed) % getpid(),
					.fd = rand_r(seed) % 6 };
	if (pipe(ends) == 0) {
		close(ends[0]);
		close(ends[1]);
	}
	return sizeof(*file);
}

/* Around the kernel's code, or as far from it as modules lie. */
static size_t fill_symbol(struct bee_kernel_symbol *symbol, unsigned int *seed)
{
	*symbol = (struct bee_kernel_symbol){ .size = sizeof(*symbol) };
	ioctl(device, BEE_IOCTL_SYMBOL, symbol);
	symbol->address =
		symbol->code_limit + (rand_r(seed) - RAND_MAX / 2) / (rand_r(seed) % 2 ? 64 : 1);
	return sizeof(*symbol);
}

static int call_ioctl(enum call call, unsigned int *seed)
{
	static const unsigned long requests[] = {
		BEE_IOCTL_INFO,	     BEE_IOCTL_SETUP,	    BEE_IOCTL_START,   BEE_IOCTL_STATUS,
		BEE_IOCTL_MEMO,	     BEE_IOCTL_THREAD_REGS, BEE_IOCTL_SLEEPER, BEE_IOCTL_WALKS,
		BEE_IOCTL_OPEN_FILE, BEE_IOCTL_SYMBOL,	    BEE_IOCTL_STOP
	};
	bool names_thread = call == THREAD_REGS || call == SLEEPER;
	union argument argument = {
		.regs.tid = names_thread ? 1 + rand_r(seed) % 2 * rand_r(seed) % getpid() : 0
	};
	uint32_t size = call == SETUP	  ? fill_config(&argument.config, seed) :
			call == MEMO	  ? fill_memo(&argument.memo, seed) :
			call == WALKS	  ? fill_walks(&argument.walks, seed) :
			call == OPEN_FILE ? fill_file(&argument.file, seed) :
			call == SYMBOL	  ? fill_symbol(&argument.symbol, seed) :
					    sizeof(argument.regs);

	memcpy(&argument, &size, sizeof(size));
	while (rand_r(seed) % 2)
		argument.bytes[rand_r(seed) % (size < 256 || call == WALKS ? size : 256)] =
			rand_r(seed);
	return ioctl(device, requests[call],
		     rand_r(seed) % 20 ? &argument : (void *)(intptr_t)-rand_r(seed));
}

static int call_mmap(unsigned int *seed)
{
	int number = rand_r(seed) % 7 - 1,
	    protection = PROT_READ | (rand_r(seed) % 2 ? PROT_WRITE : 0);
	/* Among these, one page too many for the controls and for a ring. */
	const size_t sizes[] = { 4096, 4096, 2 * 4096, BEE_MIN_RING_BYTES + 4096,
				 rand_r(seed) % (4 * BEE_MIN_RING_BYTES) + 1 };
	size_t size = sizes[rand_r(seed) % 5];
	uint32_t *words = mmap(NULL, size, protection, MAP_SHARED, device,
			       number < 0 ? 0 : BEE_RING_OFFSET(number));

	if (words == MAP_FAILED)
		return -1;
	if (number >= 0 && (protection & PROT_WRITE || mprotect(words, size, PROT_WRITE) == 0)) {
		fputs("a ring's data can be written\n", stderr);
		exit(1);
	}
	/* Heads, tails and flags. */
	for (int i = 0; protection & PROT_WRITE && i < 256; i++)
		words[i] = rand_r(seed) % 2 ? rand_r(seed) * 2U : rand_r(seed) % BEE_MIN_RING_BYTES;
	return munmap(words, size);
}

static void *make_calls(void *first_seed)
{
	unsigned int seed = (uintptr_t)first_seed;

	for (int i = 0; i < CALLS; i++) {
		enum call call = rand_r(&seed) % NR_CALLS;

		if (call == STOP && i < CALLS * 3 / 4)
			poll(&(struct pollfd){ device, POLLIN }, 1, 1);
		else if ((call == MAP ? call_mmap(&seed) : call_ioctl(call, &seed)) == 0)
			__atomic_add_fetch(&successes[call], 1, __ATOMIC_RELAXED);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	unsigned int seed = argc == 3 ? atoi(argv[1]) : 0;

	for (size_t i = 0, count = sizeof(maze) / sizeof(*maze); i < count; i++)
		maze[i] = &maze[rand_r(&seed) % (count - 16)];
	for (int left = argc == 3 ? atoi(argv[2]) : 0; left > 0; left--) {
		struct bee_info info = { sizeof(info) };
		pthread_t threads[THREADS];

		device = open("/dev/" BEE_DEVICE_NAME, O_RDWR);
		if (device < 0 || ioctl(device, BEE_IOCTL_INFO, &info) < 0)
			return 1;
		sources = info.sources;
		for (int i = 0; i < THREADS; i++)
			pthread_create(&threads[i], NULL, make_calls,
				       (void *)(uintptr_t)rand_r(&seed));
		for (int i = 0; i < THREADS; i++)
			pthread_join(threads[i], NULL);
		close(device);
	}
	for (int i = 0; i < NR_CALLS; i++)
		printf("%u\n", successes[i]);
	return 0;
}
