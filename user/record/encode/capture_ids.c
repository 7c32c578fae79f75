// SPDX-License-Identifier: GPL-2.0-or-later
/* Writes the definitions of threads and processes. */
#include "record/encode/capture_ids.h"

static uint32_t list_process(struct bee_writer *writer, struct bee_process *process,
			     uint64_t time_ns)
{
	const struct bee_details *details = &process->details;
	struct bee_process_info info = { process->serial, process->pid, details->parent_pid,
					 details->uid, details->flags };

	if (process->capture_id.segment == bee_writer_segment(writer))
		return process->capture_id.id;
	info.command_line =
		bee_writer_bytes(writer, details->command_line.at, details->command_line.len);
	info.executable = bee_writer_text(writer, details->executable);
	info.directory = bee_writer_text(writer, details->directory);
	info.cgroup = bee_writer_text(writer, details->cgroup);
	memcpy(info.namespaces, details->namespaces, sizeof(info.namespaces));
	process->capture_id.segment = bee_writer_segment(writer);
	return process->capture_id.id = bee_writer_process(writer, time_ns, &info);
}

uint32_t bee_list_thread(struct bee_writer *writer, struct bee_thread *thread, uint64_t time_ns)
{
	const struct bee_task *seen = &thread->seen;
	struct bee_thread_info info = { thread->serial, thread->tid,
					list_process(writer, thread->process, time_ns),
					.priority = seen->priority };

	if (thread->capture_id.segment == bee_writer_segment(writer))
		return thread->capture_id.id;
	info.name = bee_writer_text(writer, thread->runtime_name) ?:
			    bee_writer_bytes(writer, seen->name,
					     strnlen(seen->name, sizeof(seen->name)));
	thread->capture_id.segment = bee_writer_segment(writer);
	return thread->capture_id.id = bee_writer_thread(writer, time_ns, &info);
}
