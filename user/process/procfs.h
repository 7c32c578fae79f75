/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads one process's entries in /proc. It may end at any moment, which is no error. */
#ifndef BEE_PROCESS_PROCFS_H
#define BEE_PROCESS_PROCFS_H

#include <beeprof/abi.h>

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

/*
 * The content of /proc/@id/@name, up to a limit that no real file reaches. False if it is gone, or
 * with ETIMEDOUT if the process holds a lock that the reading needs, as it may for good.
 */
bool bee_proc_read(uint32_t id, const char *name, struct bee_buf *out);
/* The same for its memory. */
bool bee_proc_read_memory(uint32_t pid, uint32_t tid, uint64_t address, void *bytes, size_t size);
/* The same, but quicker, and never from a device: for an address that the process has supplied. */
bool bee_proc_read_ram(uint32_t pid, uint32_t tid, uint64_t address, void *bytes, size_t size);
/*
 * Replaces each address with the 64-bit word there, or with 0. Fails with ENOSYS where only the
 * calls above can read them.
 */
bool bee_proc_read_words(uint32_t pid, uint32_t tid, uint64_t *words, size_t count);
/* A number from a line of its status: of several, the last. 0 if there is none. */
uint64_t bee_proc_status_number(uint32_t id, const char *key);

/* Stands in for NSpid and NStgid, which came with Linux 4.1. Any thread may call it. */
struct bee_id_finder {
	bool (*find)(const void *context, struct bee_inner_ids *ids);
	const void *context;
};

#define BEE_UNKNOWN_ID UINT32_MAX

/* Call it while no other thread runs. */
void bee_proc_set_id_finder(struct bee_id_finder finder);
/* A thread's ids in its own pid namespace: 0 if it has gone, or BEE_UNKNOWN_ID. */
struct bee_inner_ids bee_proc_inner_ids(uint32_t tid);

/* Of a process that is stuck in an exec, the priority and the start are not known. */
bool bee_proc_stat(uint32_t tid, struct bee_proc_stat *out);
/* Through any of the process's threads that still runs. */
void bee_proc_details(uint32_t tid, bool with_arguments, struct bee_details *out);
/* The path that bee_cgroup_choose() picks, or NULL. The caller frees it. */
char *bee_proc_cgroup(uint32_t pid);

/* Whether the process has a descriptor for a file at a path that ends in @suffix. */
bool bee_proc_has_open(uint32_t pid, const char *suffix);

/* The threads of @pid, or with 0, all processes. */
void bee_proc_list(uint32_t pid, struct bee_ids *out);
/* True of @ancestor itself too. */
bool bee_proc_descends(uint32_t pid, uint32_t ancestor);
/* The threads of @ancestor and of its descendants. */
void bee_proc_list_family(uint32_t ancestor, struct bee_ids *out);
bool bee_proc_is_gone(uint32_t tid);
/* Gone, or a zombie with no thread left. */
bool bee_proc_has_ended(uint32_t pid);

#endif
