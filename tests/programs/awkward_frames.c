// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * awkward_frames [MS]
 *
 * Passes once through each kind of frame that unwinders get wrong. Every path ends in leaf(), which
 * spends MS of CPU time.
 */
#include <alloca.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define FRAME __attribute__((noipa))
/* Keeps the call before it from becoming a jump. */
#define STAY() __asm__ volatile("" ::: "memory")

static jmp_buf escape;
static long spin_ms;

static FRAME void leaf(void *bytes)
{
	for (clock_t end = spin_ms ? clock() + spin_ms * (CLOCKS_PER_SEC / 1000) : 0;
	     end && clock() < end;)
		for (int i = 0; i < 100000; i++)
			STAY();
	__asm__ volatile("" : : "r"(bytes) : "memory");
}

static FRAME void with_alloca(size_t size)
{
	leaf(alloca(size));
	STAY();
}

static FRAME void realigned(size_t size)
{
	_Alignas(256) char aligned[256];

	leaf(aligned);
	leaf(alloca(size));
	STAY();
}

static FRAME void handler(int signal)
{
	leaf(&signal);
	STAY();
}

static FRAME void interrupted(void)
{
	signal(SIGUSR1, handler);
	raise(SIGUSR1);
	STAY();
}

static FRAME void in_vdso(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
	leaf(&now);
}

static FRAME void *thread_main(void *unused)
{
	leaf(unused);
	STAY();
	return NULL;
}

static FRAME void vforks(void)
{
	if (vfork() == 0)
		_exit(0);
	wait(NULL);
	STAY();
}

static FRAME __attribute__((noreturn)) void jumps_out(void)
{
	leaf(NULL);
	longjmp(escape, 1);
}

static FRAME void ends_in_call(void)
{
	jumps_out();
}

int main(int argc, char **argv)
{
	pthread_t thread;

	spin_ms = argc > 1 ? atol(argv[1]) : 0;
	with_alloca(100);
	realigned(100);
	interrupted();
	in_vdso();
	vforks();
	if (!setjmp(escape))
		ends_in_call();
	return pthread_create(&thread, NULL, thread_main, NULL) || pthread_join(thread, NULL);
}
