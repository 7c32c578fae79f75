// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * usage: churn tasks|maps|memory|stacks SECONDS
 *
 * Changes, as fast as it can, one kind of thing that the module looks at. Prints how often it did.
 */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define PAGE 4096
#define STACK_BYTES (64 * PAGE)
#define PAGE_OUT 21 /* MADV_PAGEOUT, which older kernels refuse */

static char *self;

static char *map(size_t size)
{
	char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		abort();
	return memory;
}

static void *exec_self(void *unused)
{
	execl(self, self, NULL);
	abort();
}

static void *rename_and_nap(void *unused)
{
	prctl(PR_SET_NAME, "renamed");
	usleep(200);
	return NULL;
}

/* Children that exit, exec, exec from a second thread, lose their first thread, or are killed. */
static void churn_tasks(long round)
{
	pid_t child = fork();
	pthread_t thread;

	if (!child) {
		pthread_create(&thread, NULL, round % 5 == 2 ? exec_self : rename_and_nap, NULL);
		if (round % 5 == 0)
			_exit(0);
		if (round % 5 == 1)
			exec_self(NULL);
		if (round % 5 == 3)
			syscall(SYS_exit, 0);
		for (;;)
			pause();
	}
	if (round % 5 == 4) {
		usleep(rand() % 2000);
		kill(child, SIGKILL);
	}
	waitpid(child, NULL, 0);
}

/* A terminal's buffer is vmalloc memory. */
static void churn_maps(long round)
{
	size_t size = PAGE * (1 + round % 3);
	int fd = open(self, O_RDONLY), terminal = posix_openpt(O_RDWR | O_NOCTTY);
	char *code = mmap(NULL, size, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);
	char *data = map(size);

	if (code == MAP_FAILED || terminal < 0)
		abort();
	data[0] = code[0];
	mprotect(data, size, PROT_READ | PROT_EXEC);
	munmap(code, size);
	munmap(data, size);
	close(fd);
	close(terminal);
}

static __attribute__((noipa)) void nap_deep(int depth)
{
	volatile char frame[PAGE];
	char *first_page = (char *)((unsigned long)frame & -PAGE);

	frame[0] = (char)depth;
	if (depth)
		nap_deep(depth - 1);
	else
		for (int i = 0; i < 4; i++) {
			madvise(first_page, 4 * PAGE, PAGE_OUT);
			usleep(1000);
		}
	frame[1] = frame[0];
}

/* Holds most of the free memory, so that the kernel reclaims, and swaps its own stack out. */
static void churn_memory(long round)
{
	static char *held;
	static size_t size;
	struct sysinfo info;

	if (!held && sysinfo(&info) == 0) {
		size = (size_t)info.freeram * info.mem_unit / 3 * 2;
		held = map(size);
	}
	for (size_t page = 0; page < 1024; page++)
		held[((size_t)round * 1024 + page) % (size / PAGE) * PAGE]++;
	nap_deep(4);
}

static void lose_own_stack(void)
{
	char here;
	char *page = (char *)((unsigned long)&here & -PAGE);

	/* All but the pages in use go, and so do the frames of whatever called this. */
	munmap(page + 2 * PAGE, STACK_BYTES / 4);
	for (int i = 0; i < 5; i++) {
		for (volatile int spin = 0; spin < 100000; spin++)
			;
		usleep(500);
	}
	_exit(0);
}

/* Runs on a stack that ends in a hole, with a signal stack that claims all of memory. */
static void churn_stacks(long round)
{
	pid_t child = fork();
	ucontext_t context;

	if (!child) {
		if (round % 2)
			sigaltstack(&(stack_t){ .ss_sp = (void *)PAGE, .ss_size = -2L * PAGE },
				    NULL);
		getcontext(&context);
		context.uc_stack =
			(stack_t){ .ss_sp = map(STACK_BYTES), .ss_size = STACK_BYTES / 2 };
		makecontext(&context, lose_own_stack, 0);
		setcontext(&context);
	}
	waitpid(child, NULL, 0);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(long round);
	} kinds[] = { { "tasks", churn_tasks },
		      { "maps", churn_maps },
		      { "memory", churn_memory },
		      { "stacks", churn_stacks } };

	self = argv[0];
	for (size_t i = 0; argc == 3 && i < sizeof(kinds) / sizeof(*kinds); i++) {
		time_t end = time(NULL) + atoi(argv[2]);
		long round = 0;

		if (strcmp(argv[1], kinds[i].name))
			continue;
		do
			kinds[i].run(round++);
		while (time(NULL) < end);
		printf("%s %ld\n", kinds[i].name, round);
		return 0;
	}
	return 2;
}
