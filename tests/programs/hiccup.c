// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * usage: hiccup MILLISECONDS
 *
 * Once the file "go" exists, a thread named "waiter" blocks on a mutex, which one named "owner" holds
 * for that long. Writes how long it waited, in milliseconds, to the file "waited".
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

static pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;
static volatile int is_waiting;
static double waited_ms;

static double now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

static __attribute__((noipa)) void *look_up(void *unused)
{
	double start_ms;

	prctl(PR_SET_NAME, "waiter");
	is_waiting = 1;
	start_ms = now_ms();
	pthread_mutex_lock(&cache_lock);
	waited_ms = now_ms() - start_ms;
	pthread_mutex_unlock(&cache_lock);
	return unused;
}

static __attribute__((noipa)) void rebuild(double ms)
{
	while (!is_waiting)
		;
	for (double end_ms = now_ms() + ms; now_ms() < end_ms;)
		;
}

int main(int argc, char **argv)
{
	pthread_t waiter;
	FILE *file;

	if (argc != 2)
		return 2;
	prctl(PR_SET_NAME, "owner");
	while (access("go", F_OK) != 0)
		usleep(20000);
	pthread_mutex_lock(&cache_lock);
	pthread_create(&waiter, NULL, look_up, NULL);
	rebuild(atof(argv[1]));
	pthread_mutex_unlock(&cache_lock);
	pthread_join(waiter, NULL);
	file = fopen("waited", "w");
	return !file || fprintf(file, "%.1f\n", waited_ms) < 0 || fclose(file) != 0;
}
