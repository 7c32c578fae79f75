/* SPDX-License-Identifier: GPL-2.0-only */
/* The loop around the kernel's unwinder for x86. */
#ifndef BEE_ARCH_X86_UNWIND_H
#define BEE_ARCH_X86_UNWIND_H

#include "arch/walk.h"
#include "compat/x86.h"

/* Adds the frame that @state is at, and its callers. False if the unwinder lost its way. */
static __always_inline bool bee_unwind_rest(struct unwind_state *state, struct bee_walk *walk)
{
	for (; !unwind_done(state); unwind_next_frame(state)) {
		unsigned long address = unwind_get_return_address(state);

		/* The walk ends on the registers that were saved on entry from user mode. */
		if (!address || !bee_walk_add(walk, address))
			break;
	}
	return !unwind_error(state) || bee_unwound_to_entry(state);
}

#endif
