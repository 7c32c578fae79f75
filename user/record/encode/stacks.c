// SPDX-License-Identifier: GPL-2.0-or-later
/* Unwinds stacks or looks up their addresses, and writes their frames. */
#include "record/encode/stacks.h"

/* Beyond every file, so that no symbol is ever found for a frame that came as a name. */
#define FIRST_NAMED_OFFSET ((uint64_t)1 << 40)
#define MAX_WALKER_TRIES 6
#define FRAMES_IN_GROUP 16

void bee_stacks_init(struct bee_stacks *stacks, struct bee_files *files, struct bee_host *host)
{
	*stacks = (struct bee_stacks){ .files = files, .unwound = bee_new(struct bee_unwound) };
	stacks->recent_frames =
		bee_alloc(1 << BEE_RECENT_FRAME_BITS, sizeof(*stacks->recent_frames));
	bee_kernel_frames_init(&stacks->kernel, files, host);
}

void bee_stacks_free(struct bee_stacks *stacks)
{
	bee_kernel_frames_free(&stacks->kernel);
	bee_runtime_frames_free(&stacks->runtime_frames);
	free(stacks->unwound);
	free(stacks->recent_frames);
	bee_deferrer_free(&stacks->deferrer);
	bee_intern_free(&stacks->paths);
	bee_intern_free(&stacks->functions);
	bee_map_free(&stacks->path_serials);
}

uint32_t bee_describe_file(struct bee_writer *writer, const struct bee_file *file)
{
	struct bee_file_info info = { .serial = file->serial, .kind = (uint32_t)file->key.kind };

	info.path = bee_writer_text(writer, file->path);
	if (file->key.kind == BEE_FILE_JIT)
		info.generator = file->generator;
	if (file->elf) {
		const uint8_t *build_id;
		size_t size = bee_elf_build_id(file->elf, &build_id);

		info.build_id = bee_writer_bytes(writer, build_id, size);
		info.size = file->key.size;
		info.mtime_ns = file->key.mtime_ns;
	}
	return bee_writer_file(writer, &info);
}

uint32_t bee_list_file(struct bee_writer *writer, struct bee_file *file)
{
	if (file->segment == bee_writer_segment(writer))
		return file->id;
	/* Now, since some runtimes remove their map as they exit. */
	if (file->key.kind == BEE_FILE_JIT)
		bee_open_jit_map(file);
	file->segment = bee_writer_segment(writer);
	return file->id = bee_describe_file(writer, file);
}

/* A frame may be in either of two neighbouring slots. Leaves it in @recent, the one tried first. */
static __attribute__((noinline)) void recall_native(struct bee_recent_frame *recent_frames,
						    struct bee_recent_frame *recent,
						    struct bee_writer *writer, uint32_t caller,
						    const struct bee_user_frame *frame,
						    uint32_t fold)
{
	struct bee_recent_frame *other = &recent_frames[(recent - recent_frames) ^ 1];
	struct bee_file *file = frame->code->owner;
	struct bee_recent_frame wanted = {
		.caller_and_file = bee_pair(caller | fold, file->serial),
		.offset = frame->address - frame->code->start + frame->code->file_offset,
		.stack = other->stack,
		.segment = bee_writer_segment(writer),
	};

	if (memcmp(other, &wanted, sizeof(wanted)) != 0) {
		uint32_t id =
			bee_writer_frame(writer, bee_list_file(writer, file), wanted.offset, NULL);

		wanted.stack = bee_writer_call(writer, caller, id + fold);
	}
	if (recent->segment == wanted.segment)
		*other = *recent;
	*recent = wanted;
}

/* Gives the stack of @frame under @caller. @fold is 0 or BEE_FOLDED_FRAME. */
static BEE_ALWAYS_INLINE uint32_t add_native(struct bee_recent_frame *recent_frames,
					     struct bee_writer *writer, uint32_t segment,
					     uint32_t caller, const struct bee_user_frame *frame,
					     uint32_t fold)
{
	const struct bee_code *code = frame->code;
	struct bee_file *file = code->owner;
	uint64_t offset = frame->address - code->start + code->file_offset;
	uint64_t key = bee_pair(caller | fold, file->serial);
	uint32_t hash = ((uint32_t)offset + caller * 0x01000193U) * 0x9e3779b1U;
	struct bee_recent_frame *recent = &recent_frames[hash >> (32 - BEE_RECENT_FRAME_BITS)];

	if (BEE_UNLIKELY(recent->caller_and_file != key || recent->offset != offset ||
			 recent->segment != segment))
		recall_native(recent_frames, recent, writer, caller, frame, fold);
	return recent->stack;
}

