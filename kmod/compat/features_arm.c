// SPDX-License-Identifier: GPL-2.0-only
/* As features.c, for 32-bit Arm. */
#include <linux/types.h>

#ifdef TRY_ARM_WALK_BY_ADDRESS /* 6.2 */
#include <linux/sched.h>
#include <asm/stacktrace.h>
void (*const check)(struct stackframe *, bool (*)(void *, unsigned long), void *) = walk_stackframe;
#endif
