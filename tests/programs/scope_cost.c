// SPDX-License-Identifier: GPL-2.0-or-later
/* Prints the CPU nanoseconds of a scope and of two clock reads, each the best of several rounds. */
#include <beeprof/scope.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define ROUNDS 20

static double cpu_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static void make_scopes(long count)
{
	while (count--) {
		BEE_SCOPE("measured");
		__asm__ volatile("" ::: "memory");
	}
}

static void read_clocks(long count)
{
	struct timespec now;

	while (count--) {
		clock_gettime(CLOCK_MONOTONIC, &now);
		clock_gettime(CLOCK_MONOTONIC, &now);
	}
}

static void time_round(void (*work)(long), long count, double *best_ns)
{
	double start_ns = cpu_ns(), each_ns;

	work(count);
	each_ns = (cpu_ns() - start_ns) / (double)count;
	if (!*best_ns || each_ns < *best_ns)
		*best_ns = each_ns;
}

int main(int argc, char **argv)
{
	long count = argc > 1 ? atol(argv[1]) / ROUNDS : 1;
	double scope_ns = 0, clocks_ns = 0;

	for (int round = 0; round < ROUNDS; round++) {
		time_round(make_scopes, count, &scope_ns);
		time_round(read_clocks, count, &clocks_ns);
	}
	printf("%f %f\n", scope_ns, clocks_ns);
	return 0;
}
