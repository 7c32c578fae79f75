/* SPDX-License-Identifier: GPL-2.0-only */
/* The system call that a task blocks in, and the file or futex that the call is about. */
#ifndef BEE_SYSCALL_H
#define BEE_SYSCALL_H

#include "session.h"

/* For the current task, which runs a program, under the runqueue lock. */
void bee_syscall_describe(const struct bee_session *session, struct bee_syscall *call);
/* In process context. It asks nothing of the file system, and so cannot block. */
int bee_syscall_find_path(const struct bee_session *session, struct bee_open_file *out);

#endif
