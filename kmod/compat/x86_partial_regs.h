/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * For arch/x86.c, where the entry code fills in only a part of pt_regs, as on EL 7:
 *
 * - An interrupt leaves out bx and r12 to r15.
 * - On the way back to user mode, and in a 32-bit call by SYSENTER or SYSCALL, kernel frames lie
 *   over the slots from bx down.
 * - A quick 64-bit call keeps the user's sp in a variable of its CPU, which is not exported. A
 *   switch copies that to thread.usersp. A probe on sys_enter keeps new calls off the quick way.
 */
#include <linux/compat.h>

#define I386_BX 3
#define I386_BP 5

/* How far the entry code goes down the stack, to fill the return predictor, before it saves any. */
#define ENTRY_SCRATCH_BYTES 256
#define RED_ZONE_BYTES 128
#define STI 0xfb
#define STI_SITE_BYTES 8 /* with the nops that stand where a hypervisor would be called */

/* Whether @regs have struck the entry or exit code, directly or through another interrupt. */
static bool is_frame_in_flux(struct pt_regs *regs, const struct pt_regs *user)
{
	const struct pt_regs *first;
	struct unwind_state state;

	if (is_on_task_stack(regs->sp))
		return regs->sp + (in_nmi() && !(regs->flags & X86_EFLAGS_IF) ?
					   ENTRY_SCRATCH_BYTES :
					   0) >=
		       (unsigned long)user;
	unwind_start(&state, current, regs, NULL);
	if (state.stack_info.type != STACK_TYPE_IRQ)
		return true;
	first = container_of(state.stack_info.next_sp, struct pt_regs, bp);
	/* The CPU may have skipped a word, to align what it pushed. */
	return first != user && (void *)(first + 1) + sizeof(long) >= (void *)user;
}

/*
 * An interrupt that came due meanwhile strikes as the exit code enables them, or has pushed one more
 * word. The frame then ends at r11, and bp is still the user's.
 */
static bool is_leaving(const struct pt_regs *regs, const struct pt_regs *user)
{
	const u8 *ip = (const u8 *)regs->ip;
	unsigned int back;

	if (!(regs->flags & X86_EFLAGS_IF) || !bee_is_kernel_code(regs->ip))
		return false;
	for (back = 1; regs->sp == (unsigned long)&user->r11 && back <= STI_SITE_BYTES; back++)
		if (*(ip - back) == STI)
			return true;
	return regs->sp == (unsigned long)(&user->r11 - 1);
}

/* The exit code has pushed its flags and called the scheduler, which has pushed bp. */
static bool is_scheduling(const struct pt_regs *user)
{
	return bee_is_kernel_code(user->bp) && user->bx <= U32_MAX && user->bx & _TIF_NEED_RESCHED;
}

static void forget(struct bee_user_regs *out, unsigned long regs)
{
	unsigned int number;

	out->valid &= ~regs;
	for_each_set_bit(number, &regs, BEE_MAX_REGS)
		out->values[number] = 0;
}

/*
 * Whether @task entered its last 64-bit call with this @sp. For the current task, only one exported
 * function reads the variable. It keeps the low half, and rounds that down to 16 bytes.
 */
static bool entered_with(struct task_struct *task, unsigned long sp)
{
	unsigned long low = (u32)(sp - RED_ZONE_BYTES);

	if (task != current)
		return sp == task->thread.usersp;
	return (unsigned long)compat_alloc_user_space(0) == round_down(low, 16) &&
	       (unsigned long)compat_alloc_user_space(8) == round_down(low - 8, 16);
}

/* For a 64-bit call. False if it began the quick way, and has not slept since. */
static bool find_sp(const struct pt_regs *user, struct bee_user_regs *out)
{
	const struct thread_info *info = (void *)((unsigned long)user & ~(THREAD_SIZE - 1));
	unsigned long sp = info->task->thread.usersp;

	if (info->status & TS_COMPAT || entered_with(info->task, user->sp))
		return true;
	/*
	 * A quick call has its number in ax until it returns. Otherwise this is a new thread, or
	 * one that is about to handle a signal, whose context in dx tells it from a read().
	 */
	if (user->ax == user->orig_ax && user->dx != user->sp + sizeof(long) &&
	    entered_with(info->task, sp)) {
		out->values[DWARF_SP] = out->sp = sp;
		return true;
	}
	/* Another task may be running, and be asked only for its thread pointer. */
	forget(out, BIT(DWARF_SP));
	return info->task != current;
}

/* Corrects @out, which was filled from @user. False if there is no telling where its stack is. */
static bool mend_partial_regs(struct pt_regs *regs, const struct pt_regs *user,
			      struct bee_user_regs *out)
{
	bool is_wide = out->abi == BEE_ABI_X86_64, is_call = (long)user->orig_ax >= 0;
	unsigned long unsaved = is_wide ? BIT(DWARF_BX) | GENMASK(15, 12) : BIT(I386_BX);
	bool is_interrupted = regs && regs != user;
	bool has_live_bp = is_interrupted && is_leaving(regs, user);

	if (is_interrupted && !has_live_bp && is_frame_in_flux(regs, user))
		return false;
	if (has_live_bp || is_scheduling(user)) {
		unsigned long bp = has_live_bp ? regs->bp : user->r12;

		forget(out, unsaved);
		out->values[is_wide ? DWARF_BP : I386_BP] = out->fp = is_wide ? bp : (u32)bp;
	} else if (is_call && is_wide) {
		return find_sp(user, out);
	} else if (is_call && bee_is_kernel_code(user->bx)) {
		forget(out, BIT(I386_BX) | BIT(I386_BP));
		out->fp = 0;
	} else if ((long)user->orig_ax < -1) { /* an interrupt's vector */
		forget(out, unsaved);
	}
	return true;
}
