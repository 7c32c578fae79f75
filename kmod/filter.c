// SPDX-License-Identifier: GPL-2.0-only
#include "filter.h"

#include <linux/pid_namespace.h>
#include <linux/threads.h>
#include <linux/vmalloc.h>

/* Bounds the walk up a task's ancestors, which may run in NMI. */
#define MAX_GENERATIONS 256

int bee_filter_allocate(struct bee_session *session)
{
	if (!session->config.follow_pid)
		return 0;
	session->followed = vzalloc(BITS_TO_LONGS(PID_MAX_LIMIT) * sizeof(long));
	return session->followed ? 0 : -ENOMEM;
}

void bee_filter_free(struct bee_session *session)
{
	vfree(session->followed);
	session->followed = NULL;
}

bool bee_filter_descends(const struct bee_session *session, const struct task_struct *task)
{
	unsigned int generations = MAX_GENERATIONS;
	bool found = false;

	rcu_read_lock();
	/* A task that has been reaped keeps a pointer to a parent that may be gone. */
	while (task->tgid && generations--) {
		found = test_bit(task->tgid, session->followed);
		if (found || !pid_alive(task))
			break;
		task = rcu_dereference(task->real_parent);
	}
	rcu_read_unlock();
	return found;
}

struct task_struct *bee_filter_find_task(const struct bee_session *session, u32 tid)
{
	return pid_task(find_pid_ns(tid, session->pid_ns ?: &init_pid_ns), PIDTYPE_PID);
}

int bee_filter_inner_ids(const struct bee_session *session, struct bee_inner_ids *ids)
{
	struct task_struct *task;
	struct pid_namespace *own;

	rcu_read_lock();
	task = bee_filter_find_task(session, ids->tid);
	own = task ? task_active_pid_ns(task) : NULL;
	ids->inner_tid = own ? task_pid_nr_ns(task, own) : 0;
	ids->inner_pid = own ? task_tgid_nr_ns(task, own) : 0;
	rcu_read_unlock();
	return ids->inner_tid && ids->inner_pid ? 0 : -ESRCH;
}

int bee_filter_start(struct bee_session *session)
{
	struct task_struct *task;
	int error = -ESRCH;

	if (!session->followed)
		return 0;
	rcu_read_lock();
	task = bee_filter_find_task(session, session->config.follow_pid);
	if (task) {
		error = 0;
		set_bit(task->tgid, session->followed);
		/* The list is in order of birth, so a child that the probe missed is still ahead. */
		for_each_process(task) {
			/* Marks are seen before the list is read. Pairs with bee_filter_inherit(). */
			smp_mb();
			if (bee_filter_descends(session, task))
				set_bit(task->tgid, session->followed);
		}
	}
	rcu_read_unlock();
	return error;
}

void bee_filter_inherit(const struct bee_session *session, const struct task_struct *child)
{
	if (!session->followed || child->tgid == current->tgid)
		return;
	/* An earlier process with this id may have left its mark. */
	clear_bit(child->tgid, session->followed);
	/* Either the search finds the child, or this finds the parent marked. Pairs with it. */
	smp_mb__after_atomic();
	if (test_bit(current->tgid, session->followed))
		set_bit(child->tgid, session->followed);
}
