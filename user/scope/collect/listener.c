// SPDX-License-Identifier: MIT
/* Accepts programs' connections, and receives their messages and shared memory. */
#include "scope/collect/listener.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "scope/collect/shared.h"

/* A program connects before it forks, and its child speaks afterwards. */
#define PATIENCE_NS (5 * BEE_NS_PER_S)

int bee_listen(const char *name)
{
	struct bee_address address = bee_address(name);
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), code;

	if (fd < 0)
		return -1;
	if (bind(fd, (struct sockaddr *)&address.name, address.size) == 0 &&
	    setsockopt(fd, SOL_SOCKET, SO_PASSCRED, &(int){ 1 }, sizeof(int)) == 0 &&
	    listen(fd, SOMAXCONN) == 0)
		return fd;
	code = errno;
	close(fd);
	errno = code;
	return -1;
}

static void take_attachment(const struct cmsghdr *header, struct bee_connection *connection)
{
	if (header->cmsg_type == SCM_CREDENTIALS) {
		struct ucred sender;

		memcpy(&sender, CMSG_DATA(header), sizeof(sender));
		connection->pid = (uint32_t)sender.pid;
		connection->uid = sender.uid;
	} else if (header->cmsg_type == SCM_RIGHTS) {
		for (size_t at = 0; CMSG_LEN(at + sizeof(int)) <= header->cmsg_len;
		     at += sizeof(int)) {
			if (connection->fd >= 0)
				close(connection->fd);
			memcpy(&connection->fd, CMSG_DATA(header) + at, sizeof(int));
		}
	}
}

/* False if the caller has neither spoken nor left. One that has left gives a message of 0. */
static bool hear(int socket, struct bee_connection *connection)
{
	union {
		struct cmsghdr aligned;
		char bytes[CMSG_SPACE(sizeof(struct ucred)) + CMSG_SPACE(sizeof(int))];
	} control;
	struct msghdr message = { .msg_iov = &(struct iovec){ &connection->message, 1 },
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = sizeof(control) };

	*connection = (struct bee_connection){ socket, -1, .uid = UINT32_MAX };
	if (recvmsg(socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) < 0)
		return errno != EAGAIN;
	for (struct cmsghdr *header = CMSG_FIRSTHDR(&message); header;
	     header = CMSG_NXTHDR(&message, header))
		take_attachment(header, connection);
	return true;
}

bool bee_listener_next(struct bee_listener *listener, struct bee_connection *out)
{
	uint64_t now_ns = bee_clock_ns(CLOCK_MONOTONIC);

	for (size_t i = 0; i < listener->nr_clients; i++) {
		if (hear(listener->clients[i].socket, out) ||
		    now_ns - listener->clients[i].since_ns > PATIENCE_NS) {
			listener->clients[i] = listener->clients[--listener->nr_clients];
			return true;
		}
	}
	/* Even an accept that fails makes and frees a file, which wakes the kernel's RCU thread. */
	while (listener->fd >= 0 && listener->nr_clients < BEE_MAX_SILENT_CLIENTS &&
	       poll(&(struct pollfd){ listener->fd, POLLIN }, 1, 0) > 0) {
		int socket = accept4(listener->fd, NULL, NULL, SOCK_CLOEXEC);

		if (socket < 0)
			break;
		if (hear(socket, out))
			return true;
		listener->clients[listener->nr_clients].socket = socket;
		listener->clients[listener->nr_clients++].since_ns = now_ns;
	}
	return false;
}

void bee_listener_close(struct bee_listener *listener)
{
	while (listener->nr_clients)
		close(listener->clients[--listener->nr_clients].socket);
	if (listener->fd >= 0)
		close(listener->fd);
	listener->fd = -1;
}
