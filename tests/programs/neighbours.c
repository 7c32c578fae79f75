// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * usage: neighbours fibre|chain|signal|memo|device
 *
 * Records a thread whose stack has other memory close by. Prints whether the rings hold something
 * of the stack, and whether they hold anything of that neighbour.
 */
#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#include <beeprof/abi.h>

#define KEEP(value) __asm__ volatile("" : : "r"(value) : "memory")
#define FIBRE_BYTES 32768
#define THREAD_BYTES 131072
#define RING_BYTES (4 << 20)
/* Each fills memory, and is also the id of a memo of that memory. */
#define OWN 0x51515151
#define FOREIGN 0x73737373

#ifdef __x86_64__
#define DEVICE_ADDRESS 0xff000 /* the end of the BIOS */
#else
#define DEVICE_ADDRESS 0xc000000 /* nothing answers here on QEMU's board, so a read aborts */
#endif

static const char *scene;
static size_t page;
/* In the order of their addresses, with a guard page before each. */
static char *fibre_stack, *neighbour, *thread_stack;
static struct {
	pid_t tid;
	char *own;
} volatile *shared;

static bool is(const char *name)
{
	return strcmp(scene, name) == 0;
}

static void check(bool is_done, const char *what)
{
	if (!is_done)
		err(1, "%s", what);
}

static __attribute__((noipa, noreturn)) void work(void)
{
	char own[8192] __attribute__((aligned(8)));

	memset(own, OWN & 0xff, sizeof(own));
	if (is("chain"))
		*(char *volatile *)__builtin_frame_address(0) = neighbour;
	shared->own = own;
	shared->tid = gettid();
	while (is("memo"))
		pause();
	for (;;)
		KEEP(own);
}

static void on_signal(int number)
{
	if (number == SIGUSR1)
		work();
}

static void *run_thread(void *unused)
{
	static char signal_stack[65536];
	ucontext_t fibre;

	sigaction(SIGUSR2, &(struct sigaction){ .sa_handler = on_signal }, NULL);
	if (is("signal")) {
		sigaltstack(&(stack_t){ .ss_sp = signal_stack, .ss_size = sizeof(signal_stack) },
			    NULL);
		sigaction(SIGUSR1,
			  &(struct sigaction){ .sa_handler = on_signal, .sa_flags = SA_ONSTACK },
			  NULL);
		raise(SIGUSR1);
	}
	getcontext(&fibre);
	fibre.uc_stack = (stack_t){ .ss_sp = fibre_stack, .ss_size = FIBRE_BYTES };
	makecontext(&fibre, work, 0);
	setcontext(&fibre);
	return NULL;
}

