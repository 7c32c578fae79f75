// SPDX-License-Identifier: GPL-2.0-only
/* The lives of tasks. Every probe here runs in process context, and may be preemptible. */
#include <trace/events/sched.h>
#include <trace/events/task.h>

#include "probes.h"
#include "task.h"
#include "user_copy.h"
#include "walks.h"

static void write_record(const struct bee_session *session, enum bee_record_type type,
			 struct task_struct *task, const char *new_name)
{
	struct bee_task_record *record;
	struct bee_ring *ring;
	unsigned long flags;

	ring = bee_ring_enter(session->rings[BEE_RING_EVENTS], BEE_CLASS_TASKS, &flags);
	if (!ring)
		return;
	record = bee_task_reserve(ring, BEE_CLASS_TASKS, task, sizeof(*record));
	if (record) {
		if (new_name && !(record->task.tid & BEE_OUTSIDER_ID)) {
			memset(record->task.name, 0, BEE_TASK_NAME_BYTES);
			memcpy(record->task.name, new_name,
			       strnlen(new_name, BEE_TASK_NAME_BYTES - 1));
		}
		bee_ring_commit(ring, &record->header, type, 0, 0, sizeof(*record));
	}
	bee_ring_leave(ring, flags);
}

/* Runs in the parent, before @child can. Unlike sched_process_fork, it sees io_uring's workers. */
static void on_new_task(void *session, struct task_struct *child, bee_clone_flags_t flags)
{
	bee_filter_inherit(session, child);
	bee_walks_inherit(session, child);
	write_record(session, BEE_RECORD_FORK, child, NULL);
}

/* Runs under @task's lock, before the name is stored. */
static void on_rename(void *session, struct task_struct *task, bee_task_name_t name)
{
	write_record(session, BEE_RECORD_RENAME, task, name);
}

static void on_exit(void *session, struct task_struct *task BEE_EXIT_GROUP_PARAMETER)
{
	bee_walks_forget(session, task->pid, !atomic_read(&task->signal->live));
	write_record(session, BEE_RECORD_EXIT, task, NULL);
}

/* The arguments come from here because a short process is gone before /proc could be read. */
static void on_exec(void *data, struct task_struct *task, pid_t old_pid, struct linux_binprm *bprm)
{
	const struct bee_session *session = data;
	unsigned long start = task->mm->arg_start, flags;
	u32 bytes = min_t(unsigned long, task->mm->arg_end - start, BEE_MAX_ARGUMENT_BYTES);
	struct bee_task_record *record;
	struct bee_ring *ring;

	bee_walks_forget(session, old_pid, true);
	ring = bee_ring_enter(session->rings[BEE_RING_EVENTS], BEE_CLASS_TASKS, &flags);
	if (!ring)
		return;
	record =
		bee_task_reserve(ring, BEE_CLASS_TASKS, task, sizeof(*record) + round_up(bytes, 8));
	if (record) {
		/* A thread that is not the leader has taken its id, and lost its own. */
		if (old_pid != task->pid)
			record->tid = session->pid_ns ? 0 : old_pid;
		if (record->task.tid & BEE_OUTSIDER_ID || !bee_read_user(record + 1, start, bytes))
			bytes = 0;
		bee_ring_commit(ring, &record->header, BEE_RECORD_EXEC, 0, bytes,
				sizeof(*record) + round_up(bytes, 8));
	}
	bee_ring_leave(ring, flags);
}

const struct bee_probe bee_task_probes[] = {
	BEE_PROBE(task_newtask, BEE_SOURCE_TASKS, on_new_task),
	BEE_PROBE(task_rename, BEE_SOURCE_TASKS, on_rename),
	BEE_PROBE(sched_process_exec, BEE_SOURCE_TASKS, on_exec),
	BEE_PROBE(sched_process_exit, BEE_SOURCE_TASKS, on_exit),
	{},
};
