// SPDX-License-Identifier: GPL-2.0-only
/* The IPIs of both kinds of Arm. */
#include <linux/cpumask.h>
#include <trace/events/ipi.h>

#include "probes.h"

/* These two run in a hard interrupt, or in NMI. */
static void on_entry(void *session, const char *reason)
{
	bee_write_detail(session, BEE_RECORD_SPAN_BEGIN, BEE_KIND_IPI, 0, 0, reason, NULL);
}

static void on_exit(void *session, const char *reason)
{
	bee_write_detail(session, BEE_RECORD_SPAN_END, BEE_KIND_IPI, 0, 0, NULL, NULL);
}

/* Runs in any context, NMI included. */
static void on_raise(void *session, const struct cpumask *cpus, const char *reason)
{
	unsigned int cpu;

	for_each_cpu(cpu, cpus)
		bee_write_detail(session, BEE_RECORD_IPI_SEND, 0, cpu, 0, reason, NULL);
}

const struct bee_probe bee_arch_probes[] = {
	BEE_PROBE(ipi_entry, BEE_SOURCE_IPI, on_entry),
	BEE_PROBE(ipi_exit, BEE_SOURCE_IPI, on_exit),
	BEE_PROBE(ipi_raise, BEE_SOURCE_IPI_SEND, on_raise),
	{},
};
