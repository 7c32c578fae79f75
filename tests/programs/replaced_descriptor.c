// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * usage: replaced_descriptor
 *
 * Three threads block in read() on pipes. Under "to-pipe" the descriptor is then replaced with
 * another pipe, and under "to-file" with a file, while "kept" keeps its own. A fourth,
 * "writing", is in one long write() to a pipe that is replaced as well. Prints "ready". Then the
 * main thread, as "polling", waits on the other pipe again and again until its input ends. Each
 * time it lets the writer get a little further, and block again.
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define WRITTEN_BYTES (256 << 20)

static int written[2];

struct reader {
	const char *name;
	int ends[2], tid;
};

static void *run(void *argument)
{
	struct reader *reader = argument;
	char byte;

	prctl(PR_SET_NAME, reader->name);
	__atomic_store_n(&reader->tid, (int)syscall(SYS_gettid), __ATOMIC_RELAXED);
	exit(read(reader->ends[0], &byte, 1) < 0);
}

static void *write_at_length(void *zeros)
{
	prctl(PR_SET_NAME, "writing");
	exit(write(written[1], zeros, WRITTEN_BYTES) < 0);
}

static int is_reading(struct reader *reader)
{
	char path[32];
	long number = -1;
	unsigned long fd = 0;
	FILE *file;

	snprintf(path, sizeof(path), "/proc/%d/syscall",
		 __atomic_load_n(&reader->tid, __ATOMIC_RELAXED));
	if ((file = fopen(path, "r"))) {
		if (fscanf(file, "%ld %lx", &number, &fd) != 2)
			number = -1;
		fclose(file);
	}
	/* An older Arm kernel gives 0 for every call. */
	return (number == SYS_read || !number) && fd == (unsigned long)reader->ends[0];
}

int main(void)
{
	static struct reader readers[] = { { .name = "to-pipe" },
					   { .name = "to-file" },
					   { .name = "kept" } };
	pthread_t thread;
	char page[4096];
	int other[2];

	for (struct reader *reader = readers; reader < readers + 3; reader++) {
		if (pipe(reader->ends) || pthread_create(&thread, NULL, run, reader))
			return 1;
		while (!is_reading(reader))
			usleep(1000);
	}
	if (pipe(written) ||
	    pthread_create(&thread, NULL, write_at_length,
			   mmap(NULL, WRITTEN_BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1,
				0)) ||
	    read(written[0], page, sizeof(page)) < 0)
		return 1;
	if (pipe(other) || dup2(other[1], written[1]) < 0 ||
	    dup2(other[0], readers[0].ends[0]) < 0 ||
	    dup2(open("/proc/self/exe", O_RDONLY), readers[1].ends[0]) < 0)
		return 1;
	puts("ready");
	fflush(stdout);
	prctl(PR_SET_NAME, "polling");
	while (!poll(&(struct pollfd){ .events = POLLIN }, 1, 0) &&
	       read(written[0], page, sizeof(page)) > 0)
		poll(&(struct pollfd){ .fd = other[0], .events = POLLIN }, 1, 100);
	return 0;
}
