// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * usage: planted_stalls CASE...
 *
 * Plants one stall for each case, in threads with names of their own, and prints what those threads
 * measured as "NAME MILLISECONDS". A culprit starts its delay only once its victim sleeps.
 * "throttled" moves a child into the cgroup whose list of processes is $CGROUP_PROCS.
 */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define DELAY_MS 300
/* The barrier keeps a function's last call from becoming a jump. */
#define NAMED static __attribute__((noinline, noclone))
#define STAY __asm__ volatile("")

pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER, outer_lock = PTHREAD_MUTEX_INITIALIZER,
		inner_lock = PTHREAD_MUTEX_INITIALIZER, bus_lock = PTHREAD_MUTEX_INITIALIZER,
		left_lock = PTHREAD_MUTEX_INITIALIZER, right_lock = PTHREAD_MUTEX_INITIALIZER,
		queue_lock = PTHREAD_MUTEX_INITIALIZER;

/* Shared with children. */
static struct {
	sem_t is_held, is_middle_held, may_hog;
	volatile pid_t victim, middle; /* set just before they block */
} * shared;
static int listener;

static double clock_ms(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

static double now_ms(void)
{
	return clock_ms(CLOCK_MONOTONIC);
}

static void tell(const char *name, double ms)
{
	dprintf(STDOUT_FILENO, "%s %.3f\n", name, ms);
}

/* A real-time priority keeps a busy host's other work out of the measurements. */
static void become(const char *name, int priority)
{
	struct sched_param param = { .sched_priority = priority };

	prctl(PR_SET_NAME, name);
	if (syscall(SYS_sched_setscheduler, 0, priority ? SCHED_FIFO : SCHED_OTHER, &param))
		err(1, "sched_setscheduler");
}

static void pin(void)
{
	cpu_set_t cpus;
	int first = 0;

	sched_getaffinity(0, sizeof(cpus), &cpus);
	while (!CPU_ISSET(first, &cpus))
		first++;
	CPU_ZERO(&cpus);
	CPU_SET(first, &cpus);
	sched_setaffinity(0, sizeof(cpus), &cpus);
}

static void await_sleep(volatile pid_t *tid)
{
	for (;; usleep(500)) {
		char path[64], text[256] = "";
		int fd;

		if (!*tid)
			continue;
		snprintf(path, sizeof(path), "/proc/%d/stat", *tid);
		fd = open(path, O_RDONLY);
		if (read(fd, text, sizeof(text) - 1) < 0 || close(fd))
			err(1, "%s", path);
		if (strstr(text, ") S "))
			return;
	}
}

static double announce(volatile pid_t *tid)
{
	*tid = syscall(SYS_gettid);
	return now_ms();
}

/* These are macros, so that the function which uses them is the innermost. */
#define TIMED(name, statement)                   \
	do {                                     \
		double begun_ms = now_ms();      \
		statement;                       \
		tell(name, now_ms() - begun_ms); \
	} while (0)
#define nap(name) TIMED(name, usleep(DELAY_MS * 1000))
#define suffer(name, mutex)                             \
	do {                                            \
		announce(&shared->victim);              \
		TIMED(name, pthread_mutex_lock(mutex)); \
		pthread_mutex_unlock(mutex);            \
	} while (0)
#define spin(clock, ms)                                                         \
	for (double end_ms = clock_ms(clock) + (ms); clock_ms(clock) < end_ms;) \
		for (volatile int i = 0; i < 200000; i++)

static void run_threads(void *(*const *functions)(void *))
{
	pthread_t threads[4];
	int count = 0;

	for (; functions[count]; count++)
		pthread_create(&threads[count], NULL, functions[count], NULL);
	while (count--)
		pthread_join(threads[count], NULL);
}

#define RUN(...) run_threads((void *(*const[])(void *)){ __VA_ARGS__, NULL })

/* A mutex whose holder is in fsync. */

NAMED void write_batch(void)
{
	static char block[2 * 1024 * 1024];
	int fd = open("journal", O_WRONLY | O_CREAT, 0600);
	double synced_ms = 0, off_cpu_ms = 0;

	await_sleep(&shared->victim);
	while (synced_ms < DELAY_MS) {
		if (pwrite(fd, block, sizeof(block), 0) < 0)
			err(1, "journal");

		double start_ms = now_ms(), cpu_ms = clock_ms(CLOCK_THREAD_CPUTIME_ID);

		fsync(fd);
		off_cpu_ms -= clock_ms(CLOCK_THREAD_CPUTIME_ID) - cpu_ms;
		off_cpu_ms += now_ms() - start_ms;
		synced_ms += now_ms() - start_ms;
	}
	tell("flusher", off_cpu_ms);
}

NAMED void *flush_cache(void *unused)
{
	become("flusher", 10);
	pthread_mutex_lock(&cache_lock);
	sem_post(&shared->is_held);
	write_batch();
	pthread_mutex_unlock(&cache_lock);
	return unused;
}

NAMED void *handle_order(void *unused)
{
	become("api", 20);
	sem_wait(&shared->is_held);
	suffer("api", &cache_lock);
	return unused;
}

static void plant_fsync(void)
{
	RUN(flush_cache, handle_order);
}

/* A chain of three threads. */

NAMED void *rebuild_index(void *unused)
{
	become("third", 10);
	pthread_mutex_lock(&inner_lock);
	sem_post(&shared->is_middle_held);
	await_sleep(&shared->victim);
	nap("third");
	pthread_mutex_unlock(&inner_lock);
	return unused;
}

NAMED void *update_index(void *unused)
{
	become("second", 10);
	sem_wait(&shared->is_middle_held);
	pthread_mutex_lock(&outer_lock);
	announce(&shared->middle);
	pthread_mutex_lock(&inner_lock);
	pthread_mutex_unlock(&inner_lock);
	pthread_mutex_unlock(&outer_lock);
	return unused;
}

NAMED void *look_up(void *unused)
{
	become("first", 20);
	await_sleep(&shared->middle);
	suffer("first", &outer_lock);
	return unused;
}

static void plant_chain(void)
{
	RUN(rebuild_index, update_index, look_up);
}

/* A priority inversion, on one CPU. */

NAMED void *log_weather(void *unused)
{
	become("low", 10);
	pin();
	pthread_mutex_lock(&bus_lock);
	sem_post(&shared->is_held);
	await_sleep(&shared->victim);
	sem_post(&shared->may_hog);
	pthread_mutex_unlock(&bus_lock);
	return unused;
}

NAMED void *compress_images(void *unused)
{
	become("medium", 20);
	pin();
	announce(&shared->middle);
	sem_wait(&shared->may_hog);
	TIMED("medium", spin(CLOCK_MONOTONIC, DELAY_MS));
	return unused;
}

NAMED void *manage_bus(void *unused)
{
	become("high", 30);
	pin();
	await_sleep(&shared->middle);
	sem_wait(&shared->is_held);
	suffer("high", &bus_lock);
	return unused;
}

static void plant_inversion(void)
{
	RUN(log_weather, compress_images, manage_bus);
}

/* A slow peer on a socket. */

NAMED void *price_order(void *unused)
{
	char byte;
	int fd;

	become("pricer", 10);
	fd = accept(listener, NULL, NULL);
	if (read(fd, &byte, 1) != 1)
		err(1, "read");
	await_sleep(&shared->victim);
	nap("pricer");
	if (write(fd, &byte, 1) != 1 || read(fd, &byte, 1))
		err(1, "write");
	return unused;
}

NAMED void *ask_price(void *unused)
{
	struct sockaddr_in address;
	int fd = socket(AF_INET, SOCK_STREAM, 0);
	double start_ms;
	char byte = 0;

	become("shop", 20);
	getsockname(listener, (void *)&address, &(socklen_t){ sizeof(address) });
	if (connect(fd, (void *)&address, sizeof(address)) || write(fd, &byte, 1) != 1)
		err(1, "connect");
	start_ms = announce(&shared->victim);
	if (read(fd, &byte, 1) != 1)
		err(1, "read");
	tell("shop", now_ms() - start_ms);
	tell("port", ntohs(address.sin_port));
	shutdown(fd, SHUT_WR);
	return unused;
}

static void start_listening(void)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };

	listener = socket(AF_INET, SOCK_STREAM, 0);
	if (bind(listener, (void *)&address, sizeof(address)) || listen(listener, 1))
		err(1, "listen");
}

