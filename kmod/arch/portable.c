// SPDX-License-Identifier: GPL-2.0-only
/* For architectures that offer modules nothing better than the kernel's general calls. */
#include "arch/arch.h"

#include "compat/stacktrace.h"

bool bee_arch_read_user(void *to, unsigned long address, unsigned long bytes)
{
	return bee_read_user_raw(to, address, bytes);
}

unsigned int bee_arch_own_stack(unsigned long first, u64 *frames, unsigned int max, bool *is_whole)
{
	unsigned long *saved = (unsigned long *)frames;
	unsigned int total = bee_stack_trace_save(saved, max), skipped = 0, count, i;

	while (skipped < total && saved[skipped] != first)
		skipped++;
	count = total - skipped;
	memmove(saved, saved + skipped, count * sizeof(*saved));
	/* Widened in place, so from the end. */
	for (i = count; i--;)
		frames[i] = saved[i];
	*is_whole = count && total < max;
	return count;
}
