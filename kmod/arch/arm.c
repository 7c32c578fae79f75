// SPDX-License-Identifier: GPL-2.0-only
#include "arch/arch.h"

#include <asm/stacktrace.h>

#include "arch/walk.h"

bool bee_arch_user_regs(struct pt_regs *regs, struct bee_user_regs *out)
{
	const struct pt_regs *user = regs && user_mode(regs) ? regs : task_pt_regs(current);

	if (!user_mode(user))
		return false;
	/* r0 to r15, and the cpsr. */
	for (out->count = 0; out->count < 17; out->count++)
		out->values[out->count] = user->uregs[out->count];
	out->abi = BEE_ABI_ARM;
	out->valid = BIT_ULL(out->count) - 1;
	out->sp = user->ARM_sp;
	out->fp = 0; /* Compilers and instruction sets each lay out their frames differently. */
	out->thread_pointer = current_thread_info()->tp_value[0];
	out->word_bytes = 4;
	out->red_zone_bytes = 0;
	return true;
}

#ifdef BEE_HAVE_ARM_WALK_BY_ADDRESS
static bool add_frame(void *walk, unsigned long address)
{
	return bee_walk_add(walk, address);
}
#else
static int add_frame(struct stackframe *frame, void *walk)
{
	return !bee_walk_add(walk, frame->pc);
}
#endif

unsigned int bee_arch_kernel_stack(struct pt_regs *regs, u64 *frames, unsigned int max,
				   bool *is_whole)
{
	struct bee_walk walk = { .frames = frames, .max = max };
	struct stackframe frame;

	arm_get_current_stackframe(regs, &frame);
	if (BEE_ARCH_CAN_WALK)
		walk_stackframe(&frame, add_frame, &walk);
	else
		bee_walk_add(&walk, frame.pc);
	*is_whole = BEE_ARCH_CAN_WALK && walk.count < max;
	return walk.count;
}

u64 bee_arch_address_mask(void)
{
	return U32_MAX;
}