static void lay_out_memory(void)
{
	char *all = mmap(NULL, FIBRE_BYTES + THREAD_BYTES + 4 * page, PROT_NONE,
			 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	fibre_stack = all + page;
	neighbour = fibre_stack + FIBRE_BYTES + page;
	thread_stack = neighbour + 2 * page;
	check(!mprotect(fibre_stack, FIBRE_BYTES, PROT_READ | PROT_WRITE) &&
		      !mprotect(neighbour, page, PROT_READ | PROT_WRITE) &&
		      !mprotect(thread_stack, THREAD_BYTES, PROT_READ | PROT_WRITE),
	      "mprotect");
	memset(neighbour, FOREIGN & 0xff, page);
	memset(thread_stack, 0, THREAD_BYTES);
	if (is("device")) { /* It takes the guard's place. */
		neighbour = mmap(neighbour - page, page, PROT_READ, MAP_SHARED | MAP_FIXED,
				 open("/dev/mem", O_RDONLY | O_SYNC), DEVICE_ADDRESS);
		check(neighbour != MAP_FAILED, "/dev/mem");
	}
}

static pid_t start_child(void)
{
	pid_t child = fork();
	pthread_attr_t attributes;
	pthread_t thread;

	if (!child) {
		pthread_attr_init(&attributes);
		pthread_attr_setstack(&attributes, thread_stack, THREAD_BYTES);
		pthread_create(&thread, &attributes, run_thread, NULL);
		pthread_join(thread, NULL);
	}
	while (!shared->tid)
		usleep(10000);
	return child;
}

static int start_session(pid_t child)
{
	const struct bee_config config = {
		.size = sizeof(config),
		.sources = BEE_SOURCE_SAMPLES | BEE_SOURCE_TASKS | BEE_SOURCE_SCHED |
			   BEE_SOURCE_OFFCPU_STACKS,
		.ring_bytes = { RING_BYTES, RING_BYTES },
		.stack_bytes = is("chain") ? 4096 : 2 * THREAD_BYTES,
		.copy_bytes_per_s = BEE_MAX_COPY_BYTES_PER_S,
		.follow_pid = child,
		.memo_sets = 1,
		.nr_samplers = 1,
		.samplers = { { .type = PERF_TYPE_SOFTWARE,
				.flags = BEE_EVENT_BY_RATE,
				.config = PERF_COUNT_SW_CPU_CLOCK,
				.period = 49 } },
	};
	int device = open("/dev/" BEE_DEVICE_NAME, O_RDWR);

	check(!ioctl(device, BEE_IOCTL_SETUP, &config) && !ioctl(device, BEE_IOCTL_START), "start");
	return device;
}

/* A memo matches, and so its id reaches the ring, only if the module reads its word. */
static void add_memo(int device, uint32_t id, const char *word)
{
	static const struct {
		int pc, sp;
	} numbers[] = { [BEE_ABI_X86_64] = { 16, 7 },
			[BEE_ABI_ARM64] = { 32, 31 },
			[BEE_ABI_ARM] = { 15, 13 } };
	struct bee_thread_regs regs = { .size = sizeof(regs), .tid = shared->tid };
	struct bee_memo memo = { .size = sizeof(memo), .id = id, .way = id == OWN, .nr_words = 1 };

	check(!ioctl(device, BEE_IOCTL_THREAD_REGS, &regs), "registers");
	memo.abi = regs.abi;
	memo.pc = regs.regs[numbers[regs.abi].pc];
	memo.sp = regs.regs[numbers[regs.abi].sp];
	memo.values[0].place = (uintptr_t)word - memo.sp;
	memset(&memo.values[0].value, id & 0xff, sizeof(long));
	check(!ioctl(device, BEE_IOCTL_MEMO, &memo), "memo");
}

static bool rings_hold(int device, const void *bytes, size_t size)
{
	bool is_found = false;

	for (int ring = 0; ring < sysconf(_SC_NPROCESSORS_ONLN) * BEE_NR_RING_KINDS; ring++) {
		const struct bee_ring_control *controls =
			mmap(NULL, page, PROT_READ, MAP_SHARED, device, 0);
		void *data = mmap(NULL, RING_BYTES, PROT_READ, MAP_SHARED, device,
				  BEE_RING_OFFSET(ring));

		check(controls != MAP_FAILED && data != MAP_FAILED, "mmap");
		is_found |= memmem(data, controls[ring].head, bytes, size) != NULL;
		munmap(data, RING_BYTES);
	}
	return is_found;
}

static void wait_for_pause(pid_t child)
{
	char path[64], state = 0;

	snprintf(path, sizeof(path), "/proc/%d/task/%d/stat", child, shared->tid);
	while (state != 'S') {
		FILE *stat = fopen(path, "r");

		usleep(20000);
		check(stat && fscanf(stat, "%*d %*s %c", &state) == 1, path);
		fclose(stat);
	}
}

static void let_memos_be_tried(int device, pid_t child)
{
	wait_for_pause(child);
	add_memo(device, FOREIGN, neighbour);
	add_memo(device, OWN, shared->own);
	tgkill(child, shared->tid, SIGUSR2);
	wait_for_pause(child);
}

/* The status call has the thread's stack looked up, so there are samples from before and after. */
static void let_samples_be_taken(int device, pid_t child)
{
	struct timespec used;
	clockid_t clock;

	clock_getcpuclockid(child, &clock);
	for (int ticks = 0, last = -1; ticks < 5; last = used.tv_nsec / 100000000) {
		usleep(100000);
		ioctl(device, BEE_IOCTL_STATUS,
		      &(struct bee_status){ .size = sizeof(struct bee_status) });
		clock_gettime(clock, &used);
		ticks += used.tv_nsec / 100000000 != last;
	}
}

int main(int argc, char **argv)
{
	uint32_t own[2] = { OWN, OWN }, foreign[2] = { FOREIGN, FOREIGN };

	scene = argv[1];
	page = sysconf(_SC_PAGESIZE);
	shared = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	lay_out_memory();
#ifdef __x86_64__
	if (is("device"))
		memcpy(foreign, neighbour + page - 16, sizeof(foreign));
#endif

	pid_t child = start_child();
	int device = start_session(child);
	size_t size = is("memo") ? sizeof(uint32_t) : sizeof(own);

	if (is("memo"))
		let_memos_be_tried(device, child);
	else
		let_samples_be_taken(device, child);
	ioctl(device, BEE_IOCTL_STOP);
	kill(child, SIGKILL);
	wait(NULL);
	printf("%s: own %d, foreign %d\n", scene, rings_hold(device, own, size),
	       rings_hold(device, foreign, size));
	return 0;
}