/* Runtimes' frames go by a @key, as if in a file with the serial 0. */
static inline struct bee_recent_frame *slot_of_named(struct bee_stacks *stacks, uint32_t caller,
						     uint64_t key)
{
	uint32_t hash = ((uint32_t)key + caller) * 0x9e3779b1U;

	return &stacks->recent_frames[hash >> (32 - BEE_RECENT_FRAME_BITS)];
}

static inline bool is_recent(const struct bee_recent_frame *recent, uint32_t segment,
			     uint32_t caller, uint64_t key)
{
	return recent->caller_and_file == bee_pair(caller, 0) && recent->offset == key &&
	       recent->segment == segment;
}

static void keep_recent(struct bee_recent_frame *recent, uint32_t segment, uint32_t caller,
			uint64_t key, uint32_t stack)
{
	*recent = (struct bee_recent_frame){ .caller_and_file = bee_pair(caller, 0),
					     .offset = key,
					     .stack = stack,
					     .segment = segment };
}

static BEE_ALWAYS_INLINE uint32_t add_named(struct bee_stacks *stacks, struct bee_writer *writer,
					    uint32_t segment, uint32_t caller,
					    const struct bee_runtime_frame *frame,
					    enum bee_language language, uint64_t key)
{
	struct bee_recent_frame *recent = slot_of_named(stacks, caller, key);

	if (BEE_UNLIKELY(!is_recent(recent, segment, caller, key))) {
		uint32_t id = bee_runtime_frames_write(
			&stacks->runtime_frames, writer,
			&(struct bee_spliced_frame){ .frame = *frame, .language = language });

		keep_recent(recent, segment, caller, key, bee_writer_call(writer, caller, id));
	}
	return recent->stack;
}

static BEE_ALWAYS_INLINE uint32_t add_replaced(struct bee_stacks *stacks, struct bee_writer *writer,
					       uint32_t segment, uint32_t caller,
					       const struct bee_user_frame *frame)
{
	const struct bee_replacement *shown = &stacks->splice->replacements[frame->runtime_frame];

	return add_named(stacks, writer, segment, caller, &shown->frame,
			 stacks->splice->replacing_language, shown->key);
}

static bool is_group(const uint8_t *fates)
{
	uint8_t replaced[FRAMES_IN_GROUP];

	memset(replaced, BEE_FATE_REPLACED, sizeof(replaced));
	return memcmp(fates, replaced, sizeof(replaced)) == 0;
}

/*
 * Deep stacks share long stretches, so a group of frames is looked up as one. Its key is made of
 * their names, not of their addresses, and so only a new segment outdates what is kept.
 */
static uint32_t add_group(struct bee_stacks *stacks, struct bee_writer *writer, uint32_t segment,
			  uint32_t caller, const struct bee_user_frame *frames)
{
	const struct bee_replacement *replacements = stacks->splice->replacements;
	uint32_t stack = caller;
	uint64_t key = 1;

	for (size_t i = 0; i < FRAMES_IN_GROUP; i += 2)
		key = (bee_hash_u64(key) + replacements[frames[i].runtime_frame].key) *
			      0x9e3779b97f4a7c15 +
		      replacements[frames[i + 1].runtime_frame].key;

	struct bee_recent_frame *recent = slot_of_named(stacks, caller, key);

	if (is_recent(recent, segment, caller, key))
		return recent->stack;
	for (size_t i = FRAMES_IN_GROUP; i--;)
		stack = add_replaced(stacks, writer, segment, stack, &frames[i]);
	keep_recent(recent, segment, caller, key, stack);
	return stack;
}

