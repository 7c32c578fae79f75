// SPDX-License-Identifier: MIT
/* The library's life: loading, meeting a reader, forking and ending. */
#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "capture/chunk.h"
#include "scope/collect/collector.h"
#include "scope/collect/listener.h"
#include "scope/library.h"

/* Joining is retried, since the writer may be just starting or just finishing. */
#define JOIN_TRIES 1000
#define JOIN_EVERY_US 1000
/* How long a program waits for a writer that shows no progress. */
#define WRITER_PATIENCE_NS (2 * BEE_NS_PER_S)
#define WRITER_LOOK_EVERY_MS 100

static struct {
	struct bee_address beeread, writer;
	bool has_writer; /* set with a release, once @writer is */
	uint32_t level, heap_interval_bytes;
	pthread_mutex_t lock; /* for starting and stopping */
	char path[PATH_MAX]; /* of the writer's file */
	pid_t starter; /* the process that started the writer */
} control = { .lock = PTHREAD_MUTEX_INITIALIZER };

/* What this thread's fork hands to its child. */
static BEE_THREAD_LOCAL struct {
	int socket;
	uint32_t level, heap_interval_bytes;
} heir;
static BEE_THREAD_LOCAL bool is_starting_writer;

struct undisturbed {
	int code, cancel_state;
};

/* A number that may end in K, M or G. */
static uint64_t setting(const char *name, uint64_t max, uint64_t fallback)
{
	const char *text = secure_getenv(name), *units = "kKmMgG", *unit;
	uint64_t number;
	char *end;
	int shift;

	if (!text || !*text)
		return fallback;
	number = strtoull(text, &end, 10);
	unit = *end ? strchr(units, *end) : NULL;
	shift = unit ? 10 * (int)((unit - units) / 2 + 1) : 0;
	if (number && number <= max >> shift && !end[unit != NULL])
		return number << shift;
	bee_say("beeprof: ignoring %s=%s; give a number from 1 to %llu", name, text,
		(unsigned long long)max);
	return fallback;
}

/* Anyone can take an abstract name, so only root and our own user are trusted behind it. */
static int call_reader(void)
{
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	struct bee_address *reader = BEE_ACQUIRE(control.has_writer) ? &control.writer :
								       &control.beeread;
	struct ucred peer;

	if (fd >= 0 && connect(fd, (struct sockaddr *)&reader->name, reader->size) == 0 &&
	    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }) == 0 &&
	    (peer.uid == 0 || peer.uid == geteuid()))
		return fd;
	if (fd >= 0)
		close(fd);
	return -1;
}

/* Turns the program on, without waiting for the reader to come. Closes @socket. */
static bool say_hello(int socket, int memfd, uint32_t level, uint32_t heap_interval_bytes)
{
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(int))];
	} attached = { .header = { .cmsg_len = CMSG_LEN(sizeof(int)),
				   .cmsg_level = SOL_SOCKET,
				   .cmsg_type = SCM_RIGHTS } };
	struct msghdr message = { .msg_iov = &(struct iovec){ &(char){ BEE_MESSAGE_HELLO }, 1 },
				  .msg_iovlen = 1,
				  .msg_control = &attached,
				  .msg_controllen = sizeof(attached) };
	bool is_sent;

	if (socket < 0)
		return false;
	memcpy(CMSG_DATA(&attached.header), &memfd, sizeof(memfd));
	BEE_STORE(bee_shared->heap_interval_bytes, heap_interval_bytes);
	bee_shared_clear_lost(bee_shared);
	__atomic_fetch_add(&bee_shared->epoch, 1, __ATOMIC_RELAXED);
	BEE_RELEASE(bee_shared->level, level);
	BEE_RELEASE(bee_shared->awaits_reader, true);
	is_sent = sendmsg(socket, &message, MSG_NOSIGNAL) == 1;
	if (!is_sent) {
		BEE_STORE(bee_shared->level, 0);
		BEE_STORE(bee_shared->awaits_reader, false);
	}
	close(socket);
	return is_sent;
}

/*
 * The writer is a process of its own, so that it outlives a crash and its failures stay its own.
 * It forks once more, so that the program's wait() never meets it.
 */
