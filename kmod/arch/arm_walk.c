// SPDX-License-Identifier: GPL-2.0-only
/*
 * Kernel stacks on 32-bit Arm. For code outside the kernel's image, the EHABI unwinder takes a lock,
 * and prints a warning if it finds no table. Either can deadlock under a scheduler lock, so there a
 * walk starts above this module's frames, and ends at the first frame of any other.
 */
#include "arch/arch.h"

#include <linux/module.h>
#include <asm/stacktrace.h>

#include "arch/walk.h"

/* Entry code keeps up to this much below the saved user registers. */
#define ENTRY_FRAME_BYTES 16

struct arm_walk {
	struct bee_walk found;
	bool may_lock;
};

/* The image starts the linear map, with its text before its data. */
static bool is_in_image(unsigned long address)
{
	return address >= PAGE_OFFSET && address < (unsigned long)&init_task;
}

/* Generated code, such as BPF's, is in none. With interrupts off, no module can be freed. */
static bool is_in_module(unsigned long address)
{
	struct module *module;

	list_for_each_entry_rcu(module, &THIS_MODULE->list, list) {
		/* The list's head is in the kernel's own data, and is no module. */
		if (!virt_addr_valid(&module->list) && module->state == MODULE_STATE_LIVE &&
		    within_module_core(address, module))
			return true;
	}
	return false;
}

/* True if the unwinder may go on to this frame's caller. */
static bool add_address(void *data, unsigned long address)
{
	struct arm_walk *walk = data;

	return bee_walk_add(&walk->found, address) &&
	       (!IS_ENABLED(CONFIG_ARM_UNWIND) || is_in_image(address) ||
		(walk->may_lock && is_in_module(address)));
}

#ifdef BEE_HAVE_ARM_WALK_BY_ADDRESS
#define add_frame add_address
#else
static int add_frame(struct stackframe *frame, void *walk)
{
	return !add_address(walk, frame->pc);
}
#endif

/* True if it reached the root. The unwinder does not say why it stops, so look where it did. */
static bool walk_from(struct task_struct *task, struct pt_regs *regs, struct arm_walk *walk)
{
	unsigned long root = (unsigned long)task_pt_regs(task) - ENTRY_FRAME_BYTES;
	struct stackframe frame;

	arm_get_current_stackframe(regs, &frame);
	if (!BEE_ARCH_CAN_WALK) {
		bee_walk_add(&walk->found, frame.pc);
		return false;
	}
	walk_stackframe(&frame, add_frame, walk);
	return walk->found.count && walk->found.count < walk->found.max &&
	       (!IS_ENABLED(CONFIG_ARM_UNWIND) ||
		frame.sp - root <= ENTRY_FRAME_BYTES + sizeof(*regs));
}

unsigned int bee_arch_kernel_stack(struct pt_regs *regs, bool may_lock, u64 *frames,
				   unsigned int max, bool *is_whole)
{
	struct arm_walk walk = { .found = { .frames = frames, .max = max }, .may_lock = may_lock };

	*is_whole = walk_from(current, regs, &walk);
	return walk.found.count;
}

unsigned int bee_arch_sleeping_stack(struct task_struct *task, u64 *frames, unsigned int max,
				     bool *is_whole)
{
	struct arm_walk walk = { .found = { .frames = frames, .max = max } };
	struct pt_regs regs = { .ARM_sp = thread_saved_sp(task), .ARM_pc = thread_saved_pc(task) };

	regs.ARM_fp = regs.ARM_r7 = thread_saved_fp(task);
	*is_whole = walk_from(task, &regs, &walk);
	return walk.found.count;
}

#ifdef CONFIG_ARM_UNWIND
unsigned int bee_arch_own_stack(const struct bee_call_site *hook, unsigned long first, u64 *frames,
				unsigned int max, bool *is_whole)
{
	struct arm_walk walk = { .found = { .frames = frames, .max = max, .first = first } };
	struct pt_regs regs = { .ARM_sp = (unsigned long)hook->sp, .ARM_pc = hook->return_address };

	/* The hook pushed its return address first, unless the compiler lays out frames otherwise. */
	if (!hook->sp || READ_ONCE_NOCHECK(hook->sp[-1]) != hook->return_address)
		return 0;
	regs.ARM_fp = regs.ARM_r7 = READ_ONCE_NOCHECK(hook->sp[BEE_PUSHED_FP_INDEX]);
	*is_whole = walk_from(current, &regs, &walk);
	return walk.found.count;
}
#endif
