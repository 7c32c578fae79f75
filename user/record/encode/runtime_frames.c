// SPDX-License-Identifier: GPL-2.0-or-later
/* Answers the runtimes' questions from this machine, and writes their frames. */
#include "record/encode/runtime_frames.h"

#include "process/procfs.h"
#include "record/encode/capture_ids.h"
#include "unwind/generated.h"

/* JavaScript, which reads some outputs, holds no larger whole number. */
#define FRAME_ID_MASK (((uint64_t)1 << 53) - 1)

static bool read_memory(struct bee_runtime_host *host, uint32_t pid, uint32_t tid, uint64_t address,
			void *bytes, size_t size)
{
	(void)host;
	return bee_proc_read_ram(pid, tid, address, bytes, size);
}

static bool read_words(struct bee_runtime_host *host, uint32_t pid, uint32_t tid, uint64_t *words,
		       size_t count)
{
	(void)host;
	return bee_proc_read_words(pid, tid, words, count);
}

static uint32_t find_inner_tid(struct bee_runtime_host *host, uint32_t tid)
{
	(void)host;
	return bee_proc_inner_ids(tid).inner_tid;
}

static size_t list_code(struct bee_runtime_host *host, void *process, const struct bee_code **out)
{
	const struct bee_space *space = &((struct bee_process *)process)->space;

	(void)host;
	*out = space->code.at;
	return space->code.len;
}

static const char *path_of(struct bee_runtime_host *host, const struct bee_code *code)
{
	(void)host;
	return ((const struct bee_file *)code->owner)->path;
}

/* A mapping starts at a page's edge, which may lie before its segment. */
static bool place_image(const struct bee_code *code, struct bee_image *image)
{
	struct bee_extent segment;
	bool is_placed = false;

	image->start = UINT64_MAX;
	for (size_t next = 0; bee_elf_next_segment(image->elf, PF_X, &next, &segment);) {
		image->start = BEE_MIN(image->start, segment.address);
		image->end = BEE_MAX(image->end, segment.address + segment.size);
		if (is_placed || segment.offset + segment.size <= code->file_offset ||
		    segment.offset >= code->file_offset + (code->end - code->start))
			continue;
		image->bias = code->start - code->file_offset + segment.offset - segment.address;
		is_placed = true;
	}
	image->start += image->bias;
	image->end += image->bias;
	return is_placed;
}

static bool open_image(struct bee_runtime_host *host, const struct bee_code *code,
		       struct bee_image *out)
{
	struct bee_runtime_frames *frames = BEE_CONTAINER_OF(host, struct bee_runtime_frames, host);
	struct bee_file *file = code->owner;

	if (file->key.kind != BEE_FILE_ELF)
		return false;
	if (!file->is_loaded)
		bee_files_load(frames->tasks->files, file);
	if (!file->elf)
		return false;
	*out = (struct bee_image){ .path = file->path,
				   .elf = file->elf,
				   .arch = bee_arch_of_file(file->elf) };
	return out->arch && place_image(code, out);
}

static bool find_export(struct bee_runtime_host *host, const struct bee_image *image,
			const char *name, struct bee_exported *out)
{
	(void)host;
	return bee_elf_export(image->elf, name, out);
}

void bee_runtime_frames_start(struct bee_runtime_frames *frames, struct bee_tasks *tasks,
			      bool follows_all, uint64_t clock_offset_ns)
{
	*frames = (struct bee_runtime_frames){ .host = { .read = read_memory,
							 .read_words = read_words,
							 .inner_tid = find_inner_tid,
							 .code = list_code,
							 .path = path_of,
							 .open_image = open_image,
							 .find_export = find_export,
							 .unwinder = tasks->files->unwinder },
					       .tasks = tasks,
					       .follows_all = follows_all };
	frames->runtimes = bee_runtimes_create(&frames->host, clock_offset_ns);
	tasks->destroy_target = bee_target_destroy;
}

void bee_runtime_frames_free(struct bee_runtime_frames *frames)
{
	bee_runtimes_destroy(frames->runtimes);
	frames->runtimes = NULL;
}

