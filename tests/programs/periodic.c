// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * usage: periodic HZ ROUNDS
 *
 * Runs ten equal jobs in turn. Each lasts a tenth of a period of HZ, and always falls on the same
 * tenth, so a sampler with that fixed period would see only one of them.
 */
#include <stdint.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <time.h>

#define NS_PER_S 1000000000

static inline __attribute__((always_inline)) uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * NS_PER_S + now.tv_nsec;
}

#define JOB(number)                                                     \
	__attribute__((noipa)) static void job##number(uint64_t for_ns) \
	{                                                               \
		for (uint64_t end = now_ns() + for_ns; now_ns() < end;) \
			for (volatile int i = 0; i < 500; i++)          \
				continue;                               \
	}

JOB(0)
JOB(1)
JOB(2)
JOB(3)
JOB(4)
JOB(5)
JOB(6)
JOB(7)
JOB(8)
JOB(9)

int main(int argc, char **argv)
{
	void (*const jobs[])(uint64_t) = { job0, job1, job2, job3, job4,
					   job5, job6, job7, job8, job9 };

	if (argc != 3)
		return 2;

	uint64_t period_ns = NS_PER_S / atoi(argv[1]), start_ns = now_ns();

	prctl(PR_SET_TIMERSLACK, 1);
	for (uint64_t i = 0; i < 10 * strtoull(argv[2], NULL, 10); i++) {
		uint64_t due_ns = start_ns + i * period_ns * 11 / 10;
		struct timespec due = { .tv_sec = due_ns / NS_PER_S, .tv_nsec = due_ns % NS_PER_S };

		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
		jobs[i % 10](period_ns / 10);
	}
	return 0;
}
