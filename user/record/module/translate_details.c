// SPDX-License-Identifier: GPL-2.0-or-later
/* Interrupts, IPIs, work items, idle states and frequencies. */
#include "record/encode/machine.h"
#include "record/module/translate.h"

#define POLL_EVERY_NS (100 * BEE_NS_PER_MS)
/* A CPU whose driver has reported a change this recently needs no polling. */
#define TRACED_FOR_NS BEE_NS_PER_S

_Static_assert((int)BEE_KIND_WORK + 1 == (int)BEE_NR_SPANS,
	       "kinds go into the capture as they are");

static struct bee_event begin_event(struct bee_translator *translator, enum bee_event_type type,
				    uint32_t cpu, const struct bee_detail_record *record)
{
	uint64_t time_ns = record->header.time_ns;

	return (struct bee_event){
		type, cpu,
		bee_thread_id(translator, bee_find_actor(translator, cpu, record->tid), time_ns),
		time_ns
	};
}

static uint32_t name_of(struct bee_translator *translator, const struct bee_detail_record *record)
{
	if (record->header.size_bytes < sizeof(*record))
		return 0;
	if (record->function)
		return bee_writer_text(translator->writer,
				       bee_kernel_function(&translator->stacks.kernel,
							   record->function));
	return bee_writer_bytes(translator->writer, record->name,
				strnlen(record->name, sizeof(record->name)));
}

/* The kernel does not export its names. These numbers have not changed since before 4.4. */
static const char *softirq_name(uint32_t vector)
{
	static const char *const names[] = { "HI",	 "TIMER",   "NET_TX", "NET_RX",	 "BLOCK",
					     "IRQ_POLL", "TASKLET", "SCHED",  "HRTIMER", "RCU" };

	return vector < BEE_ARRAY_LEN(names) ? names[vector] : NULL;
}

bool bee_translate_span(struct bee_translator *translator, uint32_t cpu,
			const struct bee_record *header)
{
	const struct bee_detail_record *record = (const void *)header;
	bool begins = header->type == BEE_RECORD_SPAN_BEGIN;
	struct bee_event event = begin_event(
		translator, begins ? BEE_EVENT_SPAN_BEGIN : BEE_EVENT_SPAN_END, cpu, record);

	if (header->detail >= BEE_NR_SPANS)
		return false;
	event.span.kind = header->detail;
	event.span.number = header->detail == BEE_KIND_IPI ? 0 : record->value;
	if (begins)
		event.span.name =
			header->detail == BEE_KIND_SOFTIRQ ?
				bee_writer_text(translator->writer, softirq_name(record->value)) :
				name_of(translator, record);
	bee_writer_event(translator->writer, &event);
	return true;
}

bool bee_translate_ipi(struct bee_translator *translator, uint32_t cpu,
		       const struct bee_record *header)
{
	const struct bee_detail_record *record = (const void *)header;
	struct bee_event event = begin_event(translator, BEE_EVENT_IPI_SEND, cpu, record);

	if (header->number >= translator->machine.nr_cpus)
		return false;
	event.ipi.target_cpu = header->number;
	event.ipi.reason = name_of(translator, record);
	bee_writer_event(translator->writer, &event);
	return true;
}

bool bee_translate_power(struct bee_translator *translator, uint32_t cpu,
			 const struct bee_record *header)
{
	const struct bee_detail_record *record = (const void *)header;
	bool is_idle = header->type == BEE_RECORD_IDLE;
	struct bee_event event = begin_event(
		translator, is_idle ? BEE_EVENT_IDLE : BEE_EVENT_FREQUENCY, cpu, record);

	if (header->number >= translator->machine.nr_cpus)
		return false;
	event.power.target_cpu = header->number;
	event.power.value = record->value + is_idle;
	if (!is_idle) {
		translator->cpus[header->number].frequency_khz = record->value;
		translator->cpus[header->number].frequency_traced_ns = header->time_ns;
	}
	bee_writer_event(translator->writer, &event);
	return true;
}

static bool needs_polling(const struct bee_translator *translator, uint32_t cpu, uint64_t time_ns)
{
	const struct bee_cpu *state = &translator->cpus[cpu];

	/* Some kernels interrupt a CPU to measure it. */
	if (translator->isolation && bee_cpu_set_has(&translator->isolation->spared, cpu))
		return false;
	return state->is_online && time_ns >= state->frequency_traced_ns + TRACED_FOR_NS;
}

void bee_translator_poll_frequencies(struct bee_translator *translator, uint64_t time_ns)
{
	if (!(translator->machine.recorded & BEE_RECORDED_FREQUENCY) ||
	    time_ns < translator->frequencies_polled_ns + POLL_EVERY_NS)
		return;
	translator->frequencies_polled_ns = time_ns;
	for (uint32_t cpu = 0; cpu < translator->machine.nr_cpus; cpu++) {
		struct bee_cpu *state = &translator->cpus[cpu];
		struct bee_event event = {
			.type = BEE_EVENT_FREQUENCY,
			.cpu = cpu,
			.time_ns = time_ns,
			.power.target_cpu = cpu,
		};

		if (needs_polling(translator, cpu, time_ns))
			event.power.value = bee_cpu_frequency_khz(cpu);
		if (!event.power.value || event.power.value == state->frequency_khz)
			continue;
		state->frequency_khz = event.power.value;
		if (state->is_known)
			event.thread = bee_thread_id(translator, state->current, time_ns);
		bee_writer_event(translator->writer, &event);
	}
}