/* Adds the native frames below @end, down to @first, each as its fate has it. */
static uint32_t add_natives(struct bee_stacks *stacks, struct bee_writer *writer, uint32_t segment,
			    uint32_t stack, size_t first, size_t end)
{
	const struct bee_user_frame *frames = stacks->unwound->frames;
	const uint8_t *fates = stacks->splice->fates;

	while (end > first) {
		enum bee_fate fate = fates[--end];
		bool is_replaced = fate == BEE_FATE_REPLACED && stacks->splice->replacements;

		if (is_replaced && end + 1 - first >= FRAMES_IN_GROUP &&
		    is_group(&fates[end + 1 - FRAMES_IN_GROUP])) {
			end -= FRAMES_IN_GROUP - 1;
			stack = add_group(stacks, writer, segment, stack, &frames[end]);
		} else if (is_replaced) {
			stack = add_replaced(stacks, writer, segment, stack, &frames[end]);
		} else if (fate != BEE_FATE_DROPPED) {
			stack = add_native(stacks->recent_frames, writer, segment, stack,
					   &frames[end], fate ? BEE_FOLDED_FRAME : 0);
		}
	}
	return stack;
}

static uint32_t write_spliced(struct bee_stacks *stacks, struct bee_writer *writer)
{
	const struct bee_splice *splice = stacks->splice;
	enum bee_stop stop = splice->is_rooted ? BEE_STOP_ROOT : stacks->unwound->stop;
	uint32_t stack = bee_writer_root(writer, splice->is_cut ? splice->cut : stop);
	uint32_t segment = bee_writer_segment(writer);
	size_t end = splice->nr_native;

	for (size_t left = splice->frames.len; left--;) {
		const struct bee_spliced_frame *spliced = &splice->frames.at[left];

		if (spliced->native < end) {
			stack = add_natives(stacks, writer, segment, stack, spliced->native, end);
			end = spliced->native;
		}
		stack = add_named(stacks, writer, segment, stack, &spliced->frame,
				  spliced->language,
				  bee_runtime_frame_key(&spliced->frame, spliced->language));
	}
	return add_natives(stacks, writer, segment, stack, 0, end);
}

/* With no frames, if it was of other mappings or had another root. */
static struct bee_last_stack *last_stack_for(struct bee_stacks *stacks, uint32_t segment,
					     uint32_t root)
{
	uint32_t version = stacks->space_version;
	struct bee_last_stack *last = &stacks->last_stacks[version % BEE_LAST_STACKS];

	if (!version || last->space_version != version || last->segment != segment ||
	    last->root != root)
		last->len = 0;
	last->space_version = version;
	last->segment = segment;
	last->root = root;
	return last;
}

/* A program's stacks mostly begin as its last one did. */
static uint32_t write_unwound(struct bee_stacks *stacks, struct bee_writer *writer)
{
	if (stacks->splice)
		return write_spliced(stacks, writer);

	const struct bee_user_frame *first = stacks->unwound->frames;
	const struct bee_user_frame *frame = first + stacks->unwound->nr_frames;
	uint32_t stack = bee_writer_root(writer, stacks->unwound->stop),
		 segment = bee_writer_segment(writer);
	struct bee_last_stack *last = last_stack_for(stacks, segment, stack);
	struct bee_last_frame *kept = last->frames;
	const struct bee_last_frame *end = kept + BEE_MIN(last->len, stacks->unwound->nr_frames);
	struct bee_recent_frame *recent_frames = stacks->recent_frames;

	for (; kept < end && kept->address == frame[-1].address; frame--)
		stack = kept++->stack;
	while (frame > first) {
		stack = add_native(recent_frames, writer, segment, stack, --frame, 0);
		if (kept < last->frames + BEE_LAST_FRAMES)
			*kept++ = (struct bee_last_frame){ .address = frame->address,
							   .stack = stack };
	}
	last->len = (uint32_t)(kept - last->frames);
	return stack;
}

/* A stack with a hole among its kernel frames is not whole, however far the user frames reach. */
uint32_t bee_stacks_write_user(struct bee_stacks *stacks, struct bee_writer *writer,
			       const struct bee_kernel_stack *kernel)
{
	if (kernel->is_cut && !bee_stop_is_cut(stacks->unwound->stop))
		stacks->unwound->stop = kernel->len > BEE_MAX_KERNEL_FRAMES / 2 ?
						BEE_STOP_DEPTH :
						BEE_STOP_KERNEL_GAP;
	return write_unwound(stacks, writer);
}

