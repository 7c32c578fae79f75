/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads one process's entries in /proc. It may end at any moment, which is no error. */
#ifndef BEE_RECORD_PROCFS_H
#define BEE_RECORD_PROCFS_H

#include "base/error.h"
#include "process/details.h"

struct bee_proc_stat {
	char name[16];
	char state;
	uint32_t parent_pid, nr_threads;
	int32_t priority; /* the kernel's */
	bool is_kernel;
	uint64_t start_boottime_ns;
};

struct bee_ids {
	uint32_t *at;
	size_t len, cap;
};

/* Fails unless /proc shows our own pid namespace. */
int bee_proc_check(struct bee_error *err);

/* A descriptor for /proc/@id/@name, or -1. */
int bee_proc_open(uint32_t id, const char *name, int flags);
/* Its content, up to a limit that no real file reaches. False if it is gone. */
bool bee_proc_read(uint32_t id, const char *name, struct bee_buf *out);
/* A number from a line of its status: of several, the last. 0 if there is none. */
uint64_t bee_proc_status_number(uint32_t id, const char *key);
bool bee_proc_stat(uint32_t tid, struct bee_proc_stat *out);
/* Through any of the process's threads that still runs. */
void bee_proc_details(uint32_t tid, struct bee_details *out);

/* The threads of @pid, or with 0, all processes. */
void bee_proc_list(uint32_t pid, struct bee_ids *out);
bool bee_proc_is_gone(uint32_t tid);

#endif
