// SPDX-License-Identifier: GPL-2.0-or-later
/* Births, execs, renames and exits. */
#include "record/module/translate.h"

bool bee_translate_fork(struct bee_translator *translator, uint32_t cpu,
			const struct bee_record *header)
{
	const struct bee_task_record *record = (const void *)header;
	uint64_t time_ns = header->time_ns;
	uint32_t parent =
		bee_thread_id(translator, bee_find_actor(translator, cpu, record->tid), time_ns);
	struct bee_thread *child = bee_map_get_ptr(&translator->tasks.threads, record->task.tid);

	/* The idle task of a CPU that comes up for the first time. */
	if (!record->task.tid)
		return true;
	if (!child || !child->awaits_fork)
		bee_tasks_birth(&translator->tasks, record->task.pid, record->task.tid);
	child = bee_tasks_update(&translator->tasks, &record->task);
	child->awaits_fork = false;
	child->has_been_scheduled = true;
	child->wait = (struct bee_wait){ translator->machine.recorded & BEE_RECORDED_SCHED,
					 BEE_THREAD_RUNNABLE, 0, time_ns };
	bee_writer_event(
		translator->writer,
		&(struct bee_event){ BEE_EVENT_FORK, cpu, parent, time_ns,
				     .fork = { bee_thread_id(translator, child, time_ns) } });
	return true;
}

/* The record's task. If it has taken over its process's id, this is where that comes to light. */
static struct bee_thread *find_subject(struct bee_translator *translator, uint32_t cpu,
				       const struct bee_task_record *record)
{
	if (translator->cpus[cpu].is_known)
		bee_find_actor(translator, cpu,
			       record->header.type == BEE_RECORD_EXEC ? record->task.tid :
									record->tid);
	return bee_tasks_see(&translator->tasks, &record->task);
}

static void write_event(struct bee_translator *translator, enum bee_event_type type, uint32_t cpu,
			struct bee_thread *thread, uint64_t time_ns)
{
	bee_writer_event(translator->writer,
			 &(struct bee_event){ type, cpu,
					      bee_list_thread(translator->writer, thread, time_ns),
					      time_ns });
}

bool bee_translate_exec(struct bee_translator *translator, uint32_t cpu,
			const struct bee_record *header)
{
	struct bee_thread *thread = find_subject(translator, cpu, (const void *)header);
	struct bee_cursor rest = bee_bytes_after(header, sizeof(struct bee_task_record));
	const char *arguments = bee_take_bytes(&rest, header->number);
	struct bee_thread *former = bee_map_get_ptr(&translator->tasks.threads,
						    ((const struct bee_task_record *)header)->tid);

	if (!thread || !arguments)
		return false;
	/* The id that a second thread had before its exec ends with no exit. */
	if (former && former != thread)
		former->may_be_gone = true;
	bee_details_set_arguments(&thread->process->details, arguments, header->number);
	thread->process->capture_id.segment = 0;
	write_event(translator, BEE_EVENT_EXEC, cpu, thread, header->time_ns);
	return true;
}

bool bee_translate_rename(struct bee_translator *translator, uint32_t cpu,
			  const struct bee_record *header)
{
	bee_thread_id(translator, find_subject(translator, cpu, (const void *)header),
		      header->time_ns);
	return true;
}

bool bee_translate_exit(struct bee_translator *translator, uint32_t cpu,
			const struct bee_record *header)
{
	struct bee_thread *thread = find_subject(translator, cpu, (const void *)header);

	if (!thread)
		return false;
	thread->may_be_gone = true;
	write_event(translator, BEE_EVENT_EXIT, cpu, thread, header->time_ns);
	return true;
}
