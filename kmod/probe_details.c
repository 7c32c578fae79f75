// SPDX-License-Identifier: GPL-2.0-only
/* What else takes a CPU's time: interrupts, work items, idling and its clock. */
#include <linux/interrupt.h>
#include <linux/workqueue.h>
#include <trace/events/irq.h>
#include <trace/events/power.h>
#include <trace/events/workqueue.h>

#include "probes.h"
#include "task.h"

void bee_write_detail(const struct bee_session *session, enum bee_record_type type, u8 detail,
		      u16 number, u32 value, const char *name, const void *function)
{
	u32 size_bytes = name || function ? sizeof(struct bee_detail_record) :
					    offsetof(struct bee_detail_record, function);
	struct bee_detail_record *record;
	struct bee_ring *ring;
	unsigned long flags;

	ring = bee_ring_enter(session->rings[BEE_RING_EVENTS], BEE_CLASS_DETAIL, &flags);
	if (!ring)
		return;
	record = bee_ring_reserve(ring, BEE_CLASS_DETAIL, size_bytes);
	if (record) {
		record->tid = bee_task_tid(session, current);
		record->value = value;
		if (name || function) {
			record->function = (unsigned long)function;
			strscpy(record->name, name ?: "", sizeof(record->name));
		}
		bee_ring_commit(ring, &record->header, type, detail, number, size_bytes);
	}
	bee_ring_leave(ring, flags);
}

/* These two run in a hard interrupt. A threaded handler's work shows as its thread's. */
static void on_irq_entry(void *session, int irq, struct irqaction *action)
{
	bee_write_detail(session, BEE_RECORD_SPAN_BEGIN, BEE_KIND_HARDIRQ, 0, irq, action->name,
			 NULL);
}

static void on_irq_exit(void *session, int irq, struct irqaction *action, int result)
{
	bee_write_detail(session, BEE_RECORD_SPAN_END, BEE_KIND_HARDIRQ, 0, irq, NULL, NULL);
}

/* These two run in a softirq, which PREEMPT_RT may preempt. */
static void on_softirq_entry(void *session, unsigned int vector)
{
	bee_write_detail(session, BEE_RECORD_SPAN_BEGIN, BEE_KIND_SOFTIRQ, 0, vector, NULL, NULL);
}

static void on_softirq_exit(void *session, unsigned int vector)
{
	bee_write_detail(session, BEE_RECORD_SPAN_END, BEE_KIND_SOFTIRQ, 0, vector, NULL, NULL);
}

/* These two run in a worker thread. By the second, the item may have been freed. */
static void on_work_start(void *session, struct work_struct *work)
{
	bee_write_detail(session, BEE_RECORD_SPAN_BEGIN, BEE_KIND_WORK, 0, 0, NULL, work->func);
}

static void on_work_end(void *session, struct work_struct *work BEE_WORK_END_PARAMETER)
{
	bee_write_detail(session, BEE_RECORD_SPAN_END, BEE_KIND_WORK, 0, 0, NULL, NULL);
}

/* Runs in the idle task, where RCU may not be watching. For that task, nothing here needs it. */
static void on_idle(void *session, unsigned int state, unsigned int cpu)
{
	bee_write_detail(session, BEE_RECORD_IDLE, 0, cpu, state, NULL, NULL);
}

/* Runs in any context but NMI, perhaps under a runqueue lock, and on any CPU. */
static void on_frequency(void *session, unsigned int khz, unsigned int cpu)
{
	bee_write_detail(session, BEE_RECORD_FREQUENCY, 0, cpu, khz, NULL, NULL);
}

const struct bee_probe bee_detail_probes[] = {
	BEE_PROBE(irq_handler_entry, BEE_SOURCE_IRQ, on_irq_entry),
	BEE_PROBE(irq_handler_exit, BEE_SOURCE_IRQ, on_irq_exit),
	BEE_PROBE(softirq_entry, BEE_SOURCE_IRQ, on_softirq_entry),
	BEE_PROBE(softirq_exit, BEE_SOURCE_IRQ, on_softirq_exit),
	BEE_PROBE(workqueue_execute_start, BEE_SOURCE_WORK, on_work_start),
	BEE_PROBE(workqueue_execute_end, BEE_SOURCE_WORK, on_work_end),
	BEE_PROBE(cpu_idle, BEE_SOURCE_IDLE, on_idle),
	BEE_PROBE(cpu_frequency, BEE_SOURCE_FREQUENCY, on_frequency),
	{},
};
