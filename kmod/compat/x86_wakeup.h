/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * For arch/x86.c, where sched_wakeup stands in for sched_waking. A waker leaves a task that is bound
 * for a CPU with another cache on that CPU's list. The tracepoint then fires there, in a bystander.
 */
#include <linux/kallsyms.h>
#include <linux/module.h>

/* From ttwu_do_wakeup(), by way of ttwu_do_activate() and ttwu_queue(). */
#define FRAMES_TO_WAKER 4

/* The code of try_to_wake_up(). It is only compared with. If it stays empty, no waker is trusted. */
static unsigned long waker_start __read_mostly, waker_bytes __read_mostly;

void __init bee_wakeup_init(void)
{
	char text[KSYM_SYMBOL_LEN];
	const char *size;

	waker_start = kallsyms_lookup_name("try_to_wake_up");
	sprint_symbol(text, waker_start);
	size = strchr(text, '/');
	if (!size || kstrtoul(size + 1, 16, &waker_bytes))
		waker_bytes = 0;
}

bool bee_wakeup_was_queued(struct task_struct *task, unsigned long caller)
{
	u64 frames[FRAMES_TO_WAKER];
	unsigned int count;
	bool is_whole;

	if (task->state != TASK_WAKING || task_cpu(task) != smp_processor_id())
		return false;
	/* The waker's lock on @task proves nothing: it may still hold it, on its own CPU. */
	count = bee_arch_own_stack(&BEE_CALL_SITE(), caller, frames, ARRAY_SIZE(frames), &is_whole);
	while (count--)
		if (frames[count] - waker_start < waker_bytes)
			return false;
	return true;
}