static int start_writer(int listener, int file)
{
	const struct bee_machine machine = {
		.nr_cpus = (uint32_t)sysconf(_SC_NPROCESSORS_CONF),
		.page_size = (uint32_t)getpagesize(),
		.start_ns = bee_clock_ns(CLOCK_MONOTONIC),
		.start_boottime_ns = bee_clock_ns(CLOCK_BOOTTIME),
		.start_realtime_ns = bee_clock_ns(CLOCK_REALTIME),
		.recorded = BEE_RECORDED_SCOPES,
		.followed_pid = (uint32_t)getpid(),
		.started_followed = 1,
	};
	sigset_t all, old;
	int status = 0;
	pid_t child;

	if (ftruncate(file, 0) < 0)
		return errno;
	bee_lock_byte(file, BEE_STANDALONE_LOCK);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	is_starting_writer = true;
	child = fork();
	if (!child)
		bee_write_standalone(listener, file, &machine);
	is_starting_writer = false;
	if (child > 0)
		waitpid(child, &status, 0);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	control.starter = getpid();
	return child < 0 || !WIFEXITED(status) ? EAGAIN : WEXITSTATUS(status);
}

/* All who name one file share one writer, which the first of them starts. Gives 0 or an errno. */
static int join_writer(int file, int memfd)
{
	char name[64];
	struct stat st;

	if (fstat(file, &st) < 0 || !S_ISREG(st.st_mode))
		return EINVAL;
	snprintf(name, sizeof(name), "beeprof-file-%llx-%llx", (unsigned long long)st.st_dev,
		 (unsigned long long)st.st_ino);
	control.writer = bee_address(name);
	BEE_RELEASE(control.has_writer, true);
	for (int tries = 0; tries < JOIN_TRIES; tries++) {
		int listener = bee_listen(name), socket, code;

		if (listener < 0 && errno != EADDRINUSE)
			return errno;
		/*
		 * Connect before the writer starts, since it ends when it has no client and no
		 * program.
		 */
		socket = call_reader();
		code = listener < 0 ? 0 : start_writer(listener, file);
		if (listener >= 0)
			close(listener);
		if (code && socket >= 0)
			close(socket);
		if (code || say_hello(socket, memfd, control.level, control.heap_interval_bytes))
			return code;
		usleep(JOIN_EVERY_US);
	}
	return EBUSY;
}

static int start_capture(const char *pattern, int memfd)
{
	const char *mark = strstr(pattern, "%p");
	int length, file, code = ENAMETOOLONG;

	BEE_STORE(control.has_writer, false);
	if (mark)
		length = snprintf(control.path, PATH_MAX, "%.*s%d%s", (int)(mark - pattern),
				  pattern, (int)getpid(), mark + 2);
	else
		length = snprintf(control.path, PATH_MAX, "%s", pattern);
	if (length < PATH_MAX) {
		file = open(control.path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY | O_NONBLOCK,
			    0600);
		code = file < 0 ? errno : join_writer(file, memfd);
		if (file >= 0)
			close(file);
	}
	if (code)
		BEE_STORE(control.has_writer, false);
	return code;
}

/* Gives the writer's answer: 0 or an errno. Waits only while the writer works through the marks. */
static int ask_writer(int socket, char message)
{
	struct pollfd call = { .fd = socket, .events = POLLIN };
	int32_t code = EPIPE;

	if (call.fd < 0)
		return EPIPE;
	if (send(call.fd, &message, 1, MSG_NOSIGNAL) == 1)
		code = ETIMEDOUT;
	for (uint64_t deadline_ns = 0, nr_freed = UINT64_MAX; code == ETIMEDOUT;) {
		uint64_t now_ns = bee_clock_ns(CLOCK_MONOTONIC);

		if (nr_freed != BEE_LOAD(bee_shared->nr_freed))
			deadline_ns = now_ns + WRITER_PATIENCE_NS;
		nr_freed = BEE_LOAD(bee_shared->nr_freed);
		if (now_ns > deadline_ns)
			break;
		if (poll(&call, 1, WRITER_LOOK_EVERY_MS) <= 0)
			continue;
		if (recv(call.fd, &code, sizeof(code), 0) != sizeof(code))
			code = EPIPE;
		break;
	}
	close(call.fd);
	return code;
}

/* Sockets' calls are cancellation points, and fork() and exit() are not. */
static struct undisturbed stay_undisturbed(void)
{
	struct undisturbed saved = { .code = errno };

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &saved.cancel_state);
	return saved;
}

static void restore(const struct undisturbed *saved)
{
	pthread_setcancelstate(saved->cancel_state, NULL);
	errno = saved->code;
}

/* To the end of the block, the thread cannot be cancelled. Then it gets its errno back. */
#define UNDISTURBED                          \
	const struct undisturbed undisturbed \
		__attribute__((cleanup(restore), unused)) = stay_undisturbed()

