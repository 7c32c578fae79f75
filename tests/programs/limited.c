// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * usage: limited CGROUP_FOLDER THREADS MILLISECONDS
 *
 * Moves into the cgroup, where each thread spins for that much CPU time. It then prints the
 * nanoseconds for which they were off the CPU meanwhile, in all.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define MAX_THREADS 16

static long long work_ns, held_back_ns;

static long long now_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

__attribute__((noinline)) static void *spin(void *unused)
{
	long long start_ns = now_ns(CLOCK_MONOTONIC), used_ns = now_ns(CLOCK_THREAD_CPUTIME_ID);

	while (now_ns(CLOCK_THREAD_CPUTIME_ID) < used_ns + work_ns)
		for (volatile int i = 0; i < 20000; i++)
			;
	__sync_fetch_and_add(&held_back_ns, now_ns(CLOCK_MONOTONIC) - start_ns - work_ns);
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t threads[MAX_THREADS];
	int count = argc == 4 ? atoi(argv[2]) : 0;
	FILE *members;

	if (count < 1 || count > MAX_THREADS || chdir(argv[1]) ||
	    !(members = fopen("cgroup.procs", "w")) || fputs("0", members) < 0 || fclose(members))
		return 2;
	work_ns = atoll(argv[3]) * 1000000;
	for (int i = 0; i < count; i++)
		pthread_create(&threads[i], NULL, spin, NULL);
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	printf("%lld\n", held_back_ns);
	return 0;
}
