/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds what lies behind sockets, pipes, shared futexes and faults. It may take a while. */
#ifndef BEE_PROCESS_WAITS_PEERS_H
#define BEE_PROCESS_WAITS_PEERS_H

#include "capture/wait.h"

struct bee_peer_question {
	uint64_t key; /* the asker's */
	uint32_t pid, tid; /* of a waiter */
	uint32_t network; /* its namespace, or 0 */
	enum bee_wait_kind kind;
	uint64_t number; /* a socket's inode, or a futex's or a fault's address */
	uint32_t former_pid; /* the peer that was found last time, or 0 */
	char *link; /* a pipe's, as in /proc/PID/fd; to be freed */

	bool is_settled; /* if not, time ran out, and it is worth asking again */
	char *name; /* NULL if nothing was found; to be freed */
	uint32_t flags; /* given, and added to */
	uint32_t peer_pid;
	uint64_t identity; /* of a place in memory, if that is mapped */
};

/* Reorders @questions. Gives the CPU time that it took. */
uint64_t bee_examine_peers(struct bee_peer_question *questions, size_t count);

#endif
