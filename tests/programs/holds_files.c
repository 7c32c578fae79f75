// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * holds_files spin MS | phases | dlclose LIBRARY | lock FILE
 *
 * Uses CPU time in a function that is named with -DSPIN=name, into which another is inlined.
 * With -DPADDING=BYTES the file is that much larger.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#ifdef PADDING
__attribute__((used)) static const char padding[PADDING] = { 1 };
#endif

static volatile sig_atomic_t is_signalled;

static long cpu_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static inline __attribute__((always_inline)) void inlined(void)
{
	for (volatile int i = 0; i < 50000;)
		i++;
}

static __attribute__((noipa)) void SPIN(long ms)
{
	for (long end = cpu_ms() + ms; cpu_ms() < end;)
		inlined();
}

void (*const spin)(long ms) = SPIN;

/* Each phase has code of its own, whose rules are not known from the one before. */
#define PHASE(name)                                   \
	static __attribute__((noipa)) void name(void) \
	{                                             \
		while (!is_signalled)                 \
			inlined();                    \
		is_signalled = 0;                     \
	}

PHASE(first_phase)
PHASE(second_phase)
PHASE(third_phase)

static void on_signal(int number)
{
	is_signalled = number;
}

static void say_ready(void)
{
	if (write(STDOUT_FILENO, "ready\n", 6) < 0)
		exit(1);
}

/* A fault on behalf of /proc/PID/mem keeps the mmap lock while it waits for the file. */
static void *read_own_memory(void *address)
{
	char byte;

	return (void *)pread(open("/proc/self/mem", O_RDONLY), &byte, 1, (off_t)(uintptr_t)address);
}

/* Once a writer waits for the lock, so does every later reader. */
static void *want_lock(void *unused)
{
	sleep(1);
	say_ready();
	mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	return unused;
}

static int hold_lock(const char *path)
{
	void *pages = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, open(path, O_RDONLY), 0);
	pthread_t thread;

	/* It then needs no page that it has not touched yet. */
	SPIN(1);
	say_ready();
	first_phase();
	pthread_create(&thread, NULL, want_lock, NULL);
	pthread_create(&thread, NULL, read_own_memory, pages);
	first_phase();
	return 0;
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";

	signal(SIGUSR1, on_signal);
	if (strcmp(mode, "spin") == 0)
		SPIN(atol(argv[2]));
	if (strcmp(mode, "lock") == 0)
		return hold_lock(argv[2]);
	if (strcmp(mode, "phases") == 0) {
		say_ready();
		first_phase();
		second_phase();
		third_phase();
	}
	if (strcmp(mode, "dlclose") == 0) {
		void *library = dlopen(argv[2], RTLD_NOW);

		(*(void (**)(long))dlsym(library, "spin"))(300);
		dlclose(library);
		say_ready();
		pause();
	}
	return 0;
}
