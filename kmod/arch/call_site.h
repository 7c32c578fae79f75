/* SPDX-License-Identifier: GPL-2.0-only */
/* Where the kernel called a hook. Only Arm's EHABI unwinder needs it, to start above the module. */
#ifndef BEE_ARCH_CALL_SITE_H
#define BEE_ARCH_CALL_SITE_H

#include <linux/kernel.h>

#ifdef CONFIG_ARM_UNWIND
struct bee_call_site {
	unsigned long return_address;
	const unsigned long *sp; /* the caller's, just above what the hook has pushed */
};

/* The hook pushes the caller's frame pointer at a known index, if it pushes all that come after. */
#ifdef CONFIG_THUMB2_KERNEL
#define BEE_PUSHED_FP_INDEX (-6)
#define BEE_REGISTERS_AFTER_FP "r8", "r9", "r10", "r11"
#else
#define BEE_PUSHED_FP_INDEX (-2)
#define BEE_REGISTERS_AFTER_FP
#endif

/* Use it in the very function that the kernel calls. */
#define BEE_CALL_SITE()                                                                            \
	({                                                                                         \
		asm volatile("" : : "r"(__builtin_frame_address(0)) : BEE_REGISTERS_AFTER_FP);     \
		(struct bee_call_site){ .return_address = _RET_IP_, .sp = __builtin_dwarf_cfa() }; \
	})
#else
struct bee_call_site {
};

#define BEE_CALL_SITE() ((struct bee_call_site){})
#endif

#endif
