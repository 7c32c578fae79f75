/* SPDX-License-Identifier: GPL-2.0-only */
/* Tasks as the session's reader knows them. Runs in any context. */
#ifndef BEE_TASK_H
#define BEE_TASK_H

#include "filter.h"

static __always_inline u32 bee_task_tid(const struct bee_session *session, struct task_struct *task)
{
	if (likely(!session->pid_ns) || !task->pid)
		return task->pid;
	return task_pid_nr_ns(task, session->pid_ns) ?: task->pid | BEE_OUTSIDER_ID;
}

static __always_inline void bee_task_describe(const struct bee_session *session,
					      struct task_struct *task, struct bee_task *out)
{
	out->tid = task->pid;
	out->pid = task->tgid;
	out->priority = task->prio;
	out->flags = (task->flags & PF_KTHREAD ? BEE_TASK_KERNEL : 0) |
		     (bee_filter_follows(session, task) ? BEE_TASK_FOLLOWED : 0);
	memcpy(out->name, task->comm, sizeof(out->name));
	if (likely(!session->pid_ns) || !task->pid)
		return;
	out->tid = bee_task_tid(session, task);
	out->pid = task_tgid_nr_ns(task, session->pid_ns) ?: task->tgid | BEE_OUTSIDER_ID;
	if (out->tid & BEE_OUTSIDER_ID)
		memset(out->name, 0, sizeof(out->name));
}

/* Reserves @size_bytes, and fills in that the current task does something to @task. */
static __always_inline struct bee_task_record *bee_task_reserve(struct bee_ring *ring,
								enum bee_record_class class,
								struct task_struct *task,
								u32 size_bytes)
{
	struct bee_task_record *record = bee_ring_reserve(ring, class, size_bytes);

	if (likely(record)) {
		record->tid = bee_task_tid(ring->session, current);
		bee_task_describe(ring->session, task, &record->task);
	}
	return record;
}

#endif
