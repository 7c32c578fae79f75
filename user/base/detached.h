/* SPDX-License-Identifier: MIT */
/*
 * A child process for work that may block for good. Even SIGKILL cannot end a task that waits for
 * some file systems, so the child holds nothing that others wait for, and can be left behind.
 */
#ifndef BEE_BASE_DETACHED_H
#define BEE_BASE_DETACHED_H

#include <sys/types.h>

#include "base/util.h"

/* How long a task may stay blocked before it is given up, when no recording waits for it. */
#define BEE_PATIENCE_MS 3000

struct bee_detached {
	pid_t pid; /* 0 if there is none */
	int stderr_fd; /* a pipe that holds its warnings */
};

/* As fork(), but the child has no standard stream of ours, and no descriptor beyond @kept_fds. */
pid_t bee_detached_fork(const int *kept_fds, size_t nr_kept, struct bee_detached *out);
/* Every later child keeps @fd too. -1 takes that back. */
void bee_detached_pass_on(int fd);
/* Waits until @fd can be read. False if the child has been blocked for BEE_PATIENCE_MS. */
bool bee_detached_await(const struct bee_detached *child, int fd);
/* Sends it a fatal signal, and prints its warnings. Gives its status: 0 if it is stuck or none. */
int bee_detached_end(struct bee_detached *child, int signal_number);

/* Tells a task that is blocked from one that is only slow, or short of a CPU. Set @tid alone. */
struct bee_stall_timer {
	pid_t tid;
	uint64_t switches;
	unsigned int waited_ms, blocked_ms; /* the second since it last ran */
};

/* Waits a moment for @fd to become readable, and says whether it has. If not, counts the time. */
bool bee_stall_timer_poll(struct bee_stall_timer *timer, int fd);

#endif
