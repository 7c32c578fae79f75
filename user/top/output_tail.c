// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads a pipe into a ring in shared memory. */
#include "top/output_tail.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/children.h"
#include "base/text.h"

#define RING_BYTES (16 * 1024)

/* Bytes that change while they are copied can only garble the oldest lines, until the next copy. */
struct bee_output_ring {
	uint32_t end; /* where the next byte goes */
	uint32_t has_wrapped;
	char bytes[RING_BYTES];
};

static ssize_t fill(struct bee_output_ring *ring, int fd)
{
	ssize_t size = read(fd, ring->bytes + ring->end, RING_BYTES - ring->end);

	if (size <= 0)
		return size;
	ring->has_wrapped |= ring->end + (size_t)size == RING_BYTES;
	/* Publishes the bytes. Pairs with the acquire in bee_output_tail_read(). */
	__atomic_store_n(&ring->end, (ring->end + (uint32_t)size) % RING_BYTES, __ATOMIC_RELEASE);
	return size;
}

static void catch_up(struct bee_output_ring *ring, int fd)
{
	int left = 0;

	ioctl(fd, FIONREAD, &left);
	for (ssize_t size; left > 0 && (size = fill(ring, fd)) > 0;)
		left -= (int)size;
}

/* It stays for as long as anything can write, or a process that outlives the command would get SIGPIPE. */
static void __attribute__((noreturn)) keep(struct bee_output_ring *ring, int fd, int control_fd)
{
	struct pollfd fds[] = { { .fd = fd, .events = POLLIN },
				{ .fd = control_fd, .events = POLLIN } };

	prctl(PR_SET_NAME, "beeread-output");
	setsid();
	for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
		close(stream);
	while (poll(fds, BEE_ARRAY_LEN(fds), -1) > 0 || errno == EINTR) {
		if (fds[1].revents) {
			catch_up(ring, fd);
			close(control_fd);
			fds[1].fd = -1;
		} else if (fds[0].revents && fill(ring, fd) <= 0) {
			break;
		}
	}
	_exit(EXIT_SUCCESS);
}

int bee_output_tail_start(struct bee_output_tail *out)
{
	struct bee_output_ring *ring = mmap(NULL, sizeof(*ring), PROT_READ | PROT_WRITE,
					    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	int data[2], control[2];
	pid_t pid;

	if (ring == MAP_FAILED || pipe2(data, O_CLOEXEC) < 0 ||
	    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, control) < 0 ||
	    (pid = bee_peer_fork()) < 0)
		return -1;
	close(data[!pid]);
	close(control[!pid]);
	if (!pid)
		keep(ring, data[0], control[0]);
	*out = (struct bee_output_tail){ .ring = ring,
					 .pipe_fd = data[1],
					 .control_fd = control[1] };
	return 0;
}

void bee_output_tail_divert(const struct bee_output_tail *tail)
{
	int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);

	for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
		if (isatty(stream))
			dup2(stream == STDIN_FILENO ? nothing : tail->pipe_fd, stream);
	close(nothing);
	close(tail->pipe_fd);
	close(tail->control_fd);
}

void bee_output_tail_read(const struct bee_output_tail *tail, struct bee_buf *text)
{
	const struct bee_output_ring *ring = tail->ring;
	uint32_t end = __atomic_load_n(&ring->end, __ATOMIC_ACQUIRE);

	text->len = 0;
	if (ring->has_wrapped) {
		bee_buf_add_text(text,
				 "[earlier output was dropped; redirect it to keep it all]\n");
		bee_buf_add(text, ring->bytes + end, RING_BYTES - end);
	}
	bee_buf_add(text, ring->bytes, end);
	bee_vec_for_each(byte, text)
		if (!*byte || *byte == '\t')
			*byte = ' ';
}

void bee_output_tail_finish(struct bee_output_tail *tail)
{
	FILE *terminal = isatty(STDERR_FILENO) ? stderr : stdout;
	struct bee_buf text = { 0 };
	char answer;

	close(tail->pipe_fd);
	shutdown(tail->control_fd, SHUT_WR);
	while (read(tail->control_fd, &answer, 1) < 0 && errno == EINTR)
		;
	close(tail->control_fd);
	bee_output_tail_read(tail, &text);
	for (char *rest = bee_buf_text(&text); rest && *rest;) {
		bee_text_print(terminal, strsep(&rest, "\n"));
		fputc('\n', terminal);
	}
	bee_vec_free(&text);
	munmap(tail->ring, sizeof(*tail->ring));
}
