/* SPDX-License-Identifier: GPL-2.0-only */
/* stack_trace_save(), also where it is older than its name, or left out of the kernel. */
#ifndef BEE_COMPAT_STACKTRACE_H
#define BEE_COMPAT_STACKTRACE_H

#include <linux/stacktrace.h>

#include "compat/compat.h"

static __always_inline unsigned int bee_stack_trace_save(unsigned long *store, unsigned int max)
{
#if !defined(CONFIG_STACKTRACE)
	return 0;
#elif defined(BEE_HAVE_STACK_TRACE_SAVE)
	return stack_trace_save(store, max, 0);
#else
	struct stack_trace trace = { .entries = store, .max_entries = max };

	save_stack_trace(&trace);
	if (trace.nr_entries && store[trace.nr_entries - 1] == ULONG_MAX)
		trace.nr_entries--;
	return trace.nr_entries;
#endif
}

#endif
