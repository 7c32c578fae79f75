// SPDX-License-Identifier: GPL-2.0-only
/*
 * A PMU for a guest that has none. Only CPU 0 has its one event, r1, which counts the times that it
 * is read. Like Apple's, it refuses to count in guests.
 */
#include <linux/module.h>
#include <linux/perf_event.h>

static int init_event(struct perf_event *event)
{
	if (event->attr.type != PERF_TYPE_RAW || event->attr.config != 1 || event->cpu > 0)
		return -ENOENT;
	return event->attr.exclude_guest ? 0 : -EOPNOTSUPP;
}

static int add_event(struct perf_event *event, int flags)
{
	return 0;
}

static void ignore(struct perf_event *event, int flags)
{
}

static void read_event(struct perf_event *event)
{
	local64_inc(&event->count);
}

static struct pmu pmu = {
	.module = THIS_MODULE,
	.task_ctx_nr = perf_sw_context,
	.event_init = init_event,
	.add = add_event,
	.del = ignore,
	.start = ignore,
	.stop = ignore,
	.read = read_event,
};

static int __init start(void)
{
	return perf_pmu_register(&pmu, "hybrid", PERF_TYPE_RAW);
}
module_init(start);

static void __exit stop(void)
{
	perf_pmu_unregister(&pmu);
}
module_exit(stop);

MODULE_DESCRIPTION("A PMU that only one CPU has");
MODULE_LICENSE("GPL");
