// SPDX-License-Identifier: GPL-2.0-or-later
#include "record/module/stacks.h"

#include "process/opener.h"

/* Past this, the ids of known stacks are worked out afresh. */
#define MAX_KNOWN_STACKS 40000

void bee_stacks_init(struct bee_stacks *stacks, struct bee_files *files, uint64_t address_mask)
{
	*stacks = (struct bee_stacks){ files, .record.user.address_mask = address_mask };
	stacks->unwound = bee_new(struct bee_unwound);
	bee_kernel_frames_init(&stacks->kernel, files);
}

void bee_stacks_free(struct bee_stacks *stacks)
{
	bee_kernel_frames_free(&stacks->kernel);
	bee_vec_free(&stacks->record.pieces);
	free(stacks->unwound);
	bee_deferrer_free(&stacks->deferrer);
	bee_memos_free(&stacks->memos);
	bee_vec_for_each(memo, &stacks->kernel_memos)
		free(memo->frames);
	bee_vec_free(&stacks->kernel_memos);
	bee_map_free(&stacks->user_stacks);
	bee_map_free(&stacks->whole_stacks);
}

uint32_t bee_list_file(struct bee_writer *writer, struct bee_file *file)
{
	if (file->segment == bee_writer_segment(writer))
		return file->id;

	struct bee_file_info info = { file->serial, (uint32_t)file->key.kind };

	info.path = bee_writer_text(writer, file->path);
	if (file->elf) {
		const uint8_t *build_id;
		size_t size = bee_elf_build_id(file->elf, &build_id);

		info.build_id = bee_writer_bytes(writer, build_id, size);
		info.size = file->key.size;
		info.mtime_ns = file->key.mtime_ns;
	}
	/* Now, since some runtimes remove their map as they exit. */
	if (file->key.kind == BEE_FILE_JIT)
		bee_open_jit_map(file);
	file->segment = bee_writer_segment(writer);
	return file->id = bee_writer_file(writer, &info);
}

static uint32_t write_unwound(const struct bee_stacks *stacks, struct bee_writer *writer)
{
	const struct bee_unwound *unwound = stacks->unwound;
	uint32_t stack = bee_writer_root(writer, unwound->stop);

	for (size_t i = unwound->nr_frames; i--;) {
		const struct bee_code *code = unwound->frames[i].code;
		uint64_t offset = unwound->frames[i].address - code->start + code->file_offset;
		uint32_t frame =
			bee_writer_frame(writer, bee_list_file(writer, code->owner), offset, NULL);

		stack = bee_writer_call(writer, stack, frame);
	}
	return stack;
}

/* A stack with a hole among its kernel frames is not whole, however far the user frames reach. */
static uint32_t write_user_half(struct bee_stacks *stacks, struct bee_writer *writer,
				const struct bee_stack *header)
{
	if (header->flags & BEE_STACK_KERNEL_CUT && !bee_stop_is_cut(stacks->unwound->stop))
		stacks->unwound->stop = header->nr_kernel_frames > BEE_MAX_KERNEL_FRAMES / 2 ?
						BEE_STOP_DEPTH :
						BEE_STOP_KERNEL_GAP;
	return write_unwound(stacks, writer);
}

/* Unless more bytes would only trade this cut for one at BEE_MAX_FRAMES. */
static void write_needed_bytes(const struct bee_stacks *stacks, struct bee_writer *writer,
			       uint64_t time_ns)
{
	const struct bee_user_state *user = &stacks->record.user;
	uint64_t needed = stacks->record.header->needed_kib * (uint64_t)BEE_KIB;
	uint64_t walked =
		stacks->unwound->missing_address - user->regs[bee_arch_of_abi(user->abi)->sp];

	if (walked < needed && stacks->unwound->nr_frames * needed < BEE_MAX_FRAMES * walked)
		bee_writer_event(writer,
				 &(struct bee_event){ .type = BEE_EVENT_DEEP_STACK,
						      .time_ns = time_ns,
						      .deep_stack.bytes = (uint32_t)needed });
}

/* Has the module copy, from now on, the stack that the last walk could not get to. */
static void ask_for_other_stacks(const struct bee_stacks *stacks, uint32_t pid)
{
	const struct bee_unwound *unwound = stacks->unwound;

	for (size_t i = 0; stacks->memos.device && i < unwound->nr_wanted_paths; i++) {
		struct bee_pointer_path path = unwound->wanted_paths[i];

		path.pid = pid;
		bee_device_set_pointer_path(stacks->memos.device, &path);
	}
}

