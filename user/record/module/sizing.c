// SPDX-License-Identifier: GPL-2.0-or-later
/* Chooses the sizes of the rings, the memo and the unwind rules. */
#include "record/module/sizing.h"

#define RING_SHARE_OF_MEMORY 64
#define RULE_SHARE_OF_MEMORY 32
/* A quarter of a second of samples, at twice the size of a typical stack. */
#define SAMPLE_RING_BYTES_PER_HZ (4 * BEE_KIB)
/* The largest copies of a third of a second at 99 Hz, as while the reader loads a new program. */
#define SAMPLE_RING_COPIES 32

#define MEMO_STACKS (BEE_SOURCE_OFFCPU_STACKS | BEE_SOURCE_WAKER_STACKS)

static uint32_t ring_size(uint64_t wanted_bytes)
{
	uint32_t bytes = BEE_MIN_RING_BYTES;

	while (bytes < wanted_bytes && bytes < BEE_MAX_RING_BYTES)
		bytes *= 2;
	return bytes;
}

struct bee_sizing bee_size_recording(const struct bee_record_config *config, uint64_t memory_bytes,
				     uint32_t nr_cpus)
{
	uint64_t share = memory_bytes / RING_SHARE_OF_MEMORY / nr_cpus;
	uint64_t samples = BEE_MIN(config->sample_hz * SAMPLE_RING_BYTES_PER_HZ, 8 * BEE_MIB);
	uint64_t events = config->features & BEE_SOURCE_SCHED ? 4 * BEE_MIB : 512 * BEE_KIB;

	for (size_t i = 0; i < config->nr_samplers; i++)
		if (!(config->samplers[i].event.flags & BEE_EVENT_BY_RATE))
			samples = 8 * BEE_MIB;
	samples = BEE_MAX(samples, (uint64_t)config->stack_bytes * SAMPLE_RING_COPIES);
	samples = ring_size(BEE_MIN(BEE_MAX(samples, BEE_MIB), 8 * BEE_MIB));
	while (samples + events > share && BEE_MAX(samples, events) > 128 * BEE_KIB)
		*(events >= samples ? &events : &samples) /= 2;
	/* The deepest copy must fit a few times over. */
	samples = BEE_MAX(samples, (uint64_t)config->stack_bytes * 4);
	if (config->ring_bytes)
		samples = events = config->ring_bytes;
	return (struct bee_sizing){
		.ring_bytes = { [BEE_RING_SAMPLES] = ring_size(samples),
				[BEE_RING_EVENTS] = ring_size(events) },
		.sideband_bytes = BEE_MAX(share >= 4 * BEE_MIB ? 512 * BEE_KIB : 128 * BEE_KIB,
					  ring_size(config->ring_bytes) / 2),
		.rule_bytes = (size_t)BEE_MIN(memory_bytes / RULE_SHARE_OF_MEMORY, 20 * BEE_MIB),
		.memo_sets = !(config->features & MEMO_STACKS) ? 0 :
			     memory_bytes >= 512 * BEE_MIB     ? 2048 :
								 128,
	};
}