static void drop_target(struct bee_process *process)
{
	bee_target_destroy(process->target);
	process->target = NULL;
}

struct bee_target *bee_runtime_frames_target(struct bee_runtime_frames *frames,
					     struct bee_process *process)
{
	if (!process->target)
		process->target = bee_target_create(frames->runtimes, process->pid, process);
	return process->target;
}

static bool examine(struct bee_runtime_frames *frames, struct bee_process *process,
		    const struct bee_code *code)
{
	struct bee_file *file = code->owner;
	bool had_target = process->target, is_being_unwound = file->is_loaded;

	file->is_no_runtime = !bee_target_examine(bee_runtime_frames_target(frames, process), code);
	if (file->elf && !is_being_unwound)
		bee_elf_rest(file->elf);
	if (!had_target && !bee_target_has_runtime(process->target))
		drop_target(process);
	return !file->is_no_runtime;
}

static void judge(struct bee_space *space)
{
	space->verdict = BEE_SPACE_NO_RUNTIME;
	bee_vec_for_each(code, &space->code)
		if (code->rules && !((struct bee_file *)code->owner)->is_no_runtime)
			space->verdict = BEE_SPACE_MAY_HAVE_RUNTIME;
}

bool bee_runtime_frames_search(struct bee_runtime_frames *frames, struct bee_process *process,
			       const struct bee_unwound *unwound)
{
	const struct bee_user_frame *frame = unwound->frames, *end = frame + unwound->nr_frames;
	bool has_found = false;

	if (process->space.verdict == BEE_SPACE_NO_RUNTIME && !unwound->may_lack_rules)
		return false;
	for (; frames->runtimes && frame < end; frame = bee_frame_in_other_code(frame, end))
		if (!frame->runtime_frame &&
		    !((struct bee_file *)frame->code->owner)->is_no_runtime &&
		    !(process->target && bee_target_knows(process->target, frame->address)))
			has_found |= examine(frames, process, frame->code);
	if (process->space.verdict == BEE_SPACE_UNJUDGED)
		judge(&process->space);
	return has_found;
}

static void follow_mapping(struct bee_runtime_frames *frames, struct bee_process *process,
			   uint64_t start)
{
	size_t index = bee_space_first_after(&process->space, start);
	const struct bee_code *code = &process->space.code.at[index];

	if (index == process->space.code.len ||
	    !(frames->follows_all || process->details.flags & BEE_PROCESS_FOLLOWED))
		return;

	const struct bee_file *file = code->owner;

	if (!file->is_no_runtime && bee_may_be_runtime(file->path))
		examine(frames, process, code);
}

static void follow_fork(struct bee_runtime_frames *frames, struct bee_process *child,
			const struct bee_sideband_event *event)
{
	const struct bee_process *parent =
		bee_map_get_ptr(&frames->tasks->processes, event->parent.pid);

	if (event->pid != event->tid || !parent || parent == child || !parent->target)
		return;
	drop_target(child);
	child->target = bee_target_fork(parent->target, event->parent.tid, child->pid, child,
					event->time_ns);
}

static void follow_exec(struct bee_process *process, struct bee_thread *thread)
{
	if (process->target)
		bee_target_withdraw(process->target);
	drop_target(process);
	if (!thread)
		return;
	free(thread->runtime_name);
	thread->runtime_name = NULL;
}

void bee_runtime_frames_follow(struct bee_runtime_frames *frames,
			       const struct bee_sideband_event *event)
{
	if (!frames->runtimes)
		return;
	/* Any process may have run another program meanwhile. The snapshot that follows tells. */
	if (event->type == BEE_SIDEBAND_LOSS)
		bee_map_for_each(entry, &frames->tasks->processes)
			drop_target(bee_map_pointer(entry->value));

	struct bee_process *process = bee_map_get_ptr(&frames->tasks->processes, event->pid);

	if (!process)
		return;
	if (event->type == BEE_SIDEBAND_MAP)
		follow_mapping(frames, process, event->map.start);
	else if (event->type == BEE_SIDEBAND_FORK)
		follow_fork(frames, process, event);
	else if (event->type == BEE_SIDEBAND_EXEC)
		follow_exec(process, bee_tasks_find(frames->tasks, event->tid));
	else if (event->type == BEE_SIDEBAND_EXIT && process->target)
		bee_target_forget_thread(process->target, event->tid);
}

