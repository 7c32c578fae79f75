// SPDX-License-Identifier: GPL-2.0-or-later
#include "process/sideband_event.h"

static struct bee_thread *apply_fork(const struct bee_note *note, struct bee_tasks *tasks)
{
	struct bee_thread *child = bee_tasks_birth(tasks, note->pid, note->tid);
	const struct bee_thread *parent = bee_map_get_ptr(&tasks->threads, note->parent.tid);
	struct bee_process *process = child->process;

	child->awaits_fork = true;
	if (parent) {
		child->seen.priority = parent->seen.priority;
		memcpy(child->seen.name, parent->seen.name, sizeof(child->seen.name));
	}
	if (parent && parent->process != process && note->pid == note->tid) {
		const struct bee_details *from = &parent->process->details;

		/* Only these are sure to be the same. The rest is read from the child, if it lives. */
		bee_details_update(&process->details,
				   &(struct bee_details){ from->command_line, from->executable });
		bee_space_copy(&process->space, &parent->process->space, tasks->files);
	}
	if (note->pid == note->tid)
		process->details.parent_pid = note->parent.pid;
	return child;
}

static void apply_exec(struct bee_process *process, struct bee_tasks *tasks)
{
	struct bee_details kept = {
		.parent_pid = process->details.parent_pid,
		.flags = process->details.flags & BEE_PROCESS_FOLLOWED,
	};

	/* Between fork and exec is just where a process changes its directory, user or namespaces. */
	bee_details_clear(&process->details);
	process->details = kept;
	process->awaits_executable = true;
	bee_space_clear(&process->space, tasks->files);
}

static bool apply_map(const struct bee_note *note, struct bee_process *process,
		      struct bee_tasks *tasks)
{
	struct bee_file *file = note->map.file;
	bool is_executable = process->awaits_executable && file->key.kind == BEE_FILE_ELF;

	if (is_executable && !process->details.executable)
		process->details.executable = bee_strdup(file->path);
	if (is_executable)
		process->awaits_executable = false;
	bee_space_map(&process->space, tasks->files, note->map.start, note->map.end,
		      note->map.file_offset - file->key.member.offset, file);
	return is_executable;
}

static void apply_loss(struct bee_tasks *tasks)
{
	bee_map_for_each(entry, &tasks->threads) {
		struct bee_thread *thread = bee_map_pointer(entry->value);

		thread->may_be_gone |= !(thread->tid & BEE_OUTSIDER_ID);
		thread->process->awaits_executable = false;
		bee_space_clear(&thread->process->space, tasks->files);
	}
}

static struct bee_thread *changed(struct bee_thread *thread)
{
	thread->process->listing.segment = 0;
	return thread;
}

struct bee_thread *bee_note_apply(const struct bee_note *note, struct bee_tasks *tasks)
{
	if (note->type == BEE_NOTE_LOSS) {
		apply_loss(tasks);
		return NULL;
	}
	if (note->type == BEE_NOTE_FORK)
		return apply_fork(note, tasks);

	struct bee_thread *thread = bee_tasks_thread(tasks, note->pid, note->tid);

	switch (note->type) {
	case BEE_NOTE_EXEC:
		apply_exec(thread->process, tasks);
		return NULL;
	case BEE_NOTE_EXIT:
		thread->may_be_gone = true;
		return NULL;
	case BEE_NOTE_MAP:
		return apply_map(note, thread->process, tasks) ? changed(thread) : NULL;
	case BEE_NOTE_THREAD:
		return bee_tasks_update(tasks, &note->thread);
	case BEE_NOTE_DETAILS:
		bee_details_update(&thread->process->details, note->details);
		bee_details_clear(note->details);
		free(note->details);
		return changed(thread);
	default:
		bee_space_clear(&thread->process->space, tasks->files);
		return NULL;
	}
}

static int compare_notes(const void *left, const void *right)
{
	const struct bee_note *a = left, *b = right;

	return a->time_ns != b->time_ns ? BEE_COMPARE(a->time_ns, b->time_ns) :
					  BEE_COMPARE(a->order, b->order);
}

void bee_notes_sort(struct bee_notes *notes)
{
	bee_vec_sort(notes, compare_notes);
}

void bee_notes_free(struct bee_notes *notes, struct bee_files *files)
{
	bee_vec_for_each(note, notes) {
		if (note->type == BEE_NOTE_MAP)
			bee_files_release(files, note->map.file);
		if (note->type == BEE_NOTE_DETAILS) {
			bee_details_clear(note->details);
			free(note->details);
		}
	}
	bee_vec_free(notes);
}
