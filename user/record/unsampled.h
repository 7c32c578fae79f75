/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Writes a loss for each process of the command that ran without the preloaded heap sampler. */
#ifndef BEE_RECORD_UNSAMPLED_H
#define BEE_RECORD_UNSAMPLED_H

#include "record/encode/encoder.h"

/* For the process whose program @event ends, if it ends one. The event is not yet applied. */
void bee_check_sampler_before(struct bee_encoder *encoder, const struct bee_sideband_event *event);
/* For those that still run at the end. */
void bee_check_samplers(struct bee_encoder *encoder, uint64_t time_ns);

#endif
