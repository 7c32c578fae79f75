/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds the process that has a descriptor for a pipe's end, a socket or a lock. */
#ifndef BEE_PROCESS_WAITS_DESCRIPTORS_H
#define BEE_PROCESS_WAITS_DESCRIPTORS_H

#include "base/util.h"

struct bee_found_process {
	uint32_t pid; /* 0 if there is none */
	char name[16];
};

struct bee_sought_descriptor {
	uint64_t key; /* from below */
	uint32_t waiter_pid; /* counts only if no process near it has such a descriptor too */
	uint32_t former_pid; /* is looked at first; or 0 */
	struct bee_found_process found;
};

/* For the text of a link in /proc/PID/fd, which is open for writing or else for reading. */
uint64_t bee_key_of_link(const char *link, bool is_for_writing);
/* For a line of /proc/locks, from its type up to its end. */
uint64_t bee_key_of_lock(const char *line);

/*
 * Looks for locks, or else for links, in the processes nearest to @first_pid first. It may take
 * a while. Gives the CPU time that it took.
 */
uint64_t bee_seek_descriptors(struct bee_sought_descriptor *sought, size_t count, bool are_locks,
			      uint32_t first_pid);

#endif
