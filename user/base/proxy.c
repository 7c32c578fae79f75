// SPDX-License-Identifier: MIT
/* Runs the proxy, a child that makes system calls which may block, and sends it those calls. */
#include "base/proxy.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/detached.h"
#include "base/map.h"
#include "base/passing.h"

#define THREAD_STACK_BYTES ((size_t)128 * 1024)
#define PARENT_CHECK_MS 1000
/* The limit for a call that keeps waking up but does not end. */
#define MAX_PATIENCES 10
#define URGENT_SHARE_OF_PATIENCE 4
#define SHORT_MESSAGE_BYTES (5 * BEE_KIB)
#define KEPT_REPLY_BYTES (64 * BEE_KIB)

/* A call or its answer, followed by @size bytes. The proxy is a fork, so it has our functions. */
struct message {
	bee_proxy_fn *function;
	int64_t result; /* or -errno; in a call, whether the result is a descriptor */
	size_t size;
};

/* A thread of the proxy, which serves one thread of ours. */
struct server {
	int socket;
	uint64_t subject; /* or 0 between calls */
	bool came_abandoned; /* the call and the byte that gives it up were read together */
};

static struct {
	struct bee_detached child;
	int control_fd; /* takes the socket of each new connection */
	bool has_died;
	unsigned int patience_ms;
	int urgent_fd;
} proxy = { .patience_ms = BEE_PATIENCE_MS, .urgent_fd = -1 };

static __thread struct {
	pid_t owner, proxy_pid; /* a child must not use its parent's */
	pid_t server_tid;
	int socket;
} connection;

static __thread unsigned int nr_timeouts;

static pthread_mutex_t servers_lock = PTHREAD_MUTEX_INITIALIZER;
static struct bee_map servers; /* by socket */
static __thread struct server *this_server;

/* @fd, if not -1, goes along. */
static bool send_message(int socket, struct message message, const void *bytes, int fd)
{
	struct iovec parts[] = { { .iov_base = &message, .iov_len = sizeof(message) },
				 { .iov_base = (void *)bytes, .iov_len = message.size } };
	ssize_t sent = bee_send_with_fd(socket, parts, BEE_ARRAY_LEN(parts), fd, 0);

	/* SIGSTOP and SIGCONT can cut a long message short, so send the rest. */
	for (size_t done = (size_t)sent - sizeof(message); sent > 0 && done < message.size;
	     done += (size_t)sent)
		sent = send(socket, (const char *)bytes + done, message.size - done, MSG_NOSIGNAL);
	return sent > 0;
}

/* @fd gets the descriptor that came along, or -1. */
static bool receive_message(int socket, struct message *message, struct bee_buf *bytes, int *fd)
{
	/* Nearly every message fits, and so takes one system call. */
	uint8_t overflow[SHORT_MESSAGE_BYTES];
	struct iovec parts[] = { { .iov_base = message, .iov_len = sizeof(*message) },
				 { .iov_base = bytes->at, .iov_len = bytes->cap },
				 { .iov_base = overflow, .iov_len = sizeof(overflow) } };
	ssize_t got = bee_receive_with_fd(socket, parts, BEE_ARRAY_LEN(parts), fd);

	if (got < (ssize_t)sizeof(*message))
		return false;

	size_t size = (size_t)got - sizeof(*message);

	bytes->len = BEE_MIN(size, bytes->cap);
	bee_vec_reserve(bytes, message->size);
	bee_buf_add(bytes, overflow, size - bytes->len);
	while (bytes->len < message->size) {
		got = recv(socket, bytes->at + bytes->len, message->size - bytes->len, 0);
		if (got <= 0)
			return false;
		bytes->len += (size_t)got;
	}
	return true;
}

/* A caller that gives up sends one more byte. One that was killed only hangs up. */
static bool is_abandoned(const struct server *server)
{
	char byte;

	return __atomic_load_n(&server->came_abandoned, __ATOMIC_RELAXED) ||
	       recv(server->socket, &byte, 1, MSG_PEEK | MSG_DONTWAIT) == 1;
}

bool bee_proxy_is_abandoned(void)
{
	return this_server && is_abandoned(this_server);
}

int bee_proxy_enter(uint64_t subject)
{
	bool is_stuck = false;

	if (!this_server)
		return 0;
	pthread_mutex_lock(&servers_lock);
	this_server->subject = 0;
	bee_map_for_each(entry, &servers) {
		const struct server *server = bee_map_pointer(entry->value);

		is_stuck |= subject && server->subject == subject && is_abandoned(server);
	}
	this_server->subject = is_stuck ? 0 : subject;
	pthread_mutex_unlock(&servers_lock);
	if (!is_stuck)
		return 0;
	errno = ETIMEDOUT;
	return -1;
}

