/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Sizes perf's rings to the memory budget, and to what this user may lock. */
#ifndef BEE_RECORD_PERF_RING_SIZES_H
#define BEE_RECORD_PERF_RING_SIZES_H

#include "base/error.h"
#include "record/config/config.h"

/* Stack copies have rings of their own, so that they never crowd out a switch. */
enum bee_perf_ring_kind {
	BEE_PERF_SAMPLES,
	BEE_PERF_EVENTS, /* switches, wakings, forks, execs and exits */
	BEE_PERF_STACKS, /* switches and wakings once more, each with its stack */
	BEE_PERF_NR_RINGS
};

/* For each CPU. */
struct bee_perf_sizes {
	uint32_t ring_bytes[BEE_PERF_NR_RINGS]; /* 0 if it is not needed */
	uint32_t sideband_bytes;
	uint32_t stack_bytes; /* of one copy */
	size_t rule_bytes; /* for all CPUs */
};

/* It charges them to the budget. */
int bee_perf_size_rings(const struct bee_record_config *config, struct bee_error *err,
			struct bee_perf_sizes *out);

#endif