static void plant_socket(void)
{
	start_listening();
	if (!fork())
		_exit(!!price_order(NULL));
	RUN(ask_price);
	wait(NULL);
}

/* A file lock, whose holder sleeps or is throttled. */

static int open_and_lock(const char *path)
{
	int fd = open(path, O_RDWR | O_CREAT, 0600);

	if (flock(fd, LOCK_EX))
		err(1, "%s", path);
	sem_post(&shared->is_held);
	await_sleep(&shared->victim);
	return fd;
}

NAMED void rotate_logs(void)
{
	int fd;

	become("rotator", 10);
	fd = open_and_lock("log.lock");
	nap("rotator");
	flock(fd, LOCK_UN);
	STAY;
}

NAMED void crunch_numbers(void)
{
	int fd, procs = open(getenv("CGROUP_PROCS") ?: "", O_WRONLY);
	double start_ms;

	become("batch", 0);
	if (dprintf(procs, "%d\n", getpid()) < 0)
		err(1, "$CGROUP_PROCS");
	fd = open_and_lock("batch.lock");
	start_ms = now_ms() - clock_ms(CLOCK_THREAD_CPUTIME_ID);
	spin(CLOCK_THREAD_CPUTIME_ID, 60);
	start_ms += clock_ms(CLOCK_THREAD_CPUTIME_ID);
	start_ms -= now_ms();
	flock(fd, LOCK_UN);
	tell("batch", -start_ms);
}