static void before_fork(void)
{
	UNDISTURBED;

	if (is_starting_writer)
		return;
	/*
	 * Connect before the fork, so that a reader knows of the child even if the parent ends at
	 * once.
	 */
	heir.level = bee_shared ? BEE_LOAD(bee_shared->level) : 0;
	heir.socket = heir.level ? call_reader() : -1;
	if (bee_shared)
		heir.heap_interval_bytes = BEE_LOAD(bee_shared->heap_interval_bytes);
}

static void after_fork_in_parent(void)
{
	UNDISTURBED;

	if (!is_starting_writer && heir.socket >= 0)
		close(heir.socket);
}

static void after_fork_in_child(void)
{
	UNDISTURBED;

	bee_heap_restart();
	bee_thread_forget_stream();
	if (is_starting_writer) {
		bee_memory_drop();
		return;
	}
	if (bee_shared && bee_memory_renew())
		say_hello(heir.socket, bee_memory_fd(), heir.level, heir.heap_interval_bytes);
	else if (heir.socket >= 0)
		close(heir.socket);
	pthread_mutex_init(&control.lock, NULL);
}

static void complain(const char *path, int code)
{
	if (code == ETIMEDOUT)
		bee_say("beeprof: %s is not complete yet; it will be when beeprof-writer has ended",
			path);
	else if (code == ENOSPC)
		bee_say("beeprof: %s lacks its end, as its disk ran short; free some space, or set BEEPROF_OUT to another disk",
			path);
	else
		bee_say("beeprof: cannot write %s: %s; set BEEPROF_OUT to a file that can be written",
			path, code == EINVAL ? "not a regular file" : strerror(code));
}

/*
 * Priority 101 runs this before the program's constructors, and the next function after its
 * destructors.
 */
static __attribute__((constructor(101))) void load(void)
{
	const char *path = secure_getenv("BEEPROF_OUT"), *socket = secure_getenv("BEEPROF_SOCKET");
	UNDISTURBED;
	int code;

	control.beeread = bee_address(socket ? socket : BEE_SHARED_NAME);
	control.level =
		(uint32_t)setting("BEEPROF_LEVEL", BEE_SHARED_MAX_LEVEL, BEE_DEFAULT_SCOPE_LEVEL);
	control.heap_interval_bytes =
		(uint32_t)setting("BEEPROF_HEAP_INTERVAL", BEE_MAX_HEAP_INTERVAL, 0);
	bee_streams_init();
	pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
	code = bee_memory_create(setting("BEEPROF_BUFFER", 4096 * BEE_MIB, 0));
	if (!code && path && *path)
		code = start_capture(path, bee_memory_fd());
	else if (!code)
		say_hello(call_reader(), bee_memory_fd(), control.level,
			  control.heap_interval_bytes);
	if (code && path && *path)
		complain(path, code);
	bee_heap_restart();
}

static __attribute__((destructor(101))) void unload(void)
{
	UNDISTURBED;
	bool is_locked, must_ask;
	int socket, code;

	bee_streams_finish();
	if (!bee_shared)
		return;
	is_locked = pthread_mutex_trylock(&control.lock) == 0;
	must_ask = is_locked && control.has_writer && control.starter == getpid();
	/* Connect before ending, since the writer leaves once it has no program and no client. */
	socket = must_ask ? call_reader() : -1;
	BEE_RELEASE(bee_shared->has_ended, true);
	BEE_RELEASE(bee_shared->level, 0);
	bee_memory_close_fd();
	if (must_ask && (code = ask_writer(socket, BEE_MESSAGE_EXIT)))
		complain(control.path, code);
	if (is_locked)
		pthread_mutex_unlock(&control.lock);
}

int bee_capture_start(const char *path)
{
	UNDISTURBED;
	int code;

	pthread_mutex_lock(&control.lock);
	if (!path)
		code = EINVAL;
	else if (!bee_shared)
		code = ENOMEM;
	else if (BEE_IS_ON(1))
		code = EBUSY;
	else
		code = bee_memory_fd() < 0 ? EBADF : start_capture(path, bee_memory_fd());
	pthread_mutex_unlock(&control.lock);
	return -code;
}

int bee_capture_stop(void)
{
	UNDISTURBED;
	int code;

	pthread_mutex_lock(&control.lock);
	code = control.has_writer && bee_shared ? ask_writer(call_reader(), BEE_MESSAGE_STOP) :
						  EINVAL;
	BEE_STORE(control.has_writer, false);
	pthread_mutex_unlock(&control.lock);
	return -code;
}