/* False if no runtime has a walker, or if what that reads keeps changing. */
static bool unwind_with_walker(struct bee_stacks *stacks, struct bee_process *process,
			       uint64_t time_ns, const struct bee_user_state *copy,
			       struct bee_unwind_trail *trail)
{
	size_t turn = 0;

	for (unsigned int tries = 0; tries < MAX_WALKER_TRIES; tries++) {
		struct bee_walker *walker = bee_target_begin_walk(process->target, time_ns, &turn);

		if (!walker)
			return false;

		struct bee_user_state state = *copy;

		state.walker = walker;
		bee_space_unwind(&process->space, stacks->files, &state, trail, stacks->unwound);
		if (!bee_target_end_walk(process->target))
			continue;
		if (!bee_target_has_other_walker(process->target) ||
		    bee_has_walkers_frames(stacks->unwound))
			return true;
		turn++;
	}
	return false;
}

void bee_stacks_unwind(struct bee_stacks *stacks, struct bee_process *process, uint64_t time_ns,
		       const struct bee_user_state *copy, struct bee_unwind_trail *trail)
{
	stacks->unwound->nr_frames = 0;
	stacks->unwound->stop = copy->when_missing;
	stacks->unwound->lacked_tables = false;
	stacks->splice = NULL;
	stacks->space_version = process->target ? 0 : process->space.version;
	if (copy->abi != BEE_ABI_NONE &&
	    !(process->target && unwind_with_walker(stacks, process, time_ns, copy, trail)))
		bee_space_unwind(&process->space, stacks->files, copy, trail, stacks->unwound);
}

void bee_stacks_splice(struct bee_stacks *stacks, struct bee_writer *writer,
		       struct bee_thread *thread, struct bee_splice_input *input)
{
	if (!thread || !stacks->unwound->nr_frames)
		return;
	bee_runtime_frames_search(&stacks->runtime_frames, thread->process, stacks->unwound);
	if (!bee_target_has_runtime(thread->process->target))
		return;
	input->tid = thread->tid;
	input->native = stacks->unwound;
	stacks->splice = bee_runtime_frames_splice(writer, thread, input);
}

uint32_t bee_stacks_defer(struct bee_stacks *stacks, struct bee_writer *writer,
			  const struct bee_process *process, const struct bee_user_state *copy,
			  const struct bee_kernel_stack *kernel)
{
	if (!stacks->defers_unwinding || !copy->nr_pieces || kernel->is_cut ||
	    !bee_is_worth_deferring(stacks->unwound) ||
	    (stacks->splice && bee_splice_has_frames(stacks->splice)))
		return 0;
	if (stacks->unwound->stop == BEE_STOP_NO_RULE)
		stacks->unwound->stop = BEE_STOP_DEFERRED;
	return bee_defer(&stacks->deferrer, writer, write_unwound(stacks, writer), copy,
			 &process->space, stacks->files, bee_list_file);
}

uint32_t bee_stacks_add_kernel(struct bee_stacks *stacks, struct bee_writer *writer,
			       uint32_t user_stack, const struct bee_kernel_stack *kernel)
{
	const uint64_t *addresses = kernel->addresses;
	uint32_t stack = user_stack;
	size_t len = kernel->len;

	/* That frame is there only while another tracer listens too, and would split a wait in two. */
	if (len && !kernel->starts_at_pc &&
	    bee_kernel_is_probe_loop(&stacks->kernel, writer, addresses[0])) {
		addresses++;
		len--;
	}
	if (kernel->is_cut)
		stack = bee_writer_call(writer, stack,
					bee_kernel_gap_frame(&stacks->kernel, writer));
	while (len--) {
		bool is_return = len || !kernel->starts_at_pc;

		stack = bee_writer_call(writer, stack,
					bee_kernel_frame(&stacks->kernel, writer, addresses[len],
							 is_return));
	}
	return stack;
}

