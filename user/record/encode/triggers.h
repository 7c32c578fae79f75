/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Trips the flight recorder when a wait for a CPU, a block or a request has lasted too long. */
#ifndef BEE_RECORD_ENCODE_TRIGGERS_H
#define BEE_RECORD_ENCODE_TRIGGERS_H

#include "record/encode/encoder.h"

/*
 * These three are for when the trigger is armed: from the encoder's @trigger_from_ns on. The first
 * two come just before @thread is woken, and gets a CPU.
 */
void bee_check_waking(struct bee_encoder *encoder, struct bee_thread *thread,
		      enum bee_wake_context context, uint64_t time_ns);
void bee_check_wait(struct bee_encoder *encoder, struct bee_thread *thread, uint64_t time_ns);
/* Of every thread and request, since a stall may never end. */
void bee_check_stalls(struct bee_encoder *encoder, uint64_t time_ns);

/* Call it before the mark of a request is written. */
void bee_watch_request(struct bee_encoder *encoder, struct bee_thread *thread,
		       const struct bee_mark *mark, uint64_t time_ns);
/* The ends of those that begin before @until_ns may have been lost. It also frees their memory. */
void bee_forget_requests(struct bee_encoder *encoder, uint64_t until_ns);

/* Whether the stall that tripped the trigger goes on. */
bool bee_trigger_goes_on(const struct bee_encoder *encoder);
/* Such as "a request took longer than --trigger-request". */
const char *bee_trigger_cause(const struct bee_encoder *encoder);

#endif
