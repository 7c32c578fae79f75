/* SPDX-License-Identifier: MIT */
/* Starts beeread's own child processes, and counts what it and they cost. COMMAND is not one. */
#ifndef BEE_BASE_CHILDREN_H
#define BEE_BASE_CHILDREN_H

#include <sys/types.h>

#include "base/util.h"

/* Begins the counting. Without it, the rest of this file only forks and waits. */
void bee_children_start(void);

/* Makes this process the kernel's first victim when memory runs out. Fork COMMAND before this. */
void bee_offer_to_oom_killer(void);

/* As fork() and waitpid(). The kernel would kill the child before its parent. */
pid_t bee_child_fork(void);
pid_t bee_child_wait(pid_t pid, int *status, int options);
/* The same, but the child is no likelier to be killed, so it may fork COMMAND. */
pid_t bee_peer_fork(void);
/* For a child: raises its niceness to @niceness, but never lowers what the user chose. */
void bee_child_be_nice(int niceness);
/* Whether @pid is beeread, or one of the children that are counted. */
bool bee_is_ours(pid_t pid);
/* Stops counting a child that will not be waited for. */
void bee_child_forget(pid_t pid);

/* For a child: has the kernel refuse it more than @bytes, which count as taken from now on. */
void bee_child_limit(uint64_t bytes);
/* Maps a file to read, or gives NULL. Its pages are the kernel's cache, and outside that limit. */
void *bee_child_map_file(int fd, size_t bytes);
/* How much of all mapped files is resident in this process. */
uint64_t bee_resident_file_bytes(void);

/*
 * Lets one process at a time do work that takes much memory. Calls nest, and a process that
 * ends gives up its turn.
 */
void bee_turn_take(void);
void bee_turn_end(void);

struct bee_held_memory {
	uint64_t resident_bytes; /* other than the pages of files */
	uint64_t claimed_bytes; /* also what is allocated or promised, and not yet touched */
};

struct bee_held_memory bee_held_by_self(void);
/* Hands freed memory back to the kernel. glibc does so by itself only at the top of its heap. */
void bee_trim_heap(void);
/* By beeread and all of its children. Any of them may ask. Allocates nothing. */
struct bee_held_memory bee_held_by_all(void);

struct bee_cost {
	uint64_t cpu_ns, peak_bytes;
};

/* Of this process, and of the children that it has waited for. */
struct bee_cost bee_cost_so_far(void);

#endif
