/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The source of a recording's samples and switches, which a session starts and stops. */
#ifndef BEE_RECORD_ENCODE_LIVE_SOURCE_H
#define BEE_RECORD_ENCODE_LIVE_SOURCE_H

#include "record/encode/encoder.h"
#include "record/encode/source.h"
#include "symbols/kernel_symbol.h"

/* For a store on one CPU to be seen on another, and for the clock's small steps back. */
#define BEE_MARGIN_NS BEE_NS_PER_MS

struct bee_live_source;

struct bee_source_totals {
	uint64_t produced; /* records delivered or lost, from the capture's start to its end */
	uint32_t overhead_ppm;
};

/* In the order of their calls. */
struct bee_live_ops {
	/* Makes the rings, and fills in the rest of @live. @followed_pid is 0 for all processes. */
	int (*set_up)(struct bee_live_source *live, const struct bee_record_config *config,
		      uint32_t followed_pid, struct bee_error *err);
	/* From now on there are records, which go to @encoder. */
	int (*start)(struct bee_live_source *live, struct bee_encoder *encoder,
		     struct bee_error *err);
	/* The stack of a thread that has slept since before the start, or 0. May be NULL. */
	uint32_t (*sleeper_stack)(struct bee_live_source *live, struct bee_thread *thread);
	/* The next look finds all records that there will be. Any thread may call it, at any time. */
	int (*stop)(struct bee_live_source *live, struct bee_error *err);
	/*
	 * Encodes the losses among the records that were left at @end_ns. If it is NULL, the
	 * totals are what the encoder has counted.
	 */
	struct bee_source_totals (*finish)(struct bee_live_source *live, uint64_t end_ns);
	/* Closes its descriptors, and stops nothing, as a forked child needs. May come twice. */
	void (*close)(struct bee_live_source *live);
	/* After close. */
	void (*destroy)(struct bee_live_source *live);
};

struct bee_live_source {
	struct bee_record_source source;
	const struct bee_live_ops *ops;
	uint32_t available; /* what it can record on this kernel, as in the config */
	uint32_t nr_cpus; /* every CPU number is below this */

	/* Known once it is set up. */
	size_t rule_bytes; /* the budget for unwind rules */
	size_t sideband_bytes; /* the size of each CPU's side-band ring */
	uint32_t untold; /* enum bee_untold */
	bool omits_kernel; /* it takes no samples there, and no kernel frames */
	bool sends_arguments; /* of each exec, so that the side-band need not read them */
	bool follows_only; /* the side-band may watch only the followed processes */
	struct bee_file_finder file_finder; /* one that cannot block; or zeroed */
	struct bee_symbol_finder symbol_finder; /* or zeroed */
	const struct bee_cpu_set *spared; /* CPUs that must not be disturbed; never NULL */
};

/* The ring on each CPU for major faults, and the mappings of data that tell their files. */
static inline size_t bee_fault_ring_bytes(size_t sideband_bytes)
{
	return BEE_MIN(sideband_bytes / 2, 256 * BEE_KIB);
}

#endif
