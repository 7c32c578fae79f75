/* SPDX-License-Identifier: GPL-2.0-only */
/* The unwind() of arch/x86.c, for kernels before 4.9, which walk a stack through callbacks. */
#include <asm/stacktrace.h>

#ifdef BEE_HAVE_X86_TRACE_CAN_STOP
static int on_address(void *walk, unsigned long address, int is_reliable)
{
	return bee_walk_add(walk, address) ? 0 : -1;
}
#else
static void on_address(void *walk, unsigned long address, int is_reliable)
{
	bee_walk_add(walk, address);
}
#endif

static int on_next_stack(void *walk, char *name)
{
	return 0;
}

static bool unwind(struct task_struct *task, struct pt_regs *regs, struct bee_walk *walk)
{
	static const struct stacktrace_ops by_frame_pointers = {
		.address = on_address,
		.stack = on_next_stack,
		.walk_stack = print_context_stack_bp,
	};

	dump_trace(task, regs, NULL, 0, &by_frame_pointers, walk);
	return true;
}
