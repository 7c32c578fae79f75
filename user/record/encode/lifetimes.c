// SPDX-License-Identifier: GPL-2.0-or-later
/* Encodes the births, execs, renames and exits of threads. */
#include "record/encode/encoder.h"

struct bee_task bee_known_task(const struct bee_encoder *encoder, uint32_t pid, uint32_t tid)
{
	const struct bee_thread *thread = tid ? bee_tasks_find(&encoder->tasks, tid) : NULL;
	struct bee_task task = { .pid = pid ?: tid, .priority = BEE_DEFAULT_PRIORITY };

	if (thread) {
		task = thread->seen;
		task.pid = pid ?: thread->process->pid;
	}
	task.tid = tid;
	return task;
}

void bee_encode_fork(struct bee_encoder *encoder, const struct bee_origin *parent,
		     const struct bee_task *child)
{
	struct bee_thread *thread = bee_tasks_find(&encoder->tasks, child->tid);

	/* The idle task of a CPU that comes up for the first time. */
	if (!child->tid)
		return;
	if (!thread || !thread->awaits_fork)
		bee_tasks_birth(&encoder->tasks, child->pid, child->tid)->forked_ns =
			parent->time_ns;
	thread = bee_tasks_update(&encoder->tasks, child);
	thread->awaits_fork = false;
	thread->has_been_scheduled = true;
	thread->wait =
		(struct bee_wait){ .is_known = encoder->machine.recorded & BEE_RECORDED_SCHED,
				   .state = BEE_THREAD_RUNNABLE,
				   .since_ns = parent->time_ns };
	bee_encoder_write(encoder, parent,
			  &(struct bee_event){
				  .type = BEE_EVENT_FORK,
				  .fork.child = bee_thread_id(encoder, thread, parent->time_ns) });
}

static void write_event(struct bee_encoder *encoder, enum bee_event_type type, uint64_t time_ns,
			uint32_t cpu, struct bee_thread *thread)
{
	bee_writer_event(
		encoder->writer,
		&(struct bee_event){ .type = type,
				     .cpu = cpu,
				     .thread = bee_list_thread(encoder->writer, thread, time_ns),
				     .time_ns = time_ns });
}

void bee_encode_exec(struct bee_encoder *encoder, uint64_t time_ns, uint32_t cpu,
		     const struct bee_task *task, uint32_t former_tid, const char *arguments,
		     size_t size)
{
	struct bee_thread *thread = bee_tasks_see(&encoder->tasks, task);
	struct bee_thread *former = bee_tasks_find(&encoder->tasks, former_tid);

	if (!thread)
		return;
	/* The id that a second thread had before its exec ends with no exit. */
	if (former && former != thread)
		bee_tasks_doubt(&encoder->tasks, former);
	if (arguments)
		bee_details_set_arguments(&thread->process->details, arguments, size);
	thread->process->capture_id.segment = 0;
	write_event(encoder, BEE_EVENT_EXEC, time_ns, cpu, thread);
}

void bee_encode_rename(struct bee_encoder *encoder, uint64_t time_ns, const struct bee_task *task)
{
	bee_thread_id(encoder, bee_tasks_see(&encoder->tasks, task), time_ns);
}

void bee_encode_exit(struct bee_encoder *encoder, uint64_t time_ns, uint32_t cpu,
		     const struct bee_task *task)
{
	struct bee_thread *thread = bee_tasks_see(&encoder->tasks, task);

	if (!thread)
		return;
	bee_tasks_doubt(&encoder->tasks, thread);
	write_event(encoder, BEE_EVENT_EXIT, time_ns, cpu, thread);
}
