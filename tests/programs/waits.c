// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * usage: waits nap|mutex|compete
 *
 * nap:     sleeps 100 ms in one function and 300 ms in another.
 * mutex:   a thread named "waiter" blocks on a mutex that one named "owner" releases.
 * compete: three threads work and sleep. Prints the id, switches and kernel's schedstat of each.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define FRAME __attribute__((noinline)) static
/* After a call, it keeps that from being a jump, and the function from being merged with a twin. */
#define KEEP_FRAME() __asm__ volatile("" : : "r"(__LINE__) : "memory")

#define MUTEX_ROUNDS 5
#define NR_RIVALS 3
#define RIVAL_ROUNDS 12

struct rival {
	char name[16];
	long work_us, sleep_us;
	long tid;
	pthread_t thread;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static sem_t ready, done;

FRAME void nap_briefly(void)
{
	usleep(100000);
	KEEP_FRAME();
}

FRAME void nap_long(void)
{
	usleep(300000);
	KEEP_FRAME();
}

FRAME void take_ledger(void)
{
	pthread_mutex_lock(&mutex);
	KEEP_FRAME();
}

FRAME void release_ledger(void)
{
	pthread_mutex_unlock(&mutex);
	KEEP_FRAME();
}

FRAME void *wait_for_ledger(void *unused)
{
	prctl(PR_SET_NAME, "waiter");
	for (int i = 0; i < MUTEX_ROUNDS; i++) {
		sem_wait(&ready);
		take_ledger();
		pthread_mutex_unlock(&mutex);
		sem_post(&done);
	}
	return unused;
}

FRAME void own_ledger(void)
{
	pthread_t waiter;

	prctl(PR_SET_NAME, "owner");
	pthread_create(&waiter, NULL, wait_for_ledger, NULL);
	for (int i = 0; i < MUTEX_ROUNDS; i++) {
		pthread_mutex_lock(&mutex);
		sem_post(&ready);
		usleep(50000);
		release_ledger();
		sem_wait(&done);
	}
	pthread_join(waiter, NULL);
}

static long long cpu_time_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000LL + now.tv_nsec / 1000;
}

static void *work_and_sleep(void *argument)
{
	struct rival *rival = argument;

	prctl(PR_SET_NAME, rival->name);
	rival->tid = syscall(SYS_gettid);
	for (int i = 0; i < RIVAL_ROUNDS; i++) {
		for (long long until_us = cpu_time_us() + rival->work_us; cpu_time_us() < until_us;)
			for (int spin = 0; spin < 10000; spin++)
				KEEP_FRAME();
		usleep(rival->sleep_us);
	}
	sem_post(&ready);
	sem_wait(&done);
	return NULL;
}

static long count_switches(const struct rival *rival)
{
	char text[128];
	long total = 0, count;
	FILE *file;

	snprintf(text, sizeof(text), "/proc/self/task/%ld/status", rival->tid);
	file = fopen(text, "r");
	if (!file)
		return -1;
	while (fgets(text, sizeof(text), file))
		if (strstr(text, "ctxt_switches") && sscanf(text, "%*s %ld", &count) == 1)
			total += count;
	fclose(file);
	return total;
}

/* Nothing on a kernel without SCHED_INFO. */
static void print_schedstat(const struct rival *rival)
{
	char text[128];
	FILE *file;

	snprintf(text, sizeof(text), "/proc/self/task/%ld/schedstat", rival->tid);
	file = fopen(text, "r");
	if (!file)
		return;
	if (fgets(text, sizeof(text), file))
		printf("%ld %ld %s", rival->tid, count_switches(rival), text);
	fclose(file);
}

static int compete(void)
{
	struct rival rivals[NR_RIVALS] = { { "eager", 8000, 500 },
					   { "steady", 6000, 3000 },
					   { "lazy", 5000, 8000 } };

	for (int i = 0; i < NR_RIVALS; i++)
		pthread_create(&rivals[i].thread, NULL, work_and_sleep, &rivals[i]);
	for (int i = 0; i < NR_RIVALS; i++)
		sem_wait(&ready);
	/* The kernel's sums are up to date only once their thread is off the CPU. */
	usleep(20000);
	for (int i = 0; i < NR_RIVALS; i++)
		print_schedstat(&rivals[i]);
	for (int i = 0; i < NR_RIVALS; i++) {
		sem_post(&done);
		usleep(5000);
	}
	for (int i = 0; i < NR_RIVALS; i++)
		pthread_join(rivals[i].thread, NULL);
	return 0;
}

int main(int argc, char **argv)
{
	const char *mode = argc == 2 ? argv[1] : "";

	sem_init(&ready, 0, 0);
	sem_init(&done, 0, 0);
	if (!strcmp(mode, "nap")) {
		nap_briefly();
		nap_long();
	} else if (!strcmp(mode, "mutex")) {
		own_ledger();
	} else {
		return strcmp(mode, "compete") != 0 ? 2 : compete();
	}
	return 0;
}
