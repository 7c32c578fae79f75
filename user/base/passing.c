// SPDX-License-Identifier: MIT
/* Builds and reads the control message that carries a descriptor. */
#include "base/passing.h"

#include <string.h>
#include <sys/socket.h>

union passed_fd {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(sizeof(int))];
};

ssize_t bee_send_with_fd(int socket, struct iovec *parts, size_t nr_parts, int fd, int flags)
{
	struct msghdr header = { .msg_iov = parts, .msg_iovlen = nr_parts };
	union passed_fd control = { .header = { .cmsg_len = CMSG_LEN(sizeof(fd)),
						.cmsg_level = SOL_SOCKET,
						.cmsg_type = SCM_RIGHTS } };

	if (fd >= 0) {
		memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
		header.msg_control = &control;
		header.msg_controllen = sizeof(control);
	}
	return sendmsg(socket, &header, flags | MSG_NOSIGNAL);
}

ssize_t bee_receive_with_fd(int socket, struct iovec *parts, size_t nr_parts, int *fd)
{
	union passed_fd control;
	struct msghdr header = { .msg_iov = parts,
				 .msg_iovlen = nr_parts,
				 .msg_control = &control,
				 .msg_controllen = sizeof(control) };
	ssize_t got = recvmsg(socket, &header, MSG_CMSG_CLOEXEC);

	*fd = -1;
	if (got >= 0 && header.msg_controllen >= CMSG_LEN(sizeof(*fd)))
		memcpy(fd, CMSG_DATA(&control.header), sizeof(*fd));
	return got;
}
