/* SPDX-License-Identifier: GPL-2.0-only */
/* Reads the current task's user memory: above all, the live part of its stack. Any context. */
#ifndef BEE_USER_COPY_H
#define BEE_USER_COPY_H

#include "arch/arch.h"

struct bee_region {
	unsigned long start, end;
	bool is_all_stack; /* so a missing page is a hole, and not a guard with other memory beyond */
};

struct bee_copy_plan {
	struct bee_region inner; /* up from the stack pointer */
	struct bee_region outer; /* down from the top of the thread's own stack; may be empty */
	unsigned long known_top; /* all is stack from the stack pointer up to here; or 0 */
	u32 needed_bytes; /* the limit that would have let it reach the top, if one would; or 0 */
	unsigned int nr_others;
	struct {
		unsigned long path_end, sp;
	} others[BEE_MAX_PATHS]; /* stacks that the thread has switched away from */
	unsigned long share_bytes; /* of the limit, for each stack */
	enum bee_copy_end end, end_at_limit;
	u32 room_bytes; /* the most that the pieces can take */
};

/* All of it or false. It reads only RAM, and so never a device. */
bool bee_read_user(void *to, unsigned long address, unsigned long bytes);
/* Whether this range around the stack pointer may be read without leaving its stack. */
bool bee_stack_covers(const struct bee_user_regs *user, unsigned long start, unsigned long end);

/* A plan starts zeroed. Other stacks come first, each by the end of its pointer path, which may be 0. */
void bee_copy_plan_other(unsigned long path_end, struct bee_copy_plan *plan);
void bee_copy_plan(const struct bee_user_regs *user, u32 limit_bytes, u32 context_bytes,
		   struct bee_copy_plan *plan);
/* For a ring that fills up. Leaves out what the unwinder is unlikely to need. */
void bee_copy_shorten(const struct bee_user_regs *user, struct bee_copy_plan *plan);
/* Writes the pieces to @out, notes them in @stack, and gives their size. */
u32 bee_copy_stack(const struct bee_user_regs *user, const struct bee_copy_plan *plan,
		   struct bee_stack *stack, void *out);

#endif
