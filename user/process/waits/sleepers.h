/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds out from /proc what threads are blocked on at this moment. It may take a while. */
#ifndef BEE_PROCESS_WAITS_SLEEPERS_H
#define BEE_PROCESS_WAITS_SLEEPERS_H

#include <beeprof/abi.h>

#include "base/util.h"

/* Fills in @file for its tid and fd. False if that is not open. Any thread may call. */
struct bee_file_finder {
	bool (*find)(const void *context, struct bee_open_file *file);
	/* NULL without the module. */
	bool (*find_regs)(const void *context, uint32_t tid, struct bee_thread_regs *out);
	const void *context;
};

struct bee_sleeper_question {
	uint32_t pid, tid, serial;
	/* The answer holds if the thread has stayed blocked until @answered_ns. */
	uint64_t since_ns, answered_ns;
	struct bee_syscall call; /* it has no ABI if nothing was found */
	char *path; /* of its file, or NULL; to be freed */
	bool is_unconfirmed; /* that file may have replaced the one that it waits on */
	uint32_t holder_pid; /* of its file lock */
};

/* A finder with no module. It gives no device, and tells files apart by their paths. */
bool bee_proc_find_file(const void *unused, struct bee_open_file *file);

/* Gives the CPU time that it took, roughly. */
uint64_t bee_examine_sleeper(const struct bee_file_finder *finder,
			     struct bee_sleeper_question *question);

#endif
