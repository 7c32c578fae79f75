// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * usage: sessions loads MODULE COUNT    loads and unloads the module, with a session now and then
 *        sessions failures TRACE_EVENT  makes each allocation of a session fail in turn
 *
 * Prints how many sessions got through, and how many were refused.
 */
#include <beeprof/abi.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LOADS_PER_SESSION 25

static unsigned int outcomes[2];

static void require(bool ok, const char *what)
{
	if (!ok) {
		perror(what);
		exit(1);
	}
}

static bool map_ring(int device)
{
	void *ring =
		mmap(NULL, BEE_MIN_RING_BYTES, PROT_READ, MAP_SHARED, device, BEE_RING_OFFSET(0));

	return ring != MAP_FAILED && munmap(ring, BEE_MIN_RING_BYTES) == 0;
}

/* Everything that a session can allocate. It ends with the descriptor, as a killed reader's does. */
static void run_session(int trace_event)
{
	static struct bee_memo memo = { sizeof(memo), .id = 1, .abi = BEE_ABI_X86_64 };
	struct bee_info info = { sizeof(info) };
	struct bee_config config = {
		.size = sizeof(config),
		.ring_bytes = { BEE_MIN_RING_BYTES, BEE_MIN_RING_BYTES },
		.stack_bytes = 4096,
		.copy_bytes_per_s = BEE_MAX_COPY_BYTES_PER_S,
		.follow_pid = getpid(),
		.memo_sets = 1,
		.nr_samplers = trace_event ? 2 : 1,
		.samplers = { { PERF_TYPE_SOFTWARE, BEE_EVENT_BY_RATE, PERF_COUNT_SW_CPU_CLOCK,
				99 },
			      { PERF_TYPE_TRACEPOINT, BEE_EVENT_PER_TASK, trace_event, 1 } },
		.counters = { { PERF_TYPE_SOFTWARE, 0, PERF_COUNT_SW_PAGE_FAULTS } },
	};
	int device = open("/dev/" BEE_DEVICE_NAME, O_RDWR);
	bool ok = device >= 0 && ioctl(device, BEE_IOCTL_INFO, &info) == 0;

	/* Not every source: each tracepoint that is switched takes an emulated guest a while. */
	config.sources = info.sources & (BEE_SOURCE_SAMPLES | BEE_SOURCE_TASKS | BEE_SOURCE_SCHED |
					 BEE_SOURCE_OFFCPU_STACKS | BEE_SOURCE_COUNTERS);
	config.nr_counters = !!(config.sources & BEE_SOURCE_COUNTERS);
	ok = ok && ioctl(device, BEE_IOCTL_SETUP, &config) == 0 && map_ring(device) &&
	     ioctl(device, BEE_IOCTL_MEMO, &memo) == 0 && ioctl(device, BEE_IOCTL_START) == 0;
	/* Copies to and from user memory are made to fail too, and perf turns one cause into another. */
	require(ok || errno == ENOMEM || errno == EFAULT || errno == EINVAL, "a session");
	outcomes[!ok]++;
	close(device);
}

static void load_and_unload(const char *path, int count)
{
	int module = open(path, O_RDONLY);

	for (int i = 0; i < count; i++) {
		require(lseek(module, 0, SEEK_SET) == 0 &&
				syscall(SYS_finit_module, module, "", 0) == 0,
			"loading");
		if (i % LOADS_PER_SESSION == 0)
			run_session(0);
		require(syscall(SYS_delete_module, BEE_DEVICE_NAME, O_NONBLOCK) == 0, "unloading");
	}
}

/* The count goes down with each allocation. One that is left over means that none failed. */
static void fail_each_allocation(int trace_event)
{
	int fail_nth = open("/proc/thread-self/fail-nth", O_RDWR);
	char text[16] = "0";

	for (int nth = 1; atoi(text) == 0; nth++) {
		require(dprintf(fail_nth, "%d", nth) > 0, "fail-nth");
		run_session(trace_event);
		memset(text, 0, sizeof(text));
		/* The read's own copy may be the one to fail. */
		if (pread(fail_nth, text, sizeof(text) - 1, 0) < 0)
			require(errno == EFAULT, "fail-nth");
	}
	require(dprintf(fail_nth, "0") > 0 || errno == EFAULT, "fail-nth");
}

int main(int argc, char **argv)
{
	if (argc == 4 && !strcmp(argv[1], "loads"))
		load_and_unload(argv[2], atoi(argv[3]));
	else if (argc == 3 && !strcmp(argv[1], "failures"))
		fail_each_allocation(atoi(argv[2]));
	else
		return 2;
	printf("%u %u\n", outcomes[0], outcomes[1]);
	return 0;
}
