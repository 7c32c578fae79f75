// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds the processes that ran without the heap sampler, by the files that they mapped. */
#include "record/unsampled.h"

#include <string.h>

/* The program, its loader and a first library, which would be the preloaded one. */
#define FILES_ONCE_LOADED 3

static bool is_beeread(const char *path)
{
	char *own = realpath("/proc/self/exe", NULL);
	bool is_same = own && !strcmp(own, path);

	free(own);
	return is_same;
}

static void check_process(struct bee_encoder *encoder, uint32_t pid, uint64_t time_ns)
{
	const struct bee_thread *leader = bee_tasks_find(&encoder->tasks, pid);
	const struct bee_process *process = leader ? leader->process : NULL;
	const char *program = process ? process->details.executable : NULL;
	const struct bee_file *last = NULL;
	bool has_program = false;
	size_t nr_files = 0;

	if (!program || !(process->details.flags & BEE_PROCESS_FOLLOWED))
		return;
	bee_vec_for_each(code, &process->space.code) {
		const struct bee_file *file = code->owner;

		if (file->key.kind != BEE_FILE_ELF || file == last)
			continue;
		if (strstr(file->path, "libbeeheap.so"))
			return;
		has_program |= !strcmp(file->path, program);
		nr_files++;
		last = file;
	}
	/* Its mappings were lost, or it is still being loaded, or it is our fork before the exec. */
	if (!has_program || (nr_files > 1 && nr_files < FILES_ONCE_LOADED) || is_beeread(program))
		return;
	bee_writer_event(
		encoder->writer,
		&(struct bee_event){
			.type = BEE_EVENT_LOST,
			.time_ns = time_ns,
			.lost = { .kind = BEE_LOSS_HEAPS,
				  .count = 1,
				  .cause = nr_files == 1 ? BEE_HEAP_STATIC : BEE_HEAP_NOT_PRELOADED,
				  .name = bee_writer_text(encoder->writer, basename(program)) } });
}

void bee_check_sampler_before(struct bee_encoder *encoder, const struct bee_sideband_event *event)
{
	if (encoder->config->scopes.preloads_heap && event->pid == event->tid &&
	    (event->type == BEE_SIDEBAND_EXEC || event->type == BEE_SIDEBAND_EXIT))
		check_process(encoder, event->pid, event->time_ns);
}

void bee_check_samplers(struct bee_encoder *encoder, uint64_t time_ns)
{
	if (!encoder->config->scopes.preloads_heap)
		return;
	bee_map_for_each(entry, &encoder->tasks.threads) {
		const struct bee_thread *thread = bee_map_pointer(entry->value);

		if (thread->tid == thread->process->pid && !thread->may_be_gone)
			check_process(encoder, thread->tid, time_ns);
	}
}
