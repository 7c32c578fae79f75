// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * /proc/locks lists each lock, and under it those that wait for it:
 *
 *	1: FLOCK  ADVISORY  WRITE 812 08:01:4711 0 EOF
 *	1: -> FLOCK  ADVISORY  WRITE 820 08:01:4711 0 EOF
 */
#include "process/waits/file_locks.h"

#include <string.h>
#include <stdlib.h>

#include "process/waits/descriptors.h"

#define MINOR_BITS 20
#define WORDS_BEFORE_PID 3
#define NO_PID (-1) /* a lock of an open file description has none */

struct lock {
	long pid;
	uint32_t device;
	uint64_t inode;
};

static struct lock parse_lock(const char *at)
{
	struct lock lock = { 0 };
	char *end;

	for (int i = 0; i < WORDS_BEFORE_PID; i++) {
		at += strcspn(at, " \n");
		at += strspn(at, " ");
	}
	lock.pid = strtol(at, &end, 10);
	lock.device = (uint32_t)strtoul(end, &end, 16) << MINOR_BITS;
	if (*end == ':')
		lock.device |= (uint32_t)strtoul(end + 1, &end, 16);
	if (*end == ':')
		lock.inode = strtoull(end + 1, NULL, 10);
	return lock;
}

static bool may_be(struct lock waiter, uint32_t pid, const struct bee_file_id *file)
{
	if (file->inode &&
	    (waiter.inode != file->inode || (file->device && waiter.device != file->device)))
		return false;
	return waiter.pid == (long)pid || waiter.pid == NO_PID;
}

const char *bee_find_blocking_lock(const char *locks, uint32_t pid, const struct bee_file_id *file)
{
	const char *held = NULL, *found = NULL;

	for (const char *at = locks; (at = strchr(at, ' ')); at += strcspn(at, "\n")) {
		at += strspn(at, " ");
		if (strncmp(at, "-> ", 3) != 0) {
			held = at;
		} else if (may_be(parse_lock(at + 3), pid, file)) {
			if (found && found != held)
				return NULL;
			found = held;
		}
	}
	return found;
}

/* The pid in the list is only who took the lock. That process may have passed it on, and ended. */
uint32_t bee_file_lock_holder(const char *locks, uint32_t pid, const struct bee_file_id *file,
			      uint64_t *cpu_ns)
{
	const char *line = bee_find_blocking_lock(locks, pid, file);

	if (!line)
		return 0;

	long taker = parse_lock(line).pid;
	struct bee_sought_descriptor sought = { .key = bee_key_of_lock(line),
						.waiter_pid = taker == (long)pid ? 0 : pid };

	*cpu_ns += bee_seek_descriptors(&sought, 1, true, taker > 0 ? (uint32_t)taker : pid);
	return sought.found.pid;
}
