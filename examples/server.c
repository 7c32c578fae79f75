// SPDX-License-Identifier: MIT
/*
 * A small server with a planted stall: one request meets a cache that is locked for a reload.
 *
 *   cc -O2 -g server.c -o server $(pkg-config --cflags --libs beescope) -pthread
 *   sudo beeread -o report.txt -o trace.pb -- ./server
 *
 * It prints what the stalled request took by its own clocks, to compare with the report.
 */
#include <beeprof/scope.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define FIRST_ID 4700
#define STALLED_ID 4711
#define LAST_ID 4720
#define WORK_MS 6
#define RELOAD_US 300000

static pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t has_request, has_reply;
static double lock_wait_ms;

static double now_ms(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static __attribute__((noinline)) void look_up_cache(void)
{
	BEE_FUNCTION();
	double start_ms = now_ms(CLOCK_MONOTONIC);

	pthread_mutex_lock(&cache_lock);
	lock_wait_ms = now_ms(CLOCK_MONOTONIC) - start_ms;
	pthread_mutex_unlock(&cache_lock);
}

static void render_page(void)
{
	BEE_FUNCTION();
	double end_ms = now_ms(CLOCK_THREAD_CPUTIME_ID) + WORK_MS;

	while (now_ms(CLOCK_THREAD_CPUTIME_ID) < end_ms)
		;
}

static void serve(int id)
{
	BEE_SCOPE("serve");
	BEE_TAG_INT("id", id);
	BEE_FLOW_END(id);
	look_up_cache();
	render_page();
}

static void *work(void *unused)
{
	for (int id = FIRST_ID; id <= LAST_ID; id++) {
		double start_ms;

		sem_wait(&has_request);
		start_ms = now_ms(CLOCK_THREAD_CPUTIME_ID);
		BEE_REQUEST_RESUME(id);
		serve(id);
		BEE_REQUEST_END(id);
		if (id == STALLED_ID)
			printf("request %d: %.3f ms on a CPU, %.3f ms waiting for the lock\n", id,
			       now_ms(CLOCK_THREAD_CPUTIME_ID) - start_ms, lock_wait_ms);
		sem_post(&has_reply);
	}
	return unused;
}

static void accept_request(int id)
{
	BEE_FUNCTION();
	BEE_REQUEST_BEGIN("GET /page", id);
	BEE_FLOW_BEGIN(id);
	BEE_COUNTER("accepted", id - FIRST_ID + 1);
	BEE_REQUEST_PAUSE(id);
	sem_post(&has_request);
}

int main(void)
{
	pthread_t worker;

	sem_init(&has_request, 0, 0);
	sem_init(&has_reply, 0, 0);
	pthread_create(&worker, NULL, work, NULL);
	for (int id = FIRST_ID; id <= LAST_ID; id++) {
		if (id == STALLED_ID)
			pthread_mutex_lock(&cache_lock);
		accept_request(id);
		if (id == STALLED_ID) {
			BEE_SCOPE("reload cache");
			usleep(RELOAD_US);
			pthread_mutex_unlock(&cache_lock);
		}
		sem_wait(&has_reply);
	}
	return pthread_join(worker, NULL);
}
