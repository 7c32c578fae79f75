/* SPDX-License-Identifier: GPL-2.0-only */
/* Copies the live part of the current task's user stack. Runs in any context. */
#ifndef BEE_USER_COPY_H
#define BEE_USER_COPY_H

#include "arch/arch.h"

struct bee_window {
	unsigned long start, end;
	bool is_all_stack; /* so a missing page is a hole, not the end */
};

struct bee_copy_plan {
	struct bee_window windows[2]; /* the second is used only on an alternate signal stack */
	unsigned long top; /* how far a frame-pointer chain may lead */
	enum bee_copy_end end;
	u32 room_bytes; /* the most that the pieces can take */
};

void bee_copy_plan(const struct bee_user_regs *user, u32 limit_bytes, u32 context_bytes,
		   struct bee_copy_plan *plan);
/* Writes the pieces to @out, notes them in @stack, and gives their size. */
u32 bee_copy_stack(const struct bee_user_regs *user, const struct bee_copy_plan *plan,
		   struct bee_stack *stack, void *out);

#endif
