// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * usage: waits_on FOLDER
 *
 * Blocks a thread or a process, named for it, on each kind of thing. Prints "ready" and what was
 * planted, as "key=value" words, once all are asleep. They stay so until standard input ends.
 */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <net/if.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sem.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_WAITERS 64
#define OFD_SETLKW 38

pthread_mutex_t cache_lock, recursive_lock, robust_lock, inheriting_lock, abandoned_lock;
pthread_mutex_t *shared_lock;
struct {
	int before[8];
	pthread_mutex_t lock;
} pool;

static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t queue_filled = PTHREAD_COND_INITIALIZER;
static int tcp[3], local[3], udp, to_peer[2], from_peer[2], semaphores;
static pid_t peer;
static sem_t *started;
static volatile pid_t *waiters;
static int nr_waiters;

static int must(int result)
{
	if (result < 0)
		err(1, "a call failed");
	return result;
}

static void *share(size_t size)
{
	return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
}

static void take_byte(int fd)
{
	char byte;

	must(read(fd, &byte, 1));
}

static void lock_range(const char *path, int command, off_t start)
{
	struct flock64 range = { .l_type = F_WRLCK, .l_start = start, .l_len = 1 };
	int fd = must(open(path, O_RDWR | O_CREAT, 0600));

#ifdef SYS_fcntl64
	must(syscall(SYS_fcntl64, fd, command, &range));
#else
	must(syscall(SYS_fcntl, fd, command, &range));
#endif
}

static void take_file_lock(const char *path)
{
	must(flock(must(open(path, O_RDWR | O_CREAT, 0600)), LOCK_EX));
}

static void wait_on(const char *what)
{
	static const char block[4096];

	if (!strcmp(what, "mutex"))
		pthread_mutex_lock(&cache_lock);
	else if (!strcmp(what, "abandoned"))
		pthread_mutex_lock(&abandoned_lock);
	else if (!strcmp(what, "member"))
		pthread_mutex_lock(&pool.lock);
	else if (!strcmp(what, "recursive"))
		pthread_mutex_lock(&recursive_lock);
	else if (!strcmp(what, "robust"))
		pthread_mutex_lock(&robust_lock);
	else if (!strcmp(what, "inheriting"))
		pthread_mutex_lock(&inheriting_lock);
	else if (!strncmp(what, "shared", 6))
		pthread_mutex_lock(shared_lock);
	else if (!strcmp(what, "condition") && !pthread_mutex_lock(&queue_lock))
		pthread_cond_wait(&queue_filled, &queue_lock);
	else if (!strcmp(what, "flock"))
		take_file_lock("flocked");
	else if (!strcmp(what, "inherited"))
		take_file_lock("inherited");
	else if (!strcmp(what, "fcntl"))
		lock_range("ranges", F_SETLKW64, 7);
	else if (!strcmp(what, "ofd"))
		lock_range("described", OFD_SETLKW, 0);
	else if (!strcmp(what, "tcp-client"))
		take_byte(tcp[1]);
	else if (!strcmp(what, "tcp-poll"))
		poll(&(struct pollfd){ .fd = tcp[1], .events = POLLIN }, 1, -1);
	else if (!strcmp(what, "tcp-server"))
		take_byte(tcp[2]);
	else if (!strcmp(what, "tcp-listener"))
		accept4(tcp[0], NULL, NULL, 0);
	else if (!strcmp(what, "unix-client"))
		take_byte(local[1]);
	else if (!strcmp(what, "unix-server"))
		take_byte(local[2]);
	else if (!strcmp(what, "udp"))
		take_byte(udp);
	else if (!strcmp(what, "pipe-reader"))
		take_byte(from_peer[0]);
	else if (!strcmp(what, "pipe-writer"))
		must(write(to_peer[1], block, sizeof(block)));
	else if (!strcmp(what, "child"))
		waitpid(peer, NULL, 0);
	else if (!strcmp(what, "sleep"))
		sleep(3600);
	else if (!strcmp(what, "semop"))
		semop(semaphores, &(struct sembuf){ .sem_op = -1 }, 1);
}

