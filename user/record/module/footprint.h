/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Fits what the kernel holds for a recording into the memory budget. */
#ifndef BEE_RECORD_MODULE_FOOTPRINT_H
#define BEE_RECORD_MODULE_FOOTPRINT_H

#include "base/error.h"
#include "record/module/sizing.h"

/* The memory to size a recording by: the machine's, or less if little of that is available. */
uint64_t bee_memory_to_size_by(void);

/* Counts the rings and memos against the budget, or fails if they do not fit. */
int bee_footprint_reserve(const struct bee_record_config *config, const struct bee_sizing *sizing,
			  uint32_t nr_cpus, struct bee_error *err);

#endif