static void write_lack(struct bee_writer *writer, struct bee_thread *thread, uint64_t time_ns,
		       const struct bee_lacking *lacking)
{
	struct bee_event event = {
		.type = BEE_EVENT_RUNTIME_LACK,
		.time_ns = time_ns,
		.runtime_lack = { .thread = bee_list_thread(writer, thread, time_ns),
				  .language = lacking->language,
				  .lack = lacking->lack,
				  .version = bee_writer_text(writer, lacking->version) },
	};

	bee_writer_event(writer, &event);
}

const struct bee_splice *bee_runtime_frames_splice(struct bee_writer *writer,
						   struct bee_thread *thread,
						   const struct bee_splice_input *input)
{
	struct bee_target *target = thread->process->target;
	const struct bee_splice *splice = bee_target_splice(target, input);

	if (splice->thread_name) {
		free(thread->runtime_name);
		thread->runtime_name = bee_strdup(splice->thread_name);
		thread->capture_id.segment = 0;
		bee_list_thread(writer, thread, input->time_ns);
	}
	for (size_t i = 0; i < splice->nr_lacks; i++)
		if (!bee_target_has_told(target, &splice->lacks[i], bee_writer_segment(writer)))
			write_lack(writer, thread, input->time_ns, &splice->lacks[i]);
	return splice;
}

static uint32_t list_language(struct bee_runtime_frames *frames, struct bee_writer *writer,
			      enum bee_language language)
{
	struct bee_listed_language *listed = &frames->languages[language];

	if (listed->segment == bee_writer_segment(writer))
		return listed->id;

	char *path = bee_format("[%s]", bee_language_name(language));

	listed->serial = listed->serial ?: bee_files_new_serial(frames->tasks->files);
	listed->segment = bee_writer_segment(writer);
	listed->id = bee_writer_file(writer,
				     &(struct bee_file_info){ .serial = listed->serial,
							      .kind = BEE_FILE_RUNTIME,
							      .path = bee_writer_text(writer, path),
							      .language = language });
	free(path);
	return listed->id;
}

static void write_name(struct bee_writer *writer, uint32_t id,
		       const struct bee_spliced_frame *spliced)
{
	const struct bee_routine *routine = spliced->frame.routine;
	char *unknown = bee_format("[unknown %s]", bee_language_name(spliced->language));
	struct bee_name_info name = {
		.frame = id,
		.function = bee_writer_text(writer, routine ? routine->function : unknown),
		.source = routine ? bee_writer_text(writer, routine->source) : 0,
		.line = routine ? spliced->frame.line : 0,
		.flags = (routine ? 0 : BEE_NAME_UNKNOWN) |
			 (spliced->frame.is_inlined ? BEE_NAME_INLINED_IN_CALLER : 0),
	};

	bee_writer_name(writer, &name);
	free(unknown);
}

/* Its offset is a hash of its name, and so the same in every segment, with no table to keep. */
uint32_t bee_runtime_frames_write(struct bee_runtime_frames *frames, struct bee_writer *writer,
				  const struct bee_spliced_frame *spliced)
{
	const struct bee_runtime_frame *frame = &spliced->frame;
	uint64_t hash = frame->routine ? bee_hash_u64(frame->routine->hash) + 2ULL * frame->line :
					 0;
	bool is_new;
	uint32_t id = bee_writer_frame(writer, list_language(frames, writer, spliced->language),
				       (hash + frame->is_inlined) & FRAME_ID_MASK, &is_new);

	if (is_new)
		write_name(writer, id, spliced);
	return id;
}
