// SPDX-License-Identifier: GPL-2.0-or-later
/* Makes, updates and forgets threads and processes. */
#include "process/tasks.h"

/* A thread runs on for a moment after its id has been given up. */
#define AFTERLIFE_NS (500 * BEE_NS_PER_MS)
#define MIN_RECENT 1024

static void make_recent(struct bee_tasks *tasks, size_t count)
{
	free(tasks->recent);
	tasks->recent = bee_alloc(count, sizeof(struct bee_thread *));
	tasks->recent_mask = (uint32_t)count - 1;
}

void bee_tasks_init(struct bee_tasks *tasks, struct bee_files *files)
{
	*tasks = (struct bee_tasks){ .files = files };
	make_recent(tasks, MIN_RECENT);
}

static void release_process(struct bee_tasks *tasks, struct bee_process *process)
{
	if (--process->references)
		return;
	if (bee_map_get_ptr(&tasks->processes, process->pid) == process)
		bee_map_remove(&tasks->processes, process->pid);
	if (process->target)
		tasks->destroy_target(process->target);
	bee_space_clear(&process->space, tasks->files);
	bee_details_clear(&process->details);
	free(process);
}

void bee_tasks_release(struct bee_tasks *tasks, struct bee_thread *thread)
{
	if (!thread || --thread->references)
		return;
	release_process(tasks, thread->process);
	free(thread->runtime_name);
	free(thread);
}

void bee_tasks_free(struct bee_tasks *tasks)
{
	bee_map_for_each(entry, &tasks->threads)
		bee_tasks_release(tasks, bee_map_pointer(entry->value));
	bee_map_free(&tasks->threads);
	bee_map_free(&tasks->processes);
	bee_map_free(&tasks->doubted);
	free(tasks->recent);
	tasks->recent = NULL;
}

/* Whenever @tid gets another thread, or none. */
static void forget_recent(struct bee_tasks *tasks, uint32_t tid)
{
	tasks->recent[tid & tasks->recent_mask] = NULL;
}

static void put_thread(struct bee_tasks *tasks, struct bee_thread *thread)
{
	struct bee_thread *replaced = bee_map_get_ptr(&tasks->threads, thread->tid);

	thread->references++;
	forget_recent(tasks, thread->tid);
	bee_map_put_ptr(&tasks->threads, thread->tid, thread);
	bee_tasks_release(tasks, replaced);
	if (thread->may_be_gone)
		bee_tasks_doubt(tasks, thread);
	if (tasks->threads.cap > (size_t)tasks->recent_mask + 1)
		make_recent(tasks, tasks->threads.cap);
}

static struct bee_thread *add_thread(struct bee_tasks *tasks, struct bee_process *process,
				     uint32_t tid)
{
	struct bee_thread *thread = bee_new(struct bee_thread);

	thread->serial = ++tasks->last_serial;
	thread->tid = tid;
	thread->process = process;
	thread->seen.priority = BEE_DEFAULT_PRIORITY;
	process->references++;
	put_thread(tasks, thread);
	return thread;
}

/* A process lasts as long as its threads do, so it is made together with its first. */
static struct bee_thread *add_process(struct bee_tasks *tasks, uint32_t pid)
{
	struct bee_process *process = bee_new(struct bee_process);

	process->serial = ++tasks->last_serial;
	process->pid = pid;
	if (pid & BEE_OUTSIDER_ID)
		process->details.flags = BEE_PROCESS_OUTSIDER;
	bee_map_put_ptr(&tasks->processes, pid, process);
	return add_thread(tasks, process, pid);
}

struct bee_process *bee_tasks_process(struct bee_tasks *tasks, uint32_t pid)
{
	struct bee_process *process = bee_map_get_ptr(&tasks->processes, pid);

	return process ? process : add_process(tasks, pid)->process;
}

struct bee_thread *bee_tasks_thread(struct bee_tasks *tasks, uint32_t pid, uint32_t tid)
{
	struct bee_process *process = bee_tasks_process(tasks, pid);
	struct bee_thread *thread = bee_map_get_ptr(&tasks->threads, tid);

	return thread && thread->process == process ? thread : add_thread(tasks, process, tid);
}

struct bee_thread *bee_tasks_birth(struct bee_tasks *tasks, uint32_t pid, uint32_t tid)
{
	return pid == tid ? add_process(tasks, pid) :
			    add_thread(tasks, bee_tasks_process(tasks, pid), tid);
}

void bee_tasks_promote(struct bee_tasks *tasks, struct bee_thread *thread)
{
	uint32_t old_tid = thread->tid;

	thread->tid = thread->process->pid;
	thread->capture_id.segment = 0;
	put_thread(tasks, thread);
	if (bee_map_get_ptr(&tasks->threads, old_tid) == thread) {
		forget_recent(tasks, old_tid);
		bee_map_remove(&tasks->threads, old_tid);
		thread->references--;
	}
}

struct bee_thread *bee_tasks_update(struct bee_tasks *tasks, const struct bee_task *task)
{
	struct bee_thread *thread = bee_tasks_thread(tasks, task->pid, task->tid);
	struct bee_process *process = thread->process;
	uint32_t flags = (task->flags & BEE_TASK_KERNEL ? BEE_PROCESS_KERNEL : 0) |
			 (task->flags & BEE_TASK_FOLLOWED ? BEE_PROCESS_FOLLOWED : 0);

	if (flags & ~process->details.flags) {
		process->details.flags |= flags;
		process->capture_id.segment = thread->capture_id.segment = 0;
	}
	if (task->priority != thread->seen.priority ||
	    strncmp(task->name, thread->seen.name, sizeof(task->name)) != 0)
		thread->capture_id.segment = 0;
	thread->seen = *task;
	return thread;
}

struct bee_thread *bee_tasks_look_up(struct bee_tasks *tasks, const struct bee_task *task)
{
	struct bee_thread *thread = bee_map_get_ptr(&tasks->threads, task->tid);

	if (!thread || memcmp(&thread->seen, task, sizeof(*task)) != 0)
		thread = bee_tasks_update(tasks, task);
	return tasks->recent[task->tid & tasks->recent_mask] = thread;
}

void bee_tasks_doubt(struct bee_tasks *tasks, struct bee_thread *thread)
{
	thread->may_be_gone = true;
	bee_map_put(&tasks->doubted, thread->tid, 1);
}

static void forget(struct bee_tasks *tasks, uint32_t tid)
{
	struct bee_thread *thread = bee_map_get_ptr(&tasks->threads, tid);

	bee_map_remove(&tasks->doubted, tid);
	/* The id may be another thread's by now. */
	if (!thread || !thread->may_be_gone)
		return;
	forget_recent(tasks, tid);
	bee_map_remove(&tasks->threads, tid);
	bee_tasks_release(tasks, thread);
}

void bee_tasks_sweep(struct bee_tasks *tasks, uint64_t handled_ns, uint64_t now_ns,
		     bool (*is_gone)(uint32_t tid))
{
	BEE_VEC(uint32_t) settled = { 0 };

	bee_map_for_each(entry, &tasks->doubted) {
		struct bee_thread *thread = bee_map_get_ptr(&tasks->threads, entry->key);

		if (!thread || !thread->may_be_gone ||
		    (thread->gone_ns && thread->gone_ns + AFTERLIFE_NS < handled_ns))
			bee_vec_push(&settled, (uint32_t)entry->key);
		else if (!thread->gone_ns && (is_gone ? is_gone(thread->tid) : thread->has_exited))
			thread->gone_ns = now_ns;
	}
	bee_vec_for_each(tid, &settled)
		forget(tasks, *tid);
	free(settled.at);
}
