/* SPDX-License-Identifier: GPL-2.0-only */
/* Which thread has which set of the reader's walks, and running them. */
#ifndef BEE_WALKS_H
#define BEE_WALKS_H

#include "session.h"
#include "user_copy.h"

#define BEE_WALK_HEADERS_BYTES (BEE_MAX_WALKS * sizeof(struct bee_walk_result))

/* These run in process context. The first needs the session's lock. */
int bee_walks_set(struct bee_session *session, const struct bee_walk_set *set);
void bee_walks_free(struct bee_session *session);

/* The rest runs in any context. This one is for a new task, before it first runs. */
void bee_walks_inherit(const struct bee_session *session, const struct task_struct *child);
void bee_walks_forget(const struct bee_session *session, pid_t tid, bool with_process);
/* The current thread's, or NULL. */
const struct bee_walk_set *bee_walks_find(const struct bee_session *session);
/* Inside a ring. Adds the stacks that the set's pointer paths lead to. */
void bee_walks_plan_others(struct bee_ring *ring, const struct bee_walk_set *set,
			   const struct bee_user_regs *user, struct bee_copy_plan *plan);
/* Inside a ring. Writes headers and up to @room_bytes of words to @out, and gives their end. */
void *bee_walks_run(struct bee_ring *ring, const struct bee_walk_set *set,
		    const struct bee_user_regs *user, u32 room_bytes, void *out);

#endif
