/* SPDX-License-Identifier: GPL-2.0-only */
/* Collects the frames that one of the kernel's unwinders finds. */
#ifndef BEE_ARCH_WALK_H
#define BEE_ARCH_WALK_H

#include <linux/types.h>

struct bee_walk {
	u64 *frames;
	unsigned int count, max;
	unsigned long first; /* frames are passed over until this one; 0 for none */
};

/* False once there is no room for another. */
static __always_inline bool bee_walk_add(struct bee_walk *walk, unsigned long address)
{
	if (walk->count < walk->max && (walk->count || !walk->first || address == walk->first))
		walk->frames[walk->count++] = address;
	return walk->count < walk->max;
}

#endif
