// SPDX-License-Identifier: GPL-2.0-or-later
/* Matches the native frames of an interpreter's loop with its runs. */
#include "runtimes/loops.h"

#define MAX_FRAMES_TO_LOOP 4
#define MIN_INSTRUCTION_BYTES 4

/* Compilers move parts of the loop away from its symbol. Its caller and its frame's size still tell. */
static bool is_loop(struct bee_loop *loop, const struct bee_runtime_stack *stack, size_t index)
{
	const struct bee_user_frame *frame = &stack->native->frames[index];
	bool is_named = bee_exported_holds(&loop->function, frame->address);

	if (index + 1 == stack->native->nr_frames ||
	    !bee_runtime_holds(stack->runtime, frame->address))
		return is_named;

	struct bee_loop_site site = { .address = frame[1].address,
				      .frame_bytes = frame[1].sp - frame->sp };

	for (size_t i = 0; i < BEE_MIN(loop->nr_sites, BEE_MAX_LOOP_SITES); i++)
		if (loop->sites[i].address == site.address &&
		    loop->sites[i].frame_bytes == site.frame_bytes)
			return true;
	/* The innermost frame may be only half made. */
	if (is_named && index)
		loop->sites[loop->nr_sites++ % BEE_MAX_LOOP_SITES] = site;
	return is_named;
}

size_t bee_loop_next(struct bee_loop *loop, const struct bee_runtime_stack *stack, size_t index)
{
	while (index < stack->native->nr_frames && !is_loop(loop, stack, index))
		index++;
	return BEE_MIN(index, stack->native->nr_frames);
}

bool bee_loop_find_pc(struct bee_runtime_stack *stack, uint64_t start, uint64_t end, uint64_t *out)
{
	const struct bee_arch *arch = stack->runtime->arch;

	bee_stack_forbid_memo(stack);
	for (size_t frame = 0; frame < MAX_FRAMES_TO_LOOP; frame++) {
		for (unsigned int reg = 0; reg < arch->nr_regs; reg++) {
			*out = stack->copy->regs[reg];
			if (arch->callee_saved >> reg & 1 &&
			    (frame ? bee_stack_register(stack, frame, reg, out) :
				     stack->copy->valid_regs >> reg & 1) &&
			    *out >= start && *out <= end && *out % MIN_INSTRUCTION_BYTES == 0)
				return true;
		}
	}
	return false;
}

/* The innermost frame that is the runtime's own; or @end. */
static size_t find_own_frame(const struct bee_runtime_stack *stack, size_t end)
{
	size_t index = 0;

	while (index < end &&
	       !bee_runtime_holds(stack->runtime, stack->native->frames[index].address))
		index++;
	return index;
}

bool bee_loop_first(struct bee_loop *loop, const struct bee_runtime_stack *stack, size_t nr_runs,
		    bool is_whole, size_t *out)
{
	const struct bee_unwound *native = stack->native;
	size_t nr_loops = 0;

	*out = bee_loop_next(loop, stack, 0);
	for (size_t i = *out; i < native->nr_frames; i = bee_loop_next(loop, stack, i + 1))
		nr_loops++;
	if (!is_whole || nr_loops == nr_runs ||
	    (nr_loops < nr_runs && bee_stop_lacks_root(native->stop)))
		return true;
	/* The innermost call of the loop has let go of its run. */
	if (nr_loops == nr_runs + 1) {
		*out = bee_loop_next(loop, stack, *out + 1);
		return true;
	}

	/* Or the loop has yet to be called for it. */
	size_t outer = *out;

	*out = find_own_frame(stack, outer);
	return nr_loops + 1 == nr_runs && *out < outer;
}