static bool answer(const struct message *call, const struct bee_buf *request, struct bee_buf *reply)
{
	reply->len = 0;
	__atomic_store_n(&this_server->came_abandoned, request->len > call->size, __ATOMIC_RELAXED);

	int64_t result = call->function(request->at, reply);

	if (result < 0)
		result = -errno;
	bee_proxy_enter(0);

	/* No descriptor is to be left in a socket that nobody reads. */
	bool is_sent = !(call->result && bee_proxy_is_abandoned()) &&
		       send_message(this_server->socket,
				    (struct message){ .result = result, .size = reply->len },
				    reply->at, call->result && result >= 0 ? (int)result : -1);

	if (reply->cap > KEPT_REPLY_BYTES)
		bee_vec_free(reply);
	return is_sent;
}

/* A thread that waits in recv() is also woken, for nothing, when its last answer is read. */
static bool await_call(int socket)
{
	return poll(&(struct pollfd){ .fd = socket, .events = POLLIN }, 1, -1) > 0;
}

static void *serve(void *socket)
{
	struct server server = { .socket = (int)(uintptr_t)socket };
	struct message message = { .result = syscall(SYS_gettid) };
	struct bee_buf request = { 0 }, reply = { 0 };
	int no_fd;

	this_server = &server;
	pthread_mutex_lock(&servers_lock);
	bee_map_put_ptr(&servers, (uint64_t)server.socket, &server);
	pthread_mutex_unlock(&servers_lock);
	send_message(server.socket, message, NULL, -1);
	while (await_call(server.socket) &&
	       receive_message(server.socket, &message, &request, &no_fd) &&
	       answer(&message, &request, &reply))
		continue;
	pthread_mutex_lock(&servers_lock);
	bee_map_remove(&servers, (uint64_t)server.socket);
	pthread_mutex_unlock(&servers_lock);
	this_server = NULL;
	close(server.socket);
	free(request.at);
	free(reply.at);
	return NULL;
}

bool bee_proxy_spawn(void *(*function)(void *), void *argument)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);

	int code = pthread_create(&thread, &attributes, function, argument);

	pthread_attr_destroy(&attributes);
	return code == 0;
}

/* A stuck child may keep the other end open, so the parent's death is watched for as well. */
static void accept_connections(int control_fd, pid_t parent)
{
	struct pollfd control = { .fd = control_fd, .events = POLLIN };
	struct bee_buf nothing = { 0 };
	struct message message;
	int socket;

	while (getppid() == parent) {
		if (poll(&control, 1, PARENT_CHECK_MS) <= 0)
			continue;
		if (!receive_message(control_fd, &message, &nothing, &socket))
			return;
		if (socket >= 0 && !bee_proxy_spawn(serve, bee_map_pointer((uint64_t)socket)))
			close(socket);
	}
}

int bee_proxy_start(void (*at_exit)(void), struct bee_error *err)
{
	int ends[2] = { -1, -1 };
	pid_t parent = getpid(), pid = -1;
	sigset_t all;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0)
		pid = bee_detached_fork(&ends[1], 1, &proxy.child);
	if (pid == 0) {
		/* The proxy is exempt from the memory budget: its callers keep to it. */
		bee_alloc_guard = NULL;
		sigfillset(&all);
		sigprocmask(SIG_BLOCK, &all, NULL);
		prctl(PR_SET_NAME, "beeread-files");
		accept_connections(ends[1], parent);
		at_exit();
		_exit(EXIT_SUCCESS);
	}

	int code = errno;

	close(ends[1]);
	if (pid < 0) {
		close(ends[0]);
		return bee_fail(err, code, "cannot start a process to read files: %s; %s",
				strerror(code),
				code == EAFNOSUPPORT ?
					"the kernel needs CONFIG_UNIX" :
					"raise the limits on processes and open files");
	}
	proxy.control_fd = ends[0];
	proxy.has_died = false;
	bee_detached_pass_on(proxy.control_fd);
	return 0;
}

void bee_proxy_dismiss(void)
{
	if (proxy.child.pid)
		shutdown(proxy.control_fd, SHUT_WR);
}

void bee_proxy_stop(void)
{
	if (!proxy.child.pid)
		return;
	bee_proxy_disconnect();
	bee_proxy_dismiss();
	bee_detached_await(&proxy.child, proxy.control_fd);
	bee_detached_end(&proxy.child, SIGKILL);
	bee_detached_pass_on(-1);
	close(proxy.control_fd);
}

pid_t bee_proxy_pid(void)
{
	return __atomic_load_n(&proxy.has_died, __ATOMIC_RELAXED) ? 0 : proxy.child.pid;
}

