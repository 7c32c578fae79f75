// SPDX-License-Identifier: GPL-2.0-or-later
/* Unwinds a sleeping thread from the registers that the module gives, and from its memory. */
#include "record/module/sleeper_stack.h"

#include "process/procfs.h"
#include "record/module/stack_record.h"

static void splice(struct bee_encoder *encoder, struct bee_thread *thread,
		   const struct bee_user_state *state, uint64_t thread_pointer)
{
	struct bee_stacks *stacks = &encoder->stacks;
	struct bee_process *process = thread->process;
	struct bee_splice_input input = { .tid = thread->tid,
					  .copy = state,
					  .native = stacks->unwound };

	bee_runtime_frames_search(&stacks->runtime_frames, process, stacks->unwound);
	for (size_t lessons = 0; bee_target_has_runtime(process->target); lessons++) {
		input.words = bee_target_walk(process->target, thread->tid, state, thread_pointer);
		if (lessons == BEE_MAX_WALKS || !bee_target_learn(process->target, &input))
			break;
	}
	bee_stacks_splice(stacks, encoder->writer, thread, &input);
}

/* Only the pages that the walk asks for, since reading faults them in, and none outside the stack. */
static void unwind_memory(struct bee_encoder *encoder, struct bee_thread *thread,
			  const struct bee_sleeper *sleeper, struct bee_user_state *state,
			  uint64_t thread_pointer)
{
	struct bee_stacks *stacks = &encoder->stacks;
	size_t page = encoder->machine.page_size;
	size_t max_pages = encoder->config->stack_bytes / page + 1;
	struct bee_memory *pages = bee_alloc(max_pages, sizeof(*pages));
	uint8_t *copy = bee_alloc(max_pages, page);
	uint64_t address = sleeper->sp;

	state->pieces = pages;
	do {
		uint8_t *bytes = copy + state->nr_pieces * page;

		address -= address % page;
		if (address >= sleeper->stack_start && address < sleeper->stack_end &&
		    bee_proc_read_memory(thread->process->pid, thread->tid, address, bytes, page))
			pages[state->nr_pieces++] = (struct bee_memory){ .address = address,
									 .size = page,
									 .bytes = bytes };
		else
			state->when_missing = BEE_STOP_UNREADABLE;
		bee_stacks_unwind(stacks, thread->process, 0, state, NULL);
		address = stacks->unwound->missing_address;
	} while (stacks->unwound->stop == BEE_STOP_COPY_LIMIT && state->nr_pieces < max_pages);
	splice(encoder, thread, state, thread_pointer);
	free(copy);
	free(pages);
}

uint32_t bee_sleeper_stack(struct bee_encoder *encoder, const struct bee_device *device,
			   struct bee_thread *thread)
{
	struct bee_user_state state = { .address_mask = device->info.address_mask,
					.when_missing = BEE_STOP_COPY_LIMIT };
	struct bee_stacks *stacks = &encoder->stacks;
	struct bee_thread_regs regs;
	struct bee_sleeper sleeper;
	const struct bee_arch *arch = bee_device_thread_regs(device, thread->tid, &regs) ?
					      bee_arch_of_abi(regs.abi) :
					      NULL;

	if (!bee_device_sleeper(device, thread->tid, arch ? regs.regs[arch->sp] : 0, &sleeper))
		return 0;

	struct bee_kernel_stack kernel = bee_kernel_stack_of(
		(const uint64_t *)sleeper.kernel_frames,
		BEE_MIN(sleeper.nr_kernel_frames, BEE_MAX_KERNEL_FRAMES), sleeper.flags);

	if (!arch)
		return bee_stacks_write(stacks, encoder->writer, thread->process, thread, 0,
					&(struct bee_raw_stack){ .kernel = kernel,
								 .stop = BEE_STOP_KERNEL_ONLY });
	state.abi = regs.abi;
	state.valid_regs = regs.valid_regs;
	memcpy(state.regs, regs.regs, sizeof(state.regs));
	unwind_memory(encoder, thread, &sleeper, &state, regs.thread_pointer);
	return bee_stacks_add_kernel(stacks, encoder->writer,
				     bee_stacks_write_user(stacks, encoder->writer, &kernel),
				     &kernel);
}
