// SPDX-License-Identifier: GPL-2.0-or-later
/* Listens for the kernel's reports of unloaded modules. */
#include "symbols/unloads.h"

#include <errno.h>
#include <linux/netlink.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define FROM_KERNEL 1
#define UNLOAD "remove@/module/"

int bee_unloads_open(void)
{
	const struct sockaddr_nl address = { AF_NETLINK, .nl_groups = FROM_KERNEL };
	int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC,
			NETLINK_KOBJECT_UEVENT);

	if (fd < 0 || bind(fd, (const struct sockaddr *)&address, sizeof(address)) == 0)
		return fd;
	close(fd);
	return -1;
}

size_t bee_unloads_take(int fd)
{
	char start[sizeof(UNLOAD) - 1];
	bool has_lost = false;
	size_t count = 0;

	for (ssize_t got; (got = recv(fd, start, sizeof(start), 0)) >= 0 || errno == ENOBUFS;) {
		has_lost |= got < 0;
		count += got == sizeof(start) && memcmp(start, UNLOAD, sizeof(start)) == 0;
	}
	return has_lost ? SIZE_MAX : count;
}
