/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Checks the module's records, and hands what they say to the encoder. */
#ifndef BEE_RECORD_MODULE_DECODER_H
#define BEE_RECORD_MODULE_DECODER_H

#include "record/module/isolation.h"
#include "record/module/stacks.h"

struct bee_ring_decoder {
	struct bee_encoder *encoder;
	struct bee_module_stacks stacks;
	struct bee_isolation *isolation; /* or NULL */
	bool *has_had_ring; /* by CPU: it had one at the start, or has reported a loss since */
};

/* Afterwards, set the stacks' memos and the isolation, if there are any. */
void bee_ring_decoder_init(struct bee_ring_decoder *decoder, struct bee_encoder *encoder,
			   uint64_t address_mask);
void bee_ring_decoder_free(struct bee_ring_decoder *decoder);

/* Makes the ring's queue give its records up to its head. Fails if the ring makes no sense. */
int bee_ring_decoder_offer(struct bee_ring_decoder *decoder, struct bee_ring *ring,
			   struct bee_error *err);
/* For a record that is in no ring. False if it makes no sense. */
bool bee_decode_record(struct bee_ring_decoder *decoder, uint32_t cpu,
		       const struct bee_record *record);

#endif