static void hold(const char *what)
{
	pthread_mutex_t *all[] = { &cache_lock,	 &pool.lock,	   &recursive_lock,
				   &robust_lock, &inheriting_lock, shared_lock };

	for (size_t i = 0; !strcmp(what, "holder") && i < sizeof(all) / sizeof(*all); i++)
		pthread_mutex_lock(all[i]);
	if (!strcmp(what, "locker")) {
		take_file_lock("flocked");
		lock_range("ranges", F_SETLKW64, 7);
		lock_range("described", OFD_SETLKW, 0);
	}
	if (!strcmp(what, "bystander"))
		lock_range("ranges", F_SETLKW64, 3);
}

static void *run(void *name)
{
	uint64_t count;

	prctl(PR_SET_NAME, name);
	hold(name);
	waiters[nr_waiters] = (pid_t)syscall(SYS_gettid);
	sem_post(started);
	if (!strcmp(name, "timerfd"))
		must(read(timerfd_create(CLOCK_MONOTONIC, 0), &count, sizeof(count)));
	if (!strcmp(name, "eventfd"))
		must(read(eventfd(0, 0), &count, sizeof(count)));
	wait_on(name);
	while (sigsuspend(&(sigset_t){ 0 }))
		continue;
	return NULL;
}

/* It closes the main process's ends, or it would count as a peer of the others. */
static void run_child(const char *name)
{
	int clients[] = { tcp[1], local[1], to_peer[1], from_peer[0] };

	for (size_t i = 0; i < sizeof(clients) / sizeof(*clients); i++)
		if (clients[i])
			close(clients[i]);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	run((void *)name);
}

static void await_start(const char *name)
{
	sem_wait(started);
	printf("%s=%d ", name, waiters[nr_waiters++]);
}

static void start_thread(const char *name)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, run, (void *)name))
		errx(1, "no thread");
	await_start(name);
}

static pid_t start_process(const char *name)
{
	pid_t pid = must(fork());

	if (!pid)
		run_child(name);
	await_start(name);
	return pid;
}

static void init_mutex(pthread_mutex_t *mutex, int (*set)(pthread_mutexattr_t *, int), int value)
{
	pthread_mutexattr_t attributes;

	pthread_mutexattr_init(&attributes);
	set(&attributes, value);
	pthread_mutex_init(mutex, &attributes);
}

static int port_of(int fd)
{
	struct sockaddr_in address;

	must(getsockname(fd, (void *)&address, &(socklen_t){ sizeof(address) }));
	return ntohs(address.sin_port);
}

/* The listener, the client, and the accepted socket. */
static void make_connection(int ends[3], void *address, socklen_t size)
{
	int family = *(sa_family_t *)address;

	ends[0] = must(socket(family, SOCK_STREAM, 0));
	ends[1] = must(socket(family, SOCK_STREAM, 0));
	must(bind(ends[0], address, size));
	must(listen(ends[0], 1));
	must(getsockname(ends[0], address, &size));
	must(connect(ends[1], address, size));
	ends[2] = must(accept(ends[0], NULL, NULL));
}

/* In a new network namespace it is down. */
static void raise_loopback(int fd)
{
	struct ifreq request = { .ifr_name = "lo" };

	must(ioctl(fd, SIOCGIFFLAGS, &request));
	if (request.ifr_flags & IFF_UP)
		return;
	request.ifr_flags |= IFF_UP;
	must(ioctl(fd, SIOCSIFFLAGS, &request));
}

