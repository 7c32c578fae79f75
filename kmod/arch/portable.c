// SPDX-License-Identifier: GPL-2.0-only
/* For architectures that offer modules nothing better than the kernel's general calls. */
#include "arch/arch.h"

#include "compat/stacktrace.h"

#ifdef CONFIG_RISCV_ISA_V_UCOPY_THRESHOLD
/* A longer read may take up the vector unit, which enables softirqs when it is done. */
#define MAX_READ_BYTES round_down(CONFIG_RISCV_ISA_V_UCOPY_THRESHOLD - 1UL, 8)
#if CONFIG_RISCV_ISA_V_UCOPY_THRESHOLD <= 8
#error "beeprof needs a CONFIG_RISCV_ISA_V_UCOPY_THRESHOLD above 8"
#endif
#else
/*
 * With this option, Raspberry Pi's kernels serve a read of 64 bytes or more by memcpy(), under the
 * page table's lock and perhaps mmap_lock, even with faults disabled. Shorter reads take no lock.
 */
#define MAX_READ_BYTES (IS_ENABLED(CONFIG_UACCESS_WITH_MEMCPY) ? 56UL : ULONG_MAX)
#endif

bool bee_arch_read_user(void *to, unsigned long address, unsigned long bytes)
{
	unsigned long done, part;

	for (done = 0; done < bytes; done += part) {
		part = min(bytes - done, MAX_READ_BYTES);
		if (!bee_read_user_raw(to + done, address + done, part))
			return false;
	}
	return true;
}

#if defined(CONFIG_ARM64) || (defined(CONFIG_ARM) && !defined(CONFIG_ARM_UNWIND))
unsigned int bee_arch_own_stack(const struct bee_call_site *hook, unsigned long first, u64 *frames,
				unsigned int max, bool *is_whole)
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
#endif
