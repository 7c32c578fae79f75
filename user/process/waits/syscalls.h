/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a system call is named, and what its arguments say about a wait in it. */
#ifndef BEE_PROCESS_WAITS_SYSCALLS_H
#define BEE_PROCESS_WAITS_SYSCALLS_H

#include <beeprof/abi.h>

#include "capture/wait.h"

#define BEE_NR_CALL_ABIS 5

enum bee_syscall_use {
	BEE_USE_NONE,
	BEE_USE_ID, /* the first argument is a process's or a semaphore set's */
	BEE_USE_WAITID,
	BEE_USE_FUTEX,
	BEE_USE_SOCKETCALL, /* on i386 and MIPS, these two stand for other calls */
	BEE_USE_IPC,
	/* With the rest, the first argument leads to a descriptor. */
	BEE_USE_DESCRIPTOR,
	BEE_USE_WRITE,
	BEE_USE_ACCEPT,
	BEE_USE_CONNECT,
	BEE_USE_FCNTL,
	BEE_USE_POLL,
};

struct bee_syscall_type {
	const char *name; /* NULL for a call that is not listed, and outside any */
	uint8_t kind; /* enum bee_wait_kind, unless its arguments tell better */
	uint8_t use; /* enum bee_syscall_use */
	int16_t numbers[BEE_NR_CALL_ABIS]; /* by ABI; -1 for none */
};

/* Never NULL. It searches, so remember what it gives. */
const struct bee_syscall_type *bee_syscall_type(const struct bee_syscall *call);
bool bee_syscall_locks_file(const struct bee_syscall_type *type, const struct bee_syscall *call);

#endif
