/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How much memory a recording takes, which follows the machine. */
#ifndef BEE_RECORD_MODULE_SIZING_H
#define BEE_RECORD_MODULE_SIZING_H

#include <beeprof/abi.h>

#include "record/config/config.h"

struct bee_sizing {
	uint32_t ring_bytes[BEE_NR_RING_KINDS];
	uint32_t sideband_bytes; /* for each CPU, like the rings */
	size_t rule_bytes;
	uint32_t memo_sets;
};

struct bee_sizing bee_size_recording(const struct bee_record_config *config, uint64_t memory_bytes,
				     uint32_t nr_cpus);

#endif
