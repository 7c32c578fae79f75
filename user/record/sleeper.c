// SPDX-License-Identifier: GPL-2.0-or-later
#include "record/sleeper.h"

#include "record/procfs.h"

#define RED_ZONE_BYTES 128
/* /proc/PID/stack ends here without saying so. */
#define PROC_STACK_FRAMES 64

/* A page at a time and only as far as the walk asks, since reading faults pages in. */
static void unwind_memory(struct bee_translator *translator, struct bee_thread *thread,
			  struct bee_user_state *state)
{
	struct bee_stacks *stacks = &translator->stacks;
	uint64_t sp = state->regs[bee_abi_layouts[state->abi].sp],
		 page = translator->machine.page_size;
	struct bee_memory piece = { BEE_MAX(sp - RED_ZONE_BYTES, sp - sp % page) };
	struct bee_buf copy = { 0 };

	state->pieces = &piece;
	state->nr_pieces = 1;
	do {
		size_t size = (size_t)(page - (piece.address + piece.size) % page);

		bee_vec_reserve(&copy, piece.size + size);
		piece.bytes = copy.at;
		if (bee_proc_read_memory(thread->process->pid, thread->tid,
					 piece.address + piece.size, copy.at + piece.size, size))
			piece.size += size;
		else
			state->when_missing = BEE_STOP_UNREADABLE;
		bee_space_unwind(&thread->process->space, stacks->files, state, NULL,
				 stacks->unwound);
	} while (stacks->unwound->stop == BEE_STOP_COPY_LIMIT &&
		 piece.size < translator->config->stack_bytes);
	state->pieces = NULL;
	free(copy.at);
}

static void unwind_user_stack(struct bee_translator *translator, const struct bee_device *device,
			      struct bee_thread *thread)
{
	struct bee_user_state state = { .address_mask = device->info.address_mask,
					.when_missing = BEE_STOP_COPY_LIMIT };
	struct bee_thread_regs regs;

	translator->stacks.unwound->nr_frames = 0;
	translator->stacks.unwound->stop = BEE_STOP_KERNEL_ONLY;
	if (!bee_device_thread_regs(device, thread->tid, &regs) || regs.abi > BEE_ABI_ARM)
		return;
	state.abi = regs.abi;
	state.valid_regs = regs.valid_regs;
	memcpy(state.regs, regs.regs, sizeof(state.regs));
	unwind_memory(translator, thread, &state);
}

/* "[<0>] function+0x6e/0x150 [module]". 0 for a line that names nothing. */
static uint32_t parse_kernel_frame(struct bee_translator *translator, char *line)
{
	char *function = strstr(line, "] "), *offset = function ? strchr(function, '+') : NULL;

	if (!offset)
		return 0;

	char *module = strchr(offset, '[');

	*offset = 0;
	if (module) {
		module++;
		module[strcspn(module, " ]")] = 0;
	}
	return bee_kernel_frame_by_name(&translator->stacks.kernel, translator->writer, module,
					function + 2);
}

static uint32_t write_stack(struct bee_translator *translator, const struct bee_device *device,
			    struct bee_thread *thread)
{
	struct bee_unwound *unwound = translator->stacks.unwound;
	uint32_t frames[PROC_STACK_FRAMES + 1];
	struct bee_buf text = { 0 };
	size_t nr_frames = 0;
	char *rest;

	bee_proc_read(thread->tid, "stack", &text);
	for (char *line = strtok_r(bee_buf_text(&text), "\n", &rest);
	     line && nr_frames < PROC_STACK_FRAMES; line = strtok_r(NULL, "\n", &rest)) {
		frames[nr_frames] = parse_kernel_frame(translator, line);
		nr_frames += frames[nr_frames] != 0;
	}
	free(text.at);
	unwind_user_stack(translator, device, thread);
	if (nr_frames == PROC_STACK_FRAMES) {
		frames[nr_frames++] =
			bee_kernel_gap_frame(&translator->stacks.kernel, translator->writer);
		unwound->stop = BEE_STOP_DEPTH;
	}

	uint32_t stack = bee_stacks_write_unwound(&translator->stacks, translator->writer);

	while (nr_frames--)
		stack = bee_writer_call(translator->writer, stack, frames[nr_frames]);
	return stack;
}

void bee_find_wait(struct bee_translator *translator, const struct bee_device *device,
		   struct bee_thread *thread)
{
	/* In the order of enum bee_thread_state, from BEE_THREAD_RUNNABLE on. */
	static const char letters[] = "RSDTtXZPI";
	uint32_t flags = thread->process->details.flags;
	struct bee_proc_stat stat;
	const char *letter;

	if (thread->has_been_scheduled || !bee_proc_stat(thread->tid, &stat) || !stat.state ||
	    !(letter = strchr(letters, stat.state)))
		return;
	thread->wait =
		(struct bee_wait){ true, (uint8_t)(BEE_THREAD_RUNNABLE + (letter - letters)) };
	if (strchr("RXZ", stat.state) ||
	    !(translator->machine.recorded & BEE_RECORDED_OFFCPU_STACKS) ||
	    !(flags & BEE_PROCESS_FOLLOWED) || flags & BEE_PROCESS_RECORDER)
		return;
	thread->wait.stack = write_stack(translator, device, thread);
}