static uint32_t unwind_copy(struct bee_stacks *stacks, struct bee_writer *writer,
			    const struct bee_stack_source *source)
{
	const struct bee_user_state *user = &stacks->record.user;
	struct bee_unwind_trail trail;

	stacks->unwound->nr_frames = 0;
	stacks->unwound->stop = user->when_missing;
	if (user->abi != BEE_ABI_NONE)
		bee_space_unwind(&source->process->space, stacks->files, user,
				 source->may_repeat ? &trail : NULL, stacks->unwound);
	if (stacks->unwound->stop == BEE_STOP_STACK_SWITCH)
		ask_for_other_stacks(stacks, source->process->pid);
	if (stacks->unwound->stop == BEE_STOP_COPY_LIMIT && user->abi != BEE_ABI_NONE)
		write_needed_bytes(stacks, writer, source->time_ns);
	if (stacks->defers_unwinding && user->nr_pieces &&
	    bee_is_worth_deferring(stacks->unwound) &&
	    !(stacks->record.header->flags & BEE_STACK_KERNEL_CUT)) {
		if (stacks->unwound->stop == BEE_STOP_NO_RULE)
			stacks->unwound->stop = BEE_STOP_DEFERRED;
		return bee_defer(&stacks->deferrer, writer, write_unwound(stacks, writer), user,
				 &source->process->space, stacks->files, bee_list_file);
	}
	if (source->may_repeat && stacks->unwound->stop == BEE_STOP_ROOT)
		bee_memos_learn(&stacks->memos, user, &trail, source->time_ns);
	return write_user_half(stacks, writer, stacks->record.header);
}

static uint32_t unwind_memo(struct bee_stacks *stacks, struct bee_writer *writer,
			    const struct bee_stack_source *source, const struct bee_stack *header)
{
	struct bee_user_state user = { .address_mask = stacks->record.user.address_mask };

	if (!bee_memos_recall(&stacks->memos, header->user_memo, &user))
		return 0;
	bee_space_unwind(&source->process->space, stacks->files, &user, NULL, stacks->unwound);
	if (stacks->unwound->stop != BEE_STOP_ROOT)
		bee_memos_retire(&stacks->memos, header->user_memo, source->time_ns);
	return write_user_half(stacks, writer, header);
}

static inline uint32_t recall_user_half(struct bee_stacks *stacks, struct bee_writer *writer,
					const struct bee_stack_source *source,
					const struct bee_stack *header)
{
	uint64_t key = bee_pair(source->process->space.version, header->user_memo);
	bool is_plain = !(header->flags & BEE_STACK_KERNEL_CUT);
	uint32_t stack = is_plain ? (uint32_t)bee_map_get(&stacks->user_stacks, key) : 0;

	stacks->user_counts.hits++;
	bee_memos_touch(&stacks->memos, header->user_memo, source->time_ns);
	if (stack)
		return stack;
	stack = unwind_memo(stacks, writer, source, header);
	if (stack && is_plain && stacks->unwound->stop == BEE_STOP_ROOT)
		bee_map_put(&stacks->user_stacks, key, stack);
	return stack;
}

static uint32_t add_kernel_frames(struct bee_stacks *stacks, struct bee_writer *writer,
				  uint32_t stack, const uint64_t *frames, size_t nr_frames,
				  unsigned int flags)
{
	/* It is there only while another tracer listens too, and would split a wait in two. */
	if (nr_frames && !(flags & BEE_STACK_KERNEL_PC) &&
	    bee_kernel_is_probe_loop(&stacks->kernel, writer, frames[0])) {
		frames++;
		nr_frames--;
	}
	if (flags & BEE_STACK_KERNEL_CUT)
		stack = bee_writer_call(writer, stack,
					bee_kernel_gap_frame(&stacks->kernel, writer));
	while (nr_frames--) {
		bool is_return = nr_frames || !(flags & BEE_STACK_KERNEL_PC);

		stack = bee_writer_call(writer, stack,
					bee_kernel_frame(&stacks->kernel, writer, frames[nr_frames],
							 is_return));
	}
	return stack;
}

uint32_t bee_stacks_write_sleeper(struct bee_stacks *stacks, struct bee_writer *writer,
				  const struct bee_sleeper *sleeper)
{
	const struct bee_stack header = {
		.flags = (uint8_t)sleeper->flags,
		.nr_kernel_frames =
			(uint16_t)BEE_MIN(sleeper->nr_kernel_frames, BEE_MAX_KERNEL_FRAMES),
	};

	return add_kernel_frames(stacks, writer, write_user_half(stacks, writer, &header),
				 (const uint64_t *)sleeper->kernel_frames, header.nr_kernel_frames,
				 header.flags);
}

