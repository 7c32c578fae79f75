/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Encodes interrupts, IPIs, work items, idle states and frequencies. */
#ifndef BEE_RECORD_ENCODE_DETAILS_H
#define BEE_RECORD_ENCODE_DETAILS_H

#include "record/encode/encoder.h"

/* Names a handler or a reason: by a kernel function's address, or else by text. Zeroed, by none. */
struct bee_handler {
	uint64_t function;
	const char *text;
	size_t size;
};

/* @number is that of the IRQ or softirq. A softirq needs no handler. */
void bee_encode_span_begin(struct bee_encoder *encoder, const struct bee_origin *origin,
			   enum bee_span kind, uint32_t number, const struct bee_handler *handler);
void bee_encode_span_end(struct bee_encoder *encoder, const struct bee_origin *origin,
			 enum bee_span kind, uint32_t number);
void bee_encode_ipi_send(struct bee_encoder *encoder, const struct bee_origin *origin,
			 uint32_t target_cpu, const struct bee_handler *reason);
/* @state is UINT32_MAX on leaving idle. */
void bee_encode_idle(struct bee_encoder *encoder, const struct bee_origin *origin,
		     uint32_t target_cpu, uint32_t state);
void bee_encode_frequency(struct bee_encoder *encoder, const struct bee_origin *origin,
			  uint32_t target_cpu, uint32_t khz);

#endif
