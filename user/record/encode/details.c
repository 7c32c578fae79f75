// SPDX-License-Identifier: GPL-2.0-or-later
/* Encodes interrupts, IPIs, work items, idle states and frequencies. */
#include "record/encode/details.h"

#define POLL_EVERY_NS (100 * BEE_NS_PER_MS)
/* A CPU whose driver has reported a change this recently needs no polling. */
#define TRACED_FOR_NS BEE_NS_PER_S

static uint32_t name_of(struct bee_encoder *encoder, const struct bee_handler *handler)
{
	if (handler->function)
		return bee_writer_text(encoder->writer, bee_kernel_function(&encoder->stacks.kernel,
									    handler->function));
	return handler->size ? bee_writer_bytes(encoder->writer, handler->text, handler->size) : 0;
}

/* The kernel does not export its names. These numbers have not changed since before 4.4. */
static const char *softirq_name(uint32_t vector)
{
	static const char *const names[] = { "HI",	 "TIMER",   "NET_TX", "NET_RX",	 "BLOCK",
					     "IRQ_POLL", "TASKLET", "SCHED",  "HRTIMER", "RCU" };

	return vector < BEE_ARRAY_LEN(names) ? names[vector] : NULL;
}

static void write_span(struct bee_encoder *encoder, const struct bee_origin *origin,
		       enum bee_event_type type, enum bee_span kind, uint32_t number, uint32_t name)
{
	bee_encoder_write(
		encoder, origin,
		&(struct bee_event){ .type = type,
				     .span = { .kind = kind,
					       .number = kind == BEE_SPAN_IPI ? 0 : number,
					       .name = name } });
}

void bee_encode_span_begin(struct bee_encoder *encoder, const struct bee_origin *origin,
			   enum bee_span kind, uint32_t number, const struct bee_handler *handler)
{
	write_span(encoder, origin, BEE_EVENT_SPAN_BEGIN, kind, number,
		   kind == BEE_SPAN_SOFTIRQ ?
			   bee_writer_text(encoder->writer, softirq_name(number)) :
			   name_of(encoder, handler));
}

void bee_encode_span_end(struct bee_encoder *encoder, const struct bee_origin *origin,
			 enum bee_span kind, uint32_t number)
{
	write_span(encoder, origin, BEE_EVENT_SPAN_END, kind, number, 0);
}

void bee_encode_ipi_send(struct bee_encoder *encoder, const struct bee_origin *origin,
			 uint32_t target_cpu, const struct bee_handler *reason)
{
	bee_encoder_write(encoder, origin,
			  &(struct bee_event){ .type = BEE_EVENT_IPI_SEND,
					       .ipi = { .target_cpu = target_cpu,
							.reason = name_of(encoder, reason) } });
}

void bee_encode_idle(struct bee_encoder *encoder, const struct bee_origin *origin,
		     uint32_t target_cpu, uint32_t state)
{
	bee_encoder_write(
		encoder, origin,
		&(struct bee_event){ .type = BEE_EVENT_IDLE,
				     .power = { .target_cpu = target_cpu, .value = state + 1 } });
}

void bee_encode_frequency(struct bee_encoder *encoder, const struct bee_origin *origin,
			  uint32_t target_cpu, uint32_t khz)
{
	encoder->cpus[target_cpu].frequency_khz = khz;
	encoder->cpus[target_cpu].frequency_traced_ns = origin->time_ns;
	bee_encoder_write(
		encoder, origin,
		&(struct bee_event){ .type = BEE_EVENT_FREQUENCY,
				     .power = { .target_cpu = target_cpu, .value = khz } });
}

void bee_encoder_poll_frequencies(struct bee_encoder *encoder, uint64_t time_ns,
				  const struct bee_cpu_set *spared)
{
	struct bee_host *host = encoder->host;

	if (!host->frequency_khz || !(encoder->machine.recorded & BEE_RECORDED_FREQUENCY) ||
	    time_ns < encoder->frequencies_polled_ns + POLL_EVERY_NS)
		return;
	encoder->frequencies_polled_ns = time_ns;
	for (uint32_t cpu = 0; cpu < encoder->machine.nr_cpus; cpu++) {
		struct bee_cpu *state = &encoder->cpus[cpu];
		struct bee_event event = {
			.type = BEE_EVENT_FREQUENCY,
			.cpu = cpu,
			.time_ns = time_ns,
			.power.target_cpu = cpu,
		};

		/* Some kernels interrupt a CPU to measure it. */
		if (state->is_online && !bee_cpu_set_has(spared, cpu) &&
		    time_ns >= state->frequency_traced_ns + TRACED_FOR_NS)
			event.power.value = host->frequency_khz(host, cpu);
		if (!event.power.value || event.power.value == state->frequency_khz)
			continue;
		state->frequency_khz = event.power.value;
		if (state->is_known)
			event.thread = bee_thread_id(encoder, state->current, time_ns);
		bee_writer_event(encoder->writer, &event);
	}
}