static inline struct bee_kernel_memo *kernel_memo_of(struct bee_stacks *stacks, uint32_t cpu,
						     const struct bee_stack *header)
{
	return bee_vec_slot(&stacks->kernel_memos,
			    (size_t)cpu * BEE_KERNEL_MEMOS + header->kernel_memo - 1);
}

static inline uint32_t add_kernel_memo(struct bee_stacks *stacks, struct bee_writer *writer,
				       uint32_t user_stack, const struct bee_kernel_memo *memo)
{
	uint64_t key = bee_pair(user_stack, memo->serial);
	uint32_t stack = (uint32_t)bee_map_get(&stacks->whole_stacks, key);

	if (stack || !user_stack || !memo->serial)
		return stack;
	stack = add_kernel_frames(stacks, writer, user_stack, memo->frames, memo->nr_frames, 0);
	bee_map_put(&stacks->whole_stacks, key, stack);
	return stack;
}

static void count_check(struct bee_memo_counts *counts, bool is_same)
{
	counts->checked++;
	counts->differed += !is_same;
}

static uint32_t add_kernel_half(struct bee_stacks *stacks, struct bee_writer *writer, uint32_t cpu,
				uint32_t user_stack)
{
	const struct bee_stack *header = stacks->record.header;
	const uint64_t *frames = stacks->record.kernel_frames;
	size_t size = header->nr_kernel_frames * sizeof(*frames);

	if (!header->kernel_memo)
		return add_kernel_frames(stacks, writer, user_stack, frames,
					 header->nr_kernel_frames, header->flags);

	struct bee_kernel_memo *memo = kernel_memo_of(stacks, cpu, header);

	if (header->flags & BEE_STACK_KERNEL_DEFINES) {
		free(memo->frames);
		*memo = (struct bee_kernel_memo){ ++stacks->last_kernel_serial,
						  header->nr_kernel_frames,
						  bee_memdup(frames, size) };
	} else {
		stacks->kernel_counts.hits++;
		if (size)
			count_check(&stacks->kernel_counts,
				    memo->nr_frames == header->nr_kernel_frames &&
					    memcmp(memo->frames, frames, size) == 0);
	}
	return add_kernel_memo(stacks, writer, user_stack, memo);
}

static uint32_t write_parsed(struct bee_stacks *stacks, struct bee_writer *writer,
			     const struct bee_stack_source *source)
{
	const struct bee_stack *header = stacks->record.header;
	uint32_t stack = header->user_memo ? recall_user_half(stacks, writer, source, header) :
					     unwind_copy(stacks, writer, source);

	if (header->user_memo && header->nr_pieces)
		count_check(&stacks->user_counts, stack == unwind_copy(stacks, writer, source));
	return stack ? add_kernel_half(stacks, writer, source->cpu, stack) : 0;
}

uint32_t bee_stacks_write(struct bee_stacks *stacks, struct bee_writer *writer,
			  const struct bee_stack_source *source, struct bee_cursor cur)
{
	const struct bee_stack *header = (const void *)cur.at;

	if (bee_cursor_left(&cur) < sizeof(*header))
		return 0;
	if (stacks->segment != bee_writer_segment(writer) ||
	    stacks->user_stacks.len + stacks->whole_stacks.len > MAX_KNOWN_STACKS) {
		stacks->segment = bee_writer_segment(writer);
		bee_map_free(&stacks->user_stacks);
		bee_map_free(&stacks->whole_stacks);
	}
	stacks->kernel_counts.stacks += source->may_repeat;
	stacks->user_counts.stacks += source->may_repeat && header->copy_end != BEE_COPY_NO_USER;
	/* Nearly every switch comes this way: two ids, and nothing to take apart. */
	if (bee_cursor_left(&cur) == sizeof(*header) && header->user_memo && !header->flags &&
	    header->kernel_memo - 1U < BEE_KERNEL_MEMOS) {
		stacks->kernel_counts.hits++;
		return add_kernel_memo(stacks, writer,
				       recall_user_half(stacks, writer, source, header),
				       kernel_memo_of(stacks, source->cpu, header));
	}
	return bee_stack_record_parse(cur, &stacks->record) ? write_parsed(stacks, writer, source) :
							      0;
}
