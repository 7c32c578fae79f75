// SPDX-License-Identifier: GPL-2.0-only
/* x86 has vectors for the timer and for IPIs, which bypass the handlers of ordinary interrupts. */
#include <asm/trace/irq_vectors.h>

#include "probes.h"

#ifdef BEE_HAVE_IPI_SEND
#include <trace/events/ipi.h>
#endif

/* Both run in a hard interrupt. */
#define DEFINE_VECTOR_PROBES(name, kind)                                                        \
	static void __maybe_unused on_##name##_entry(void *session, int vector)                 \
	{                                                                                       \
		bee_write_detail(session, BEE_RECORD_SPAN_BEGIN, kind, 0, vector, #name, NULL); \
	}                                                                                       \
	static void __maybe_unused on_##name##_exit(void *session, int vector)                  \
	{                                                                                       \
		bee_write_detail(session, BEE_RECORD_SPAN_END, kind, 0, vector, NULL, NULL);    \
	}

#define VECTOR_PROBES(name, source)                         \
	BEE_PROBE(name##_entry, source, on_##name##_entry), \
		BEE_PROBE(name##_exit, source, on_##name##_exit)

DEFINE_VECTOR_PROBES(local_timer, BEE_KIND_HARDIRQ)
DEFINE_VECTOR_PROBES(reschedule, BEE_KIND_IPI)
DEFINE_VECTOR_PROBES(call_function, BEE_KIND_IPI)
DEFINE_VECTOR_PROBES(call_function_single, BEE_KIND_IPI)

#ifdef BEE_HAVE_IPI_SEND
/* These two run in any context, NMI included. An IPI with no function asks for a reschedule. */
static void __maybe_unused on_send(void *session, const unsigned int cpu, unsigned long site,
				   void *function)
{
	bee_write_detail(session, BEE_RECORD_IPI_SEND, 0, cpu, 0, function ? NULL : "reschedule",
			 function);
}

static void __maybe_unused on_send_many(void *session, const struct cpumask *cpus,
					unsigned long site, void *function)
{
	unsigned int cpu;

	for_each_cpu(cpu, cpus)
		on_send(session, cpu, site, function);
}
#endif

#ifdef BEE_HAVE_X86_PARTIAL_REGS
#undef TRACE_INCLUDE_FILE
#include <trace/events/syscalls.h>

/* Runs in each system call. That there is a probe makes the entry code save the user's sp. */
static void on_syscall(void *session, struct pt_regs *regs, long number)
{
}
#endif

const struct bee_probe bee_arch_probes[] = {
#ifdef BEE_HAVE_X86_PARTIAL_REGS
	BEE_PROBE(sys_enter,
		  BEE_SOURCE_SAMPLES | BEE_SOURCE_OFFCPU_STACKS | BEE_SOURCE_WAKER_STACKS,
		  on_syscall),
#endif
#ifdef CONFIG_X86_LOCAL_APIC
	VECTOR_PROBES(local_timer, BEE_SOURCE_IRQ),
#endif
#ifdef CONFIG_SMP
	VECTOR_PROBES(reschedule, BEE_SOURCE_IPI),
	VECTOR_PROBES(call_function, BEE_SOURCE_IPI),
	VECTOR_PROBES(call_function_single, BEE_SOURCE_IPI),
#ifdef BEE_HAVE_IPI_SEND
	BEE_PROBE(ipi_send_cpu, BEE_SOURCE_IPI_SEND, on_send),
	BEE_PROBE(ipi_send_cpumask, BEE_SOURCE_IPI_SEND, on_send_many),
#endif
#endif
	{},
};
