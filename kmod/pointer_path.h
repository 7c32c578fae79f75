/* SPDX-License-Identifier: GPL-2.0-only */
/* Follows the pointers that the reader has named, to a stack that a thread has switched away from. */
#ifndef BEE_POINTER_PATH_H
#define BEE_POINTER_PATH_H

#include "arch/arch.h"

struct bee_session;

/* Runs in process context. */
int bee_pointer_path_set(struct bee_session *session, const struct bee_pointer_path *path);
/* Where the current process's path of this number ends, or 0. Runs in any context. */
unsigned long bee_pointer_path_follow(const struct bee_session *session, unsigned int number,
				      const struct bee_user_regs *user);

#endif