NAMED void append_entry(const char *name, const char *path)
{
	int fd = open(path, O_RDWR | O_CREAT, 0600);
	double start_ms;

	become(name, 20);
	sem_wait(&shared->is_held);
	start_ms = announce(&shared->victim);
	flock(fd, LOCK_EX);
	tell(name, now_ms() - start_ms);
}

static void run_children(void (*holder)(void), const char *name, const char *path)
{
	if (!fork()) {
		holder();
		_exit(0);
	}
	if (!fork()) {
		append_entry(name, path);
		_exit(0);
	}
	while (wait(NULL) > 0)
		;
}

static void plant_flock(void)
{
	run_children(rotate_logs, "logger", "log.lock");
}

static void plant_throttled(void)
{
	run_children(crunch_numbers, "reporter", "batch.lock");
}

/* A deadlock, which lasts until the program ends. */

NAMED void *move_right(void *unused)
{
	become("left", 10);
	pthread_mutex_lock(&left_lock);
	sem_wait(&shared->is_held);
	announce(&shared->middle);
	pthread_mutex_lock(&right_lock);
	return unused;
}

static double deadlock_start_ms;

NAMED void *move_left(void *unused)
{
	become("right", 10);
	pthread_mutex_lock(&right_lock);
	sem_post(&shared->is_held);
	await_sleep(&shared->middle);
	deadlock_start_ms = announce(&shared->victim);
	pthread_mutex_lock(&left_lock);
	return unused;
}

static void plant_deadlock(void)
{
	pthread_t thread;

	become("watchdog", 30);
	pthread_create(&thread, NULL, move_right, NULL);
	pthread_create(&thread, NULL, move_left, NULL);
	await_sleep(&shared->victim);
	usleep(2 * DELAY_MS * 1000);
	tell("deadlock", now_ms() - deadlock_start_ms);
	_exit(0);
}

/* A healthy server, whose threads wait for work in all the usual ways until the program ends. */

NAMED void *take_turns(void *unused)
{
	become("idle-pool", 0);
	pthread_mutex_lock(&queue_lock);
	accept(listener, NULL, NULL);
	pthread_mutex_unlock(&queue_lock);
	return unused;
}

NAMED void *await_job(void *unused)
{
	static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
	static pthread_cond_t has_job = PTHREAD_COND_INITIALIZER;

	become("idle-worker", 0);
	pthread_mutex_lock(&mutex);
	pthread_cond_wait(&has_job, &mutex);
	return unused;
}

NAMED void *await_command(void *unused)
{
	int fds[2];

	become("idle-reader", 0);
	return pipe(fds) || read(fds[0], fds, 1) ? NULL : unused;
}

NAMED void *tick(void *unused)
{
	become("idle-loop", 10);
	while (poll(&(struct pollfd){ .fd = listener }, 1, 20) >= 0)
		usleep(20000);
	return unused;
}

static void plant_idle(void)
{
	void *(*const functions[])(void *) = { take_turns, take_turns,	  take_turns,
					       await_job,  await_command, tick };
	pthread_t thread;

	if (fork())
		return;
	start_listening();
	for (size_t i = 0; i < sizeof(functions) / sizeof(*functions); i++)
		pthread_create(&thread, NULL, functions[i], NULL);
	usleep(DELAY_MS * 1000);
	_exit(0);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*plant)(void);
	} cases[] = {
		{ "fsync", plant_fsync },	{ "chain", plant_chain },
		{ "socket", plant_socket },	{ "inversion", plant_inversion },
		{ "flock", plant_flock },	{ "throttled", plant_throttled },
		{ "deadlock", plant_deadlock }, { "idle", plant_idle },
	};

	shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		      0);
	for (int arg = 1; arg < argc; arg++) {
		sem_init(&shared->is_held, 1, 0);
		sem_init(&shared->is_middle_held, 1, 0);
		sem_init(&shared->may_hog, 1, 0);
		shared->victim = shared->middle = 0;
		for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++)
			if (!strcmp(argv[arg], cases[i].name))
				cases[i].plant();
		while (wait(NULL) > 0)
			;
	}
	return 0;
}
