/* SPDX-License-Identifier: GPL-2.0-only */
/* The reader's memos of user stacks, which spare a copy where a thread has been before. */
#ifndef BEE_USER_MEMO_H
#define BEE_USER_MEMO_H

#include "arch/arch.h"
#include "session.h"

/* These run in process context, under the session's lock. */
int bee_user_memos_allocate(struct bee_session *session);
void bee_user_memos_free(struct bee_session *session);
int bee_user_memo_add(struct bee_session *session, const struct bee_memo *memo);

/* The id of one that the current task matches, or 0. Not for NMI, nor for any other interrupt. */
u32 bee_user_memo_find(const struct bee_session *session, const struct bee_user_regs *user);

#endif