/* An address in no code shows that the chain has gone astray, so nothing beyond it is believed. */
static void look_up_addresses(struct bee_stacks *stacks, const struct bee_space *space,
			      const struct bee_raw_stack *stack)
{
	struct bee_unwound *unwound = stacks->unwound;

	stacks->splice = NULL;
	stacks->space_version = space->version;
	unwound->nr_frames = 0;
	unwound->stop = stack->len > BEE_MAX_FRAMES ? BEE_STOP_DEPTH : stack->stop;
	for (size_t i = 0; i < BEE_MIN(stack->len, BEE_MAX_FRAMES); i++) {
		/* A return address may lie past its function. On Arm, its low bit only says Thumb. */
		uint64_t address = stack->addresses[i];

		if (stacks->kernel.is_arm32)
			address &= ~(uint64_t)1;
		address -= i > 0;

		size_t index = bee_space_first_after(space, address);

		if (index == space->code.len || space->code.at[index].start > address) {
			unwound->stop = BEE_STOP_NO_MAPPING;
			return;
		}

		const struct bee_code *code = &space->code.at[index];
		struct bee_file *file = code->owner;

		if (!file->is_loaded)
			bee_files_load(stacks->files, file);
		unwound->frames[unwound->nr_frames++] =
			(struct bee_user_frame){ .code = code, .address = address };
	}
}

static uint32_t list_named_file(struct bee_stacks *stacks, struct bee_writer *writer,
				const struct bee_named_frame *frame)
{
	const char *path = frame->path ?: frame->kind == BEE_FILE_KERNEL ? "[kernel]" : "";
	uint64_t key = bee_pair(frame->kind + 1, bee_intern_text(&stacks->paths, path));
	struct bee_file_info info = { .serial = (uint32_t)bee_map_get(&stacks->path_serials, key),
				      .kind = frame->kind,
				      .path = bee_writer_text(writer, path) };

	if (!info.serial) {
		info.serial = bee_files_new_serial(stacks->files);
		bee_map_put(&stacks->path_serials, key, info.serial);
	}
	return bee_writer_file(writer, &info);
}

static uint32_t write_named_frame(struct bee_stacks *stacks, struct bee_writer *writer,
				  const struct bee_named_frame *frame)
{
	uint64_t offset = FIRST_NAMED_OFFSET + bee_intern_text(&stacks->functions, frame->function);
	bool is_new, is_known = offset > FIRST_NAMED_OFFSET;
	struct bee_name_info name = {
		.frame = bee_writer_frame(writer, list_named_file(stacks, writer, frame), offset,
					  &is_new),
		.flags = is_known ? 0 : BEE_NAME_UNKNOWN,
	};

	if (is_new) {
		name.function = bee_writer_text(writer, is_known ? frame->function : "[unknown]");
		bee_writer_name(writer, &name);
	}
	return name.frame;
}

static uint32_t write_names(struct bee_stacks *stacks, struct bee_writer *writer,
			    const struct bee_raw_stack *stack)
{
	uint32_t id =
		bee_writer_root(writer, stack->len > BEE_MAX_FRAMES ? BEE_STOP_DEPTH : stack->stop);

	for (size_t i = BEE_MIN(stack->len, BEE_MAX_FRAMES); i--;)
		id = bee_writer_call(writer, id,
				     write_named_frame(stacks, writer, &stack->names[i]));
	return id;
}

static uint32_t write_user_half(struct bee_stacks *stacks, struct bee_writer *writer,
				struct bee_process *process, struct bee_thread *thread,
				uint64_t time_ns, const struct bee_raw_stack *stack)
{
	uint32_t deferred = 0;

	if (stack->names)
		return write_names(stacks, writer, stack);
	if (stack->copy) {
		bee_stacks_unwind(stacks, process, time_ns, stack->copy, NULL);
		bee_stacks_splice(stacks, writer, thread,
				  &(struct bee_splice_input){ .time_ns = time_ns,
							      .copy = stack->copy });
		deferred = bee_stacks_defer(stacks, writer, process, stack->copy, &stack->kernel);
	} else {
		look_up_addresses(stacks, &process->space, stack);
	}
	return deferred ?: bee_stacks_write_user(stacks, writer, &stack->kernel);
}

uint32_t bee_stacks_write(struct bee_stacks *stacks, struct bee_writer *writer,
			  struct bee_process *process, struct bee_thread *thread, uint64_t time_ns,
			  const struct bee_raw_stack *stack)
{
	return bee_stacks_add_kernel(
		stacks, writer, write_user_half(stacks, writer, process, thread, time_ns, stack),
		&stack->kernel);
}
