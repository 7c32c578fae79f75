// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * usage: tripping lock|request MILLISECONDS
 *
 * After a long wait for work, it is held up for that long, or with 0 for good: by a mutex, or in
 * request 7. It prints how many nanoseconds that took, and then waits for work again.
 */
#include <beeprof/scope.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define IDLE_MS 1500

static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
static long long took_ns;

static long long now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

__attribute__((noinline)) static void *pass_gate(void *unused)
{
	long long start_ns = now_ns();

	pthread_mutex_lock(&gate);
	took_ns = now_ns() - start_ns;
	return unused;
}

static void hold_gate(int ms)
{
	pthread_t waiter;

	pthread_mutex_lock(&gate);
	pthread_create(&waiter, NULL, pass_gate, NULL);
	poll(NULL, 0, ms);
	pthread_mutex_unlock(&gate);
	pthread_join(waiter, NULL);
}

static void serve(int ms)
{
	BEE_REQUEST_BEGIN("order", 7);

	long long start_ns = now_ns();

	poll(NULL, 0, ms);
	took_ns = now_ns() - start_ns;
	BEE_REQUEST_END(7);
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	BEE_REQUEST_BEGIN("order", 6);
	BEE_REQUEST_END(6);
	poll(NULL, 0, IDLE_MS);
	(strcmp(argv[1], "lock") ? serve : hold_gate)(atoi(argv[2]) ?: -1);
	printf("%lld\n", took_ns);
	fflush(stdout);
	return pause();
}
