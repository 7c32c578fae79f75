// SPDX-License-Identifier: GPL-2.0-only
/*
 * Times the hooks of another module, whose code is at @start, in a guest with one CPU. Load it while
 * they are attached. It goes before and after each of them, and logs their times when it is unloaded.
 */
#include <linux/hrtimer.h>
#include <linux/module.h>
#include <linux/tracepoint.h>

#define MAX_HOOKS 64

static unsigned long start, size;
module_param(start, ulong, 0);
module_param(size, ulong, 0);

struct hook {
	const char *name;
	struct tracepoint *entry, *exit;
	void *on_entry;
	unsigned long flags;
	u64 began_ns, longest_ns, total_ns, count;
};

static void before(void *data);
static void before_timer(void *data, struct hrtimer *timer);

static struct hook hooks[MAX_HOOKS] = { { .name = "timer", .on_entry = before_timer } };
static unsigned int nr_hooks = 1;

static bool is_watched(void *function)
{
	return (unsigned long)function - start < size;
}

/* Interrupts are held off, so that none is counted in a hook that they were about to enter. */
static void before(void *data)
{
	struct hook *hook = data;
	unsigned long flags;

	local_irq_save(flags);
	hook->flags = flags;
	hook->began_ns = ktime_get_mono_fast_ns();
}

static void before_timer(void *data, struct hrtimer *timer)
{
	if (is_watched(timer->function))
		before(data);
}

static void after(void *data)
{
	struct hook *hook = data;
	u64 ns = ktime_get_mono_fast_ns() - hook->began_ns;

	if (!hook->began_ns)
		return;
	hook->began_ns = 0;
	hook->longest_ns = max(hook->longest_ns, ns);
	hook->total_ns += ns;
	hook->count++;
	local_irq_restore(hook->flags);
}

static void find_hook(struct tracepoint *point, void *unused)
{
	struct tracepoint_func *probe = rcu_dereference_raw(point->funcs);

	if (!strcmp(point->name, "hrtimer_expire_entry"))
		hooks[0].entry = point;
	if (!strcmp(point->name, "hrtimer_expire_exit"))
		hooks[0].exit = point;
	while (probe && probe->func && !is_watched(probe->func))
		probe++;
	if (probe && probe->func && nr_hooks < MAX_HOOKS)
		hooks[nr_hooks++] = (struct hook){
			.name = point->name, .entry = point, .exit = point, .on_entry = before
		};
}

static int __init begin(void)
{
	struct hook *hook;

	for_each_kernel_tracepoint(find_hook, NULL);
	for (hook = hooks; hook < hooks + nr_hooks; hook++) {
		tracepoint_probe_register_prio(hook->exit, after, hook,
					       TRACEPOINT_DEFAULT_PRIO - 1);
		tracepoint_probe_register_prio(hook->entry, hook->on_entry, hook,
					       TRACEPOINT_DEFAULT_PRIO + 1);
	}
	return 0;
}

static void __exit end(void)
{
	struct hook *hook;

	for (hook = hooks; hook < hooks + nr_hooks; hook++) {
		tracepoint_probe_unregister(hook->entry, hook->on_entry, hook);
		tracepoint_probe_unregister(hook->exit, after, hook);
	}
	tracepoint_synchronize_unregister();
	for (hook = hooks; hook < hooks + nr_hooks; hook++)
		pr_info("hook %s: %llu calls, %llu ns, longest %llu\n", hook->name, hook->count,
			hook->total_ns, hook->longest_ns);
}

module_init(begin);
module_exit(end);
MODULE_DESCRIPTION("Times the hooks of another module");
MODULE_LICENSE("GPL");
