/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One CPU's perf event that counts nothing, and reports mappings, forks, execs and exits. */
#ifndef BEE_RECORD_PERF_PERF_RING_H
#define BEE_RECORD_PERF_PERF_RING_H

#include "process/snapshot.h"
#include "record/perf/buffer.h"

struct bee_perf_ring {
	struct bee_perf_buffer buffer; /* closed while its CPU is offline */
	uint64_t complete_until_ns; /* nothing before this is missing */
	bool loss_was_foreseen;
};

/* It reports on @threads and what they start, or with NULL on all. */
int bee_perf_ring_open(struct bee_perf_ring *ring, uint32_t cpu, size_t data_bytes,
		       const struct bee_ids *threads, struct bee_error *err);
/* Turns its records into events. False if some may have been lost, of which an event tells too. */
bool bee_perf_ring_drain(struct bee_perf_ring *ring, struct bee_sideband_sink *sink);

#endif
