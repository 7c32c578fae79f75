// SPDX-License-Identifier: GPL-2.0-or-later
#include "record/stacks.h"

#include "record/opener.h"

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
}

static uint32_t file_id(struct bee_writer *writer, struct bee_file *file)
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

static uint32_t write_user_frames(const struct bee_unwound *unwound, struct bee_writer *writer,
				  uint32_t stack)
{
	for (size_t i = unwound->nr_frames; i--;) {
		const struct bee_code *code = unwound->frames[i].code;
		uint64_t offset = unwound->frames[i].address - code->start + code->file_offset;
		uint32_t frame =
			bee_writer_frame(writer, file_id(writer, code->owner), offset, NULL);

		stack = bee_writer_call(writer, stack, frame);
	}
	return stack;
}

static uint32_t write_kernel_frames(struct bee_stacks *stacks, struct bee_writer *writer,
				    uint32_t stack)
{
	const struct bee_stack *header = stacks->record.header;

	if (header->flags & BEE_STACK_KERNEL_CUT)
		stack = bee_writer_call(writer, stack,
					bee_kernel_gap_frame(&stacks->kernel, writer));
	for (size_t i = header->nr_kernel_frames; i--;) {
		/* A return address may lie past the end of the function that made the call. */
		bool is_return = i || !(header->flags & BEE_STACK_KERNEL_PC);
		uint64_t address = stacks->record.kernel_frames[i] - is_return;

		stack = bee_writer_call(writer, stack,
					bee_kernel_frame(&stacks->kernel, writer, address));
	}
	return stack;
}

uint32_t bee_stacks_write(struct bee_stacks *stacks, struct bee_writer *writer,
			  struct bee_process *process, struct bee_cursor cur)
{
	const struct bee_stack_record *record = &stacks->record;
	struct bee_unwound *unwound = stacks->unwound;

	if (!bee_stack_record_parse(cur, &stacks->record))
		return 0;
	unwound->nr_frames = 0;
	unwound->stop = record->user.when_missing;
	if (record->user.abi != BEE_ABI_NONE)
		bee_space_unwind(&process->space, stacks->files, &record->user, NULL, unwound);
	if (record->header->flags & BEE_STACK_KERNEL_CUT && !bee_stop_is_cut(unwound->stop))
		unwound->stop = record->header->nr_kernel_frames == BEE_MAX_KERNEL_FRAMES ?
					BEE_STOP_DEPTH :
					BEE_STOP_NO_RULE;

	uint32_t stack = write_user_frames(unwound, writer, bee_writer_root(writer, unwound->stop));

	return write_kernel_frames(stacks, writer, stack);
}
