// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * usage: three_to_one SECONDS
 *
 * Spends that much CPU time: three parts in heavy(), called by first(), and one in light(), called
 * by second(). The parts are timed, so the ratio holds however unevenly the machine runs.
 */
#include <stdlib.h>
#include <time.h>

#define SEPARATE __attribute__((noipa))
#define ROUND_S 0.2

static volatile unsigned long sink;

static double cpu_seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec + now.tv_nsec / 1e9;
}

static inline __attribute__((always_inline)) void spin(double seconds)
{
	for (double end = cpu_seconds() + seconds; cpu_seconds() < end;)
		for (int i = 0; i < 100000; i++)
			sink++;
}

SEPARATE static void heavy(void)
{
	spin(ROUND_S * 3 / 4);
}

SEPARATE static void light(void)
{
	spin(ROUND_S / 4);
}

SEPARATE static void first(void)
{
	heavy();
	sink++;
}

SEPARATE static void second(void)
{
	light();
	sink++;
}

int main(int argc, char **argv)
{
	for (double left = argc == 2 ? atof(argv[1]) : 0; left > ROUND_S / 2; left -= ROUND_S) {
		first();
		second();
	}
	return argc != 2;
}
