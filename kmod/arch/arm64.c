// SPDX-License-Identifier: GPL-2.0-only
#include "arch/arch.h"

#include "compat/arm64.h"

/* In PAR_EL1: that the translation failed, and the memory's outer attributes. */
#define PAR_FAILED 1
#define PAR_OUTER_SHIFT 60
#define OUTER_DEVICE 0
#define OUTER_UNCACHED 4

static void fill_64bit(const struct pt_regs *regs, struct bee_user_regs *out)
{
	memcpy(out->values, regs->regs, sizeof(regs->regs));
	out->count = ARRAY_SIZE(regs->regs);
	out->values[out->count++] = regs->sp;
	out->values[out->count++] = regs->pc;
	out->abi = BEE_ABI_ARM64;
	out->sp = regs->sp;
	out->fp = regs->regs[29];
	out->thread_pointer = read_sysreg(tpidr_el0);
	out->word_bytes = 8;
}

static void fill_32bit(const struct pt_regs *regs, struct bee_user_regs *out)
{
	for (out->count = 0; out->count < 15; out->count++)
		out->values[out->count] = (u32)regs->regs[out->count];
	out->values[out->count++] = (u32)regs->pc;
	out->values[out->count++] = (u32)regs->pstate;
	out->abi = BEE_ABI_ARM;
	out->sp = (u32)regs->compat_sp;
	out->fp = 0; /* Compilers and instruction sets each lay out their frames differently. */
	out->thread_pointer = (u32)read_sysreg(tpidrro_el0);
	out->word_bytes = 4;
}

unsigned long bee_arch_thread_pointer(struct task_struct *task, enum bee_user_abi abi)
{
	return bee_tp_value(task);
}

bool bee_arch_user_regs(struct pt_regs *regs, struct bee_user_regs *out)
{
	const struct pt_regs *user = regs && user_mode(regs) ? regs : task_pt_regs(current);

	/* A pseudo-NMI can strike a switch, when the page tables are already the next task's. */
	if (regs && regs != user && in_nmi() && !interrupts_enabled(regs))
		return false;
	if (!user_mode(user))
		return false;
	if (compat_user_mode(user))
		fill_32bit(user, out);
	else
		fill_64bit(user, out);
	out->valid = BIT_ULL(out->count) - 1;
	out->red_zone_bytes = 0;
	return true;
}

/* The MMU translates the address as for a read by the task, and touches nothing. */
bool bee_arch_is_ram(unsigned long address)
{
	/* The code that this interrupts may be using the register, or holding a guest's value in it. */
	u64 saved = read_sysreg_par(), result;

	uaccess_ttbr0_enable();
	asm volatile("at s1e0r, %0" : : "r"(address));
	isb();
	result = read_sysreg_par();
	uaccess_ttbr0_disable();
	write_sysreg(saved, par_el1);
	return !(result & PAR_FAILED) && result >> PAR_OUTER_SHIFT != OUTER_DEVICE &&
	       result >> PAR_OUTER_SHIFT != OUTER_UNCACHED;
}

/* Only a walk from here is exported. Exception entry puts the interrupted pc in its chain. */
unsigned int bee_arch_kernel_stack(struct pt_regs *regs, bool may_lock, u64 *frames,
				   unsigned int max, bool *is_whole)
{
	unsigned int count = bee_arch_own_stack(NULL, regs->pc, frames, max, is_whole);

	frames[0] = regs->pc;
	return count ?: 1;
}

/* No walk of another task is exported, but every frame has a record: the next one, and a caller. */
unsigned int bee_arch_sleeping_stack(struct task_struct *task, u64 *frames, unsigned int max,
				     bool *is_whole)
{
	unsigned long floor = (unsigned long)task_stack_page(task),
		      fp = task->thread.cpu_context.fp;
	unsigned long root = (unsigned long)task_pt_regs(task);
	unsigned int count = 0;

	while (count < max && fp >= floor && fp < root && IS_ALIGNED(fp, 8)) {
		const unsigned long *record = (const unsigned long *)fp;
		unsigned long caller = READ_ONCE_NOCHECK(record[1]);

		if (!caller)
			break;
		frames[count++] = caller | ~bee_arch_address_mask(); /* without its signature */
		floor = fp + 2 * sizeof(*record);
		fp = READ_ONCE_NOCHECK(record[0]);
	}
	/* The last record leads into the saved user registers; in older kernels, out of the kernel. */
	*is_whole = count && (fp - root < sizeof(struct pt_regs) || fp < TASK_SIZE_64);
	return count;
}

u64 bee_arch_address_mask(void)
{
	return TASK_SIZE_64 - 1;
}
