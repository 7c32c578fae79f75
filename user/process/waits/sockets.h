/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds sockets' ends by their inodes, in the tables of a thread's network namespace. */
#ifndef BEE_PROCESS_WAITS_SOCKETS_H
#define BEE_PROCESS_WAITS_SOCKETS_H

#include "base/util.h"

struct bee_socket {
	uint64_t inode; /* given; zero the rest */
	uint64_t peer_inode; /* if the other end is in that namespace too */
	uint32_t flags; /* enum bee_wait_flags */
	char text
		[140]; /* such as "TCP 10.0.0.1:40112 to 10.0.0.2:5432"; empty if it is not found */
};

/* It may take a while, and adds the CPU time that it took. False if some table did not answer. */
bool bee_find_sockets(uint32_t tid, struct bee_socket *sockets, size_t count, uint64_t *cpu_ns);

/* The parts of that, which run in the proxy. Each fills in those that it finds. */
void bee_find_inet_sockets(int net_fd, const char *protocol, struct bee_socket *sockets,
			   size_t count);
void bee_find_unix_sockets(int net_fd, struct bee_socket *sockets, size_t count);

/* Hands over each row of a table in /proc/PID/net, up to a limit. */
void bee_read_socket_table(int net_fd, const char *name, void (*take)(void *context, char *row),
			   void *context);

#endif