void bee_proxy_set_patience(unsigned int patience_ms, int urgent_fd)
{
	__atomic_store_n(&proxy.patience_ms, patience_ms, __ATOMIC_RELAXED);
	__atomic_store_n(&proxy.urgent_fd, urgent_fd, __ATOMIC_RELAXED);
}

static bool is_connected(void)
{
	return connection.proxy_pid == proxy.child.pid && connection.owner == getpid();
}

void bee_proxy_disconnect(void)
{
	/* close() alone may not end the connection: a child may have inherited the socket. */
	if (is_connected()) {
		shutdown(connection.socket, SHUT_RDWR);
		close(connection.socket);
	}
	connection.owner = 0;
}

static bool is_readable(int fd)
{
	return poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, 0) > 0;
}

static bool await_answer(void)
{
	unsigned int patience_ms = __atomic_load_n(&proxy.patience_ms, __ATOMIC_RELAXED);
	struct bee_stall_timer timer = { .tid = connection.server_tid };

	while (!bee_stall_timer_poll(&timer, connection.socket))
		if (timer.blocked_ms >= patience_ms ||
		    timer.waited_ms >= MAX_PATIENCES * patience_ms ||
		    (timer.blocked_ms >= patience_ms / URGENT_SHARE_OF_PATIENCE &&
		     is_readable(__atomic_load_n(&proxy.urgent_fd, __ATOMIC_RELAXED))))
			return false;
	return true;
}

static int64_t take_answer(struct bee_buf *reply, int *fd)
{
	struct message message = { .result = -ETIMEDOUT };

	if (!await_answer()) {
		send(connection.socket, "", 1, MSG_NOSIGNAL | MSG_DONTWAIT);
		bee_proxy_disconnect();
	} else if (!receive_message(connection.socket, &message, reply, fd)) {
		message.result = -EPIPE;
		bee_proxy_disconnect();
	}
	if (message.result >= 0)
		return message.result;
	errno = (int)-message.result;
	nr_timeouts += errno == ETIMEDOUT;
	return -1;
}

static bool connect_to_proxy(void)
{
	struct bee_buf nothing = { 0 };
	int ends[2], no_fd;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return false;
	if (!send_message(proxy.control_fd, (struct message){ 0 }, NULL, ends[1]) &&
	    errno == EPIPE && !__atomic_exchange_n(&proxy.has_died, true, __ATOMIC_RELAXED))
		bee_warn(
			"the process that held the programs' files has been killed; their frames may lack names and callers");
	close(ends[1]);
	connection.owner = getpid();
	connection.server_tid = connection.proxy_pid = proxy.child.pid;
	connection.socket = ends[0];
	connection.server_tid = (pid_t)take_answer(&nothing, &no_fd);
	return is_connected();
}

static int64_t call(struct message message, const void *request, struct bee_buf *reply, int *fd)
{
	/* The first try may only reveal that the proxy has died, so there is a second. */
	for (int tries = 0; bee_proxy_pid() && tries < 2; tries++) {
		int64_t result = -1;

		if (is_connected() || connect_to_proxy()) {
			send_message(connection.socket, message, request, -1);
			result = take_answer(reply, fd);
		}
		if (result >= 0 || errno != EPIPE)
			return result;
	}
	if (bee_proxy_pid())
		return -1;

	int64_t result = message.function(request, reply);

	if (message.result && result >= 0)
		*fd = fcntl((int)result, F_DUPFD_CLOEXEC, 0);
	return result;
}

int64_t bee_proxy_call(bee_proxy_fn *function, const void *request, size_t size,
		       struct bee_buf *reply)
{
	struct bee_buf unwanted = { 0 };
	int no_fd;

	if (reply)
		reply->len = 0;

	int64_t result = call((struct message){ .function = function, .size = size }, request,
			      reply ?: &unwanted, &no_fd);

	free(unwanted.at);
	return result;
}

int bee_proxy_call_for_fd(bee_proxy_fn *function, const void *request, size_t size)
{
	struct bee_buf nothing = { 0 };
	int fd = -1;

	call((struct message){ .function = function, .result = true, .size = size }, request,
	     &nothing, &fd);
	return fd;
}

unsigned int bee_proxy_timeouts(void)
{
	return nr_timeouts;
}

static int64_t try_subject(const void *subject, struct bee_buf *reply)
{
	(void)reply;
	return bee_proxy_enter(*(const uint64_t *)subject);
}

bool bee_proxy_is_stuck_on(uint64_t subject)
{
	return bee_proxy_call(try_subject, &subject, sizeof(subject), NULL) < 0;
}
