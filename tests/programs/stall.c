// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * usage: stall victim | stall hog MILLISECONDS
 *
 * Both run on CPU 0 at a real-time priority. The victim wakes every 5 ms, for ever. The hog outranks
 * it, and spins once for that long.
 */
#define _GNU_SOURCE
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

static double now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

static int take_cpu_0(const char *name, int priority)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(0, &cpus);
	return prctl(PR_SET_NAME, name) || sched_setaffinity(0, sizeof(cpus), &cpus) ||
	       sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ priority });
}

int main(int argc, char **argv)
{
	if (argc < 2 || take_cpu_0(argv[1], argc == 3 ? 90 : 80))
		return 2;
	while (argc == 2)
		usleep(5000);
	for (double end = now_ms() + atof(argv[2]); now_ms() < end;)
		;
	/* Its exit is no part of the stall. */
	return sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){ 0 });
}
