// SPDX-License-Identifier: MIT
#include "scope/collect/listener.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "scope/collect/shared.h"

/* A program connects before it forks, and its child speaks afterwards. */
#define PATIENCE_NS (5 * BEE_NS_PER_S)

int bee_door_listen(const char *name)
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

static void take_attachment(const struct cmsghdr *header, struct bee_visit *visit)
{
	if (header->cmsg_type == SCM_CREDENTIALS) {
		struct ucred sender;

		memcpy(&sender, CMSG_DATA(header), sizeof(sender));
		visit->pid = (uint32_t)sender.pid;
		visit->uid = sender.uid;
	} else if (header->cmsg_type == SCM_RIGHTS) {
		for (size_t at = 0; CMSG_LEN(at + sizeof(int)) <= header->cmsg_len;
		     at += sizeof(int)) {
			if (visit->fd >= 0)
				close(visit->fd);
			memcpy(&visit->fd, CMSG_DATA(header) + at, sizeof(int));
		}
	}
}

/* False if the caller has neither spoken nor left. One that has left gives a knock of 0. */
static bool hear(int socket, struct bee_visit *visit)
{
	union {
		struct cmsghdr aligned;
		char bytes[CMSG_SPACE(sizeof(struct ucred)) + CMSG_SPACE(sizeof(int))];
	} control;
	struct msghdr message = { .msg_iov = &(struct iovec){ &visit->knock, 1 },
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = sizeof(control) };

	*visit = (struct bee_visit){ socket, -1, .uid = UINT32_MAX };
	if (recvmsg(socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) < 0)
		return errno != EAGAIN;
	for (struct cmsghdr *header = CMSG_FIRSTHDR(&message); header;
	     header = CMSG_NXTHDR(&message, header))
		take_attachment(header, visit);
	return true;
}

bool bee_door_next(struct bee_door *door, struct bee_visit *out)
{
	uint64_t now_ns = bee_clock_ns(CLOCK_MONOTONIC);

	for (size_t i = 0; i < door->nr_callers; i++) {
		if (hear(door->callers[i].socket, out) ||
		    now_ns - door->callers[i].since_ns > PATIENCE_NS) {
			door->callers[i] = door->callers[--door->nr_callers];
			return true;
		}
	}
	/* Even an accept that fails makes and frees a file, which wakes the kernel's RCU thread. */
	while (door->listener >= 0 && door->nr_callers < BEE_DOOR_MAX_CALLERS &&
	       poll(&(struct pollfd){ door->listener, POLLIN }, 1, 0) > 0) {
		int socket = accept4(door->listener, NULL, NULL, SOCK_CLOEXEC);

		if (socket < 0)
			break;
		if (hear(socket, out))
			return true;
		door->callers[door->nr_callers].socket = socket;
		door->callers[door->nr_callers++].since_ns = now_ns;
	}
	return false;
}

void bee_door_close(struct bee_door *door)
{
	while (door->nr_callers)
		close(door->callers[--door->nr_callers].socket);
	if (door->listener >= 0)
		close(door->listener);
	door->listener = -1;
}
