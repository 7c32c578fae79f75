// SPDX-License-Identifier: GPL-2.0-only
#include "compat/self_ipi.h"

#include <linux/delay.h>
#include <linux/irq_work.h>
#include <linux/smp.h>

/* Enough ticks for a kernel that runs its irq_work from the tick. */
#define NR_NAPS 10
#define NAP_MS 20

struct trial {
	struct irq_work work;
	bool has_run;
};

static void mark_as_run(struct irq_work *work)
{
	WRITE_ONCE(container_of(work, struct trial, work)->has_run, true);
}

static void queue_work_here(void *work)
{
	irq_work_queue(work);
}

static void run_queued_work(void *unused)
{
	irq_work_run();
}

bool bee_self_ipi_works(void)
{
	struct trial trial = { .has_run = false };
	unsigned int cpu = cpumask_first(cpu_online_mask), naps;
	bool works;

	/* PREEMPT_RT leaves such work to a thread, which needs no interrupt but may be starved. */
	if (!IS_ENABLED(CONFIG_SMP) || IS_ENABLED(CONFIG_PREEMPT_RT) ||
	    cpumask_next(cpu, cpu_online_mask) < nr_cpu_ids)
		return true;
	init_irq_work(&trial.work, mark_as_run);
	/* If that CPU has gone offline, it was not alone. */
	if (smp_call_function_single(cpu, queue_work_here, &trial.work, true))
		return true;
	for (naps = 0; naps < NR_NAPS && !READ_ONCE(trial.has_run); naps++)
		msleep(NAP_MS);
	works = READ_ONCE(trial.has_run);
	/* Queued work cannot be taken back. */
	if (!works)
		smp_call_function_single(cpu, run_queued_work, NULL, true);
	irq_work_sync(&trial.work);
	return works;
}
