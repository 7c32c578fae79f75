/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds who holds the file lock that a process waits for. */
#ifndef BEE_PROCESS_WAITS_FILE_LOCKS_H
#define BEE_PROCESS_WAITS_FILE_LOCKS_H

#include <beeprof/abi.h>

#include "base/util.h"

/*
 * In the text of /proc/locks, the lock that keeps @pid waiting on @file, from its type on. NULL if
 * there is none, or there may be several. Of @file, what is 0 is not known.
 */
const char *bee_find_blocking_lock(const char *locks, uint32_t pid, const struct bee_file_id *file);

/* The process that has a descriptor for that lock, or 0. Adds the CPU time that it took. */
uint32_t bee_file_lock_holder(const char *locks, uint32_t pid, const struct bee_file_id *file,
			      uint64_t *cpu_ns);

#endif
