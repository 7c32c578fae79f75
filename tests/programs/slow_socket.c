// SPDX-License-Identifier: GPL-2.0-or-later
/* A library to preload. It holds a program up before each new socket, as a busy machine might. */
#include <sys/syscall.h>
#include <unistd.h>

int socket(int domain, int type, int protocol)
{
	usleep(300000);
	return (int)syscall(SYS_socket, domain, type, protocol);
}
