/* SPDX-License-Identifier: GPL-2.0-only */
/* Which processes are followed: one, and its descendants present and future. */
#ifndef BEE_FILTER_H
#define BEE_FILTER_H

#include "session.h"

/* These run in process context. Without a process to follow, they do nothing. */
int bee_filter_allocate(struct bee_session *session);
int bee_filter_start(struct bee_session *session);
void bee_filter_free(struct bee_session *session);

/* By its id in the session's namespace. Call it inside an RCU read section. */
struct task_struct *bee_filter_find_task(const struct bee_session *session, u32 tid);
/* Runs in process context. */
int bee_filter_inner_ids(const struct bee_session *session, struct bee_inner_ids *ids);

/* The rest runs in any context. This one is for a new task, before it first runs. */
void bee_filter_inherit(const struct bee_session *session, const struct task_struct *child);
bool bee_filter_descends(const struct bee_session *session, const struct task_struct *task);

static __always_inline bool bee_filter_follows(const struct bee_session *session,
					       const struct task_struct *task)
{
	if (!session->followed)
		return true;
	/* With no fork probe to mark new processes, their ancestry has to tell. */
	if (!IS_ENABLED(CONFIG_TRACEPOINTS))
		return bee_filter_descends(session, task);
	return test_bit(task->tgid, session->followed);
}

#endif
