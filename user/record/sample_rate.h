/* SPDX-License-Identifier: GPL-2.0-or-later */
/* kernel.perf_event_max_sample_rate, past which the kernel drops samples without a count. */
#ifndef BEE_RECORD_SAMPLE_RATE_H
#define BEE_RECORD_SAMPLE_RATE_H

#include "record/config.h"

/* Lowers the rate in @config to the limit, and says so. Gives the limit, or 0 if it is unknown. */
uint32_t bee_sample_rate_obey(struct bee_record_config *config);
/*
 * The kernel lowers the limit, for good, when a PMU's interrupts take over 2.5 us on average. If
 * ours did, this puts back @limit_hz.
 */
void bee_sample_rate_restore(const struct bee_record_config *config, uint32_t limit_hz);

#endif
