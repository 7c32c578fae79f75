// SPDX-License-Identifier: GPL-2.0-or-later
#include "record/module/sleeper.h"

#include "process/procfs.h"

/* Only the pages that the walk asks for, since reading faults them in, and none outside the stack. */
static void unwind_memory(struct bee_translator *translator, struct bee_thread *thread,
			  const struct bee_sleeper *sleeper, struct bee_user_state *state)
{
	struct bee_stacks *stacks = &translator->stacks;
	size_t page = translator->machine.page_size;
	size_t max_pages = translator->config->stack_bytes / page + 1;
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
		bee_space_unwind(&thread->process->space, stacks->files, state, NULL,
				 stacks->unwound);
		address = stacks->unwound->missing_address;
	} while (stacks->unwound->stop == BEE_STOP_COPY_LIMIT && state->nr_pieces < max_pages);
	free(copy);
	free(pages);
}

/* 0 if the thread has gone. */
static uint32_t write_stack(struct bee_translator *translator, const struct bee_device *device,
			    struct bee_thread *thread)
{
	struct bee_user_state state = { .address_mask = device->info.address_mask,
					.when_missing = BEE_STOP_COPY_LIMIT };
	struct bee_thread_regs regs;
	struct bee_sleeper sleeper;
	uint64_t sp = 0;

	if (bee_device_thread_regs(device, thread->tid, &regs) && bee_arch_of_abi(regs.abi)) {
		state.abi = regs.abi;
		state.valid_regs = regs.valid_regs;
		memcpy(state.regs, regs.regs, sizeof(state.regs));
		sp = state.regs[bee_arch_of_abi(state.abi)->sp];
	}
	if (!bee_device_sleeper(device, thread->tid, sp, &sleeper))
		return 0;
	if (state.abi == BEE_ABI_NONE) {
		translator->stacks.unwound->nr_frames = 0;
		translator->stacks.unwound->stop = BEE_STOP_KERNEL_ONLY;
	} else {
		unwind_memory(translator, thread, &sleeper, &state);
	}
	return bee_stacks_write_sleeper(&translator->stacks, translator->writer, &sleeper);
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