/* The server's ends, and the far ends of the pipes, are left to other processes. */
static void start_peers(void)
{
	struct sockaddr_in loopback = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };

	udp = must(socket(AF_INET, SOCK_DGRAM, 0));
	raise_loopback(udp);
	must(bind(udp, (void *)&loopback, sizeof(loopback)));
	make_connection(tcp, &loopback, sizeof(loopback));
	start_process("tcp-server");
	close(tcp[2]);
	make_connection(local, &(struct sockaddr_un){ AF_UNIX, "door" },
			sizeof(struct sockaddr_un));
	start_process("unix-server");
	close(local[2]);
	must(pipe2(to_peer, O_NONBLOCK));
	must(pipe(from_peer));
	while (write(to_peer[1], "full", 4) > 0)
		continue;
	must(fcntl(to_peer[1], F_SETFL, 0));
	peer = start_process("peer");
	close(to_peer[0]);
	close(from_peer[1]);
	printf("server-port=%d client-port=%d udp-port=%d ", port_of(tcp[0]), port_of(tcp[1]),
	       port_of(udp));
}

/* As flock(1) does for a shell: the process that took the lock is gone, and another has it. */
static void leave_lock_to_heir(void)
{
	int fd = must(open("inherited", O_RDWR | O_CREAT, 0600));

	if (!must(fork()))
		_exit(flock(fd, LOCK_EX));
	wait(NULL);
	start_process("heir");
	close(fd);
}

static void *abandon_lock(void *unused)
{
	pthread_mutex_lock(&abandoned_lock);
	return unused;
}

static int is_asleep(pid_t tid)
{
	char path[32], text[128] = "";
	int fd;

	snprintf(path, sizeof(path), "/proc/%d/stat", tid);
	fd = must(open(path, O_RDONLY));
	must(read(fd, text, sizeof(text) - 1));
	close(fd);
	return strstr(text, ") S ") != NULL;
}

int main(int argc, char **argv)
{
	static const char *const processes[] = { "locker",    "bystander", "shared-too", "flock",
						 "inherited", "fcntl",	   "ofd" };
	static const char *const threads[] = {
		"mutex",       "member",    "recursive",   "robust",	  "inheriting",
		"shared",      "condition", "tcp-client",  "tcp-poll",	  "tcp-listener",
		"unix-client", "udp",	    "pipe-reader", "pipe-writer", "child",
		"sleep",       "timerfd",   "eventfd",	   "semop",	  "abandoned",
	};
	pthread_t quitter;

	if (argc != 2 || chdir(argv[1]))
		errx(2, "usage: waits_on FOLDER");
	sem_init(started = share(sizeof(*started)), 1, 0);
	waiters = share(MAX_WAITERS * sizeof(*waiters));
	init_mutex(shared_lock = share(sizeof(*shared_lock)), pthread_mutexattr_setpshared, 1);
	init_mutex(&recursive_lock, pthread_mutexattr_settype, PTHREAD_MUTEX_RECURSIVE);
	init_mutex(&robust_lock, pthread_mutexattr_setrobust, PTHREAD_MUTEX_ROBUST);
	init_mutex(&inheriting_lock, pthread_mutexattr_setprotocol, PTHREAD_PRIO_INHERIT);
	semaphores = must(semget(IPC_PRIVATE, 1, 0600));
	leave_lock_to_heir();
	start_peers();
	if (pthread_create(&quitter, NULL, abandon_lock, NULL) || pthread_join(quitter, NULL))
		errx(1, "no thread");
	start_thread("holder");
	for (size_t i = 0; i < sizeof(processes) / sizeof(*processes); i++)
		start_process(processes[i]);
	for (size_t i = 0; i < sizeof(threads) / sizeof(*threads); i++)
		start_thread(threads[i]);
	for (int i = 0; i < nr_waiters; i++)
		while (!is_asleep(waiters[i]))
			usleep(1000);
	printf("main=%d semaphores=%d ready\n", getpid(), semaphores);
	fflush(stdout);
	while (getchar() != EOF)
		continue;
	return semctl(semaphores, 0, IPC_RMID) < 0;
}
