/* SPDX-License-Identifier: GPL-2.0-only */
/* Finding a tracepoint, and how EL 7's differ from those of Linux 4.4. */
#ifndef BEE_COMPAT_TRACEPOINT_H
#define BEE_COMPAT_TRACEPOINT_H

#include <linux/string.h>
#include <linux/tracepoint.h>

#include "compat/compat.h"

#ifndef BEE_HAVE_OLD_TRACEPOINTS
struct bee_tracepoint_search {
	const char *name;
	struct tracepoint *found;
};

static inline void bee_compare_tracepoint(struct tracepoint *tracepoint, void *argument)
{
	struct bee_tracepoint_search *search = argument;

	if (!strcmp(tracepoint->name, search->name))
		search->found = tracepoint;
}

/* Only those built into the kernel, which cannot go away. NULL if there is none. */
static inline struct tracepoint *bee_find_tracepoint(const char *name)
{
	struct bee_tracepoint_search search = { name };

	for_each_kernel_tracepoint(bee_compare_tracepoint, &search);
	return search.found;
}

#define BEE_SWITCH_PREEMPT_PARAMETER bool preempt,
#define bee_switch_preempts() preempt

#define BEE_WAKING_PROBE(source, function) BEE_PROBE(sched_waking, source, function)
#define BEE_WAKING_PARAMETER
#define bee_waker_is_elsewhere(task) false
#define bee_wakeup_init() ((void)0)

typedef const char *bee_task_name_t;
#else
/* Any name can be registered. So it is BEE_PROBE() that refuses an absent one, when compiling. */
#define bee_find_tracepoint(name) (name)

#define BEE_SWITCH_PREEMPT_PARAMETER
#define bee_switch_preempts() (preempt_count() & PREEMPT_ACTIVE)

#define BEE_WAKING_PROBE(source, function) BEE_PROBE(sched_wakeup, source, function)
#define BEE_WAKING_PARAMETER , int success
/* Use it in the very function that the kernel calls. */
#define bee_waker_is_elsewhere(task) bee_wakeup_was_queued(task, _RET_IP_)

typedef char *bee_task_name_t;

/* In process context, when the module is loaded. */
void bee_wakeup_init(void);
/* In the probe's context: @task's runqueue is locked. */
bool bee_wakeup_was_queued(struct task_struct *task, unsigned long caller);
#endif

#endif
