// SPDX-License-Identifier: GPL-2.0-only
#include "arch/arch.h"

#include <linux/uaccess.h>
#include <asm/desc.h>
#include <asm/unwind.h>

static void fill_64bit(const struct pt_regs *regs, struct bee_user_regs *out)
{
	const u64 values[] = { regs->ax,  regs->dx,  regs->cx,	regs->bx,  regs->si,  regs->di,
			       regs->bp,  regs->sp,  regs->r8,	regs->r9,  regs->r10, regs->r11,
			       regs->r12, regs->r13, regs->r14, regs->r15, regs->ip };

	memcpy(out->values, values, sizeof(values));
	out->abi = BEE_ABI_X86_64;
	out->count = ARRAY_SIZE(values);
	out->sp = regs->sp;
	out->fp = regs->bp;
	out->thread_pointer = current->thread.fsbase;
	out->word_bytes = 8;
	out->red_zone_bytes = 128;
}

static void fill_32bit(const struct pt_regs *regs, struct bee_user_regs *out)
{
	const u32 values[] = { regs->ax, regs->cx, regs->dx, regs->bx, regs->sp,
			       regs->bp, regs->si, regs->di, regs->ip };

	for (out->count = 0; out->count < ARRAY_SIZE(values); out->count++)
		out->values[out->count] = values[out->count];
	out->abi = BEE_ABI_I386;
	out->sp = (u32)regs->sp;
	out->fp = (u32)regs->bp;
	out->thread_pointer = get_desc_base(&current->thread.tls_array[0]);
	out->word_bytes = 4;
	out->red_zone_bytes = 0;
}

bool bee_arch_user_regs(struct pt_regs *regs, struct bee_user_regs *out)
{
	struct pt_regs *user = regs && user_mode(regs) ? regs : task_pt_regs(current);

	/* An NMI can strike the entry code before it has saved them all, or reached this stack. */
	if (regs && regs != user && !(regs->flags & X86_EFLAGS_IF) &&
	    (regs->sp < (unsigned long)task_stack_page(current) || regs->sp > (unsigned long)user))
		return false;
	if (!user_mode(user))
		return false;
	if (user_64bit_mode(user))
		fill_64bit(user, out);
	else
		fill_32bit(user, out);
	out->valid = BIT_ULL(out->count) - 1;
	return true;
}

bool bee_arch_read_user(void *to, unsigned long address, unsigned long bytes)
{
	/* It checks the range, and that the page tables are the current task's. */
	return !copy_from_user_nmi(to, (const void __user *)address, bytes);
}

unsigned int bee_arch_kernel_stack(struct pt_regs *regs, u64 *frames, unsigned int max,
				   bool *is_whole)
{
	struct unwind_state state;
	unsigned int count = 0;

	frames[count++] = regs->ip;
	for (unwind_start(&state, current, regs, NULL); !unwind_done(&state) && count < max;
	     unwind_next_frame(&state)) {
		unsigned long address = unwind_get_return_address(&state);

		/* The walk ends on the registers that were saved on entry from user mode. */
		if (!address)
			break;
		frames[count++] = address;
	}
	*is_whole = count < max && !unwind_error(&state);
	return count;
}

u64 bee_arch_address_mask(void)
{
	return U64_MAX;
}
