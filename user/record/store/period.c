// SPDX-License-Identifier: GPL-2.0-or-later
/* Starts the subscribers, and passes them periods over a socket. */
#include "record/store/period.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/children.h"
#include "base/io.h"
#include "base/passing.h"

/* A subscriber answers each period with one byte, and sends its error last if it fails. */
#define RECEIPT_BYTES 1
#define COPY_BYTES (64 * BEE_KIB)

static void __attribute__((noreturn))
subscribe(const char *name, bee_subscriber_fn *run, void *context, int socket)
{
	struct bee_error err = { 0 };

	/* These often go to the whole group, and the last period is still to come then. */
	signal(SIGINT, SIG_IGN);
	signal(SIGTERM, SIG_IGN);
	signal(SIGHUP, SIG_IGN);
	signal(SIGUSR1, SIG_IGN);
	prctl(PR_SET_NAME, name);

	int result = run(context, socket, &err);

	/* Closing a socket with periods unread would reset it, and the error would be lost. */
	shutdown(socket, SHUT_RD);
	for (struct bee_period unread; bee_period_receive(socket, &unread);)
		close(unread.fd);
	if (result < 0)
		send(socket, &err, sizeof(err), MSG_NOSIGNAL);
	_exit(result < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
}

int bee_subscriber_start(const char *name, bee_subscriber_fn *run, void *context,
			 struct bee_error *err, struct bee_subscriber *out)
{
	int ends[2] = { -1, -1 };
	pid_t pid = -1;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0)
		pid = bee_child_fork();
	if (pid == 0) {
		close(ends[0]);
		subscribe(name, run, context, ends[1]);
	}

	int code = errno;

	close(ends[1]);
	if (pid < 0) {
		close(ends[0]);
		return bee_fail(err, code,
				"cannot start %s: %s; raise the limits on processes and open files",
				name, strerror(code));
	}
	*out = (struct bee_subscriber){ .pid = pid, .socket = ends[0] };
	return 0;
}

/* Takes the receipts. Gives the size of what follows them: 0 at the end, or -1 if nothing does yet. */
static ssize_t take_receipts(struct bee_subscriber *subscriber, int flags, struct bee_error *next)
{
	for (;;) {
		ssize_t size = recv(subscriber->socket, next, sizeof(*next), flags | MSG_PEEK);

		if (size < 0 && errno == EINTR)
			continue;
		if (size != RECEIPT_BYTES)
			return size < 0 && errno != EAGAIN ? 0 : size;
		recv(subscriber->socket, next, RECEIPT_BYTES, flags);
		subscriber->nr_unread--;
	}
}

bool bee_subscriber_has_ended(struct bee_subscriber *subscriber)
{
	struct bee_error next;

	return take_receipts(subscriber, MSG_DONTWAIT, &next) >= 0;
}

void bee_subscriber_send(struct bee_subscriber *subscriber, const struct bee_period *period)
{
	struct bee_period sent = { .edition = period->edition,
				   .nr_dropped = subscriber->nr_dropped,
				   .body_bytes = period->body_bytes };
	struct iovec part = { .iov_base = &sent, .iov_len = sizeof(sent) };

	if (bee_subscriber_has_ended(subscriber) ||
	    subscriber->nr_unread >= BEE_MAX_UNREAD_PERIODS ||
	    bee_send_with_fd(subscriber->socket, &part, 1, period->fd, MSG_DONTWAIT) < 0) {
		subscriber->nr_dropped += period->edition != BEE_REPEAT;
		return;
	}
	subscriber->nr_unread++;
	if (period->edition != BEE_REPEAT)
		subscriber->nr_dropped = 0;
}

int bee_subscriber_finish(struct bee_subscriber *subscriber, struct bee_error *err)
{
	struct bee_error own;
	int status = 0;

	if (!subscriber->pid)
		return 0;
	shutdown(subscriber->socket, SHUT_WR);
	bee_child_wait(subscriber->pid, &status, 0);

	bool has_error = take_receipts(subscriber, MSG_DONTWAIT, &own) == sizeof(own);

	close(subscriber->socket);
	subscriber->pid = 0;
	if (has_error)
		*err = own;
	else if (WIFSIGNALED(status))
		bee_error_set(err, EIO, false,
			      "the process that followed the recording was ended by a signal: %s",
			      strsignal(WTERMSIG(status)));
	else if (status)
		bee_error_set(err, EIO, false,
			      "the process that followed the recording has failed");
	return status ? -1 : 0;
}

bool bee_period_receive(int socket, struct bee_period *out)
{
	struct iovec part = { .iov_base = out, .iov_len = sizeof(*out) };
	ssize_t size;
	int fd;

	while ((size = bee_receive_with_fd(socket, &part, 1, &fd)) < 0 && errno == EINTR)
		continue;
	if (size != sizeof(*out))
		return false;
	out->fd = fd;
	send(socket, "", RECEIPT_BYTES, MSG_NOSIGNAL | MSG_DONTWAIT);
	return true;
}

int bee_period_copy(const struct bee_period *period, bool has_ending, int fd)
{
	struct stat st = { .st_size = (off_t)period->body_bytes };
	int result = has_ending ? fstat(period->fd, &st) : 0;
	void *block = bee_alloc(COPY_BYTES, 1);

	for (uint64_t done = 0; done < (uint64_t)st.st_size && result == 0; done += COPY_BYTES) {
		size_t part = (size_t)BEE_MIN(COPY_BYTES, (uint64_t)st.st_size - done);

		result = bee_read_at(period->fd, block, part, done) ?:
								      bee_write_all(fd, block, part);
	}
	free(block);
	return result;
}

struct bee_timeline_filter bee_period_filter(const struct bee_timeline_filter *users)
{
	struct bee_timeline_filter filter = { .skip_idle = true, .weighs_bare_waits = true };

	if (users)
		filter.rules = users->rules;
	return filter;
}

struct bee_timeline *bee_period_open(const struct bee_period *period,
				     const struct bee_timeline_filter *filter,
				     struct bee_error *err)
{
	static const struct bee_naming_options naming = { .opens_no_files = true };
	struct bee_capture *capture;

	if (bee_capture_open(period->fd, "the recording", err, &capture) < 0)
		return NULL;
	return bee_timeline_create(capture, filter, &naming);
}

void bee_period_close(struct bee_timeline *timeline)
{
	struct bee_capture *capture = timeline ? timeline->capture : NULL;

	bee_timeline_destroy(timeline);
	bee_capture_close(capture);
}
