// SPDX-License-Identifier: GPL-2.0-or-later
/* Applies side-band events to the table of tasks. */
#include "process/sideband_event.h"

/* Two of perf's events that tell of one fork give it two times, in either order. */
#define MAX_FORK_LAG_NS BEE_NS_PER_S
/* A server's child takes a title soon after the fork, if at all. */
#define TITLE_READS 3

static struct bee_thread *find_newborn(const struct bee_sideband_event *event,
				       struct bee_tasks *tasks)
{
	struct bee_thread *child = bee_tasks_find(tasks, event->tid);

	if (child && child->forked_ns && event->time_ns - child->forked_ns < MAX_FORK_LAG_NS &&
	    child->process->pid == event->pid) {
		child->forked_ns = 0;
		child->capture_id.segment = child->process->capture_id.segment = 0;
		return child;
	}
	child = bee_tasks_birth(tasks, event->pid, event->tid);
	child->awaits_fork = true;
	return child;
}

static struct bee_thread *apply_fork(const struct bee_sideband_event *event,
				     struct bee_tasks *tasks)
{
	struct bee_thread *child = find_newborn(event, tasks);
	const struct bee_thread *parent = bee_tasks_find(tasks, event->parent.tid);
	struct bee_process *process = child->process;

	if (parent) {
		child->seen.priority = parent->seen.priority;
		memcpy(child->seen.name, parent->seen.name, sizeof(child->seen.name));
	}
	if (parent && parent->process != process && event->pid == event->tid) {
		const struct bee_details *from = &parent->process->details;

		/* The rest is read from the child, if it lives. */
		bee_details_update(&process->details,
				   &(struct bee_details){ .command_line = from->command_line,
							  .executable = from->executable,
							  .cgroup = from->cgroup });
		/* If the parent has moved unseen, its later children should not inherit the error. */
		parent->process->refreshed_ns = 0;
		parent->process->last_fork_ns = process->last_fork_ns = event->time_ns;
		process->title_reads_left = TITLE_READS;
		process->details.flags |= from->flags &
					  (BEE_PROCESS_FOLLOWED | BEE_PROCESS_RECORDER);
		bee_space_copy(&process->space, &parent->process->space, tasks->files);
	}
	if (event->pid == event->tid)
		process->details.parent_pid = event->parent.pid;
	return child;
}

static void apply_exec(struct bee_process *process, struct bee_tasks *tasks)
{
	struct bee_details kept = {
		.cgroup = process->details.cgroup,
		.parent_pid = process->details.parent_pid,
		.flags = process->details.flags & BEE_PROCESS_FOLLOWED,
	};

	/* Between fork and exec is just where a process changes its directory, user or namespaces. */
	process->details.cgroup = NULL;
	bee_details_clear(&process->details);
	process->details = kept;
	process->title_reads_left = 0;
	process->awaits_executable = true;
	bee_space_clear(&process->space, tasks->files);
}

static bool apply_map(const struct bee_sideband_event *event, struct bee_process *process,
		      struct bee_tasks *tasks)
{
	struct bee_file *file = event->map.file;
	bool is_executable = process->awaits_executable && file->key.kind == BEE_FILE_ELF;

	if (is_executable && !process->details.executable)
		process->details.executable = bee_strdup(file->path);
	if (is_executable)
		process->awaits_executable = false;
	bee_space_map(&process->space, tasks->files, event->map.start, event->map.end,
		      event->map.file_offset - file->key.member.offset, file);
	return is_executable;
}

static void apply_loss(struct bee_tasks *tasks)
{
	bee_map_for_each(entry, &tasks->threads) {
		struct bee_thread *thread = bee_map_pointer(entry->value);

		if (!(thread->tid & BEE_OUTSIDER_ID))
			bee_tasks_doubt(tasks, thread);
		thread->process->awaits_executable = false;
		bee_space_clear(&thread->process->space, tasks->files);
	}
}

static struct bee_thread *changed(struct bee_thread *thread)
{
	thread->process->capture_id.segment = 0;
	return thread;
}

static bool is_other_cgroup(const char *known, const char *read)
{
	return read && (!known || strcmp(known, read) != 0);
}

struct bee_thread *bee_sideband_event_apply(const struct bee_sideband_event *event,
					    struct bee_tasks *tasks)
{
	if (event->type == BEE_SIDEBAND_LOSS) {
		apply_loss(tasks);
		return NULL;
	}
	if (event->type == BEE_SIDEBAND_FORK)
		return apply_fork(event, tasks);

	struct bee_thread *thread = bee_tasks_thread(tasks, event->pid, event->tid);

	switch (event->type) {
	case BEE_SIDEBAND_EXEC:
		/* A second thread that execs takes the id of the first, which has just exited. */
		thread->has_exited = false;
		apply_exec(thread->process, tasks);
		return NULL;
	case BEE_SIDEBAND_EXIT:
		thread->has_exited = true;
		bee_tasks_doubt(tasks, thread);
		return NULL;
	case BEE_SIDEBAND_MAP:
		return apply_map(event, thread->process, tasks) ? changed(thread) : NULL;
	case BEE_SIDEBAND_THREAD:
		return bee_tasks_update(tasks, &event->thread);
	case BEE_SIDEBAND_DETAILS:
		if (is_other_cgroup(thread->process->details.cgroup, event->details->cgroup))
			thread->capture_id.segment = 0;
		bee_details_update(&thread->process->details, event->details);
		bee_details_clear(event->details);
		free(event->details);
		return changed(thread);
	default:
		bee_space_clear(&thread->process->space, tasks->files);
		return NULL;
	}
}

static int compare_events(const void *left, const void *right)
{
	const struct bee_sideband_event *a = left, *b = right;

	return a->time_ns != b->time_ns ? BEE_COMPARE(a->time_ns, b->time_ns) :
					  BEE_COMPARE(a->order, b->order);
}

void bee_sideband_events_sort(struct bee_sideband_events *events)
{
	bee_vec_sort(events, compare_events);
}

void bee_sideband_events_free(struct bee_sideband_events *events, struct bee_files *files)
{
	bee_vec_for_each(event, events) {
		if (event->type == BEE_SIDEBAND_MAP)
			bee_files_release(files, event->map.file);
		if (event->type == BEE_SIDEBAND_DETAILS) {
			bee_details_clear(event->details);
			free(event->details);
		}
	}
	bee_vec_free(events);
}
