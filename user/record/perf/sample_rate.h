/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * kernel.perf_event_max_sample_rate, past which the kernel stops a counter. The kernel lowers it, for
 * good, when a PMU's interrupts take over 2.5 us on average, as ours may.
 */
#ifndef BEE_RECORD_PERF_SAMPLE_RATE_H
#define BEE_RECORD_PERF_SAMPLE_RATE_H

#include "record/config/config.h"

struct bee_rate_limit {
	uint32_t hz; /* at the start; 0 if this recording cannot lower it */
	int socket; /* to the process that puts it back, or -1 */
};

/*
 * Lowers the rate in @config to the limit, and says so. For a PMU's event it forks a process that
 * puts the limit back however this one ends, so call it before there are threads or rings.
 */
struct bee_rate_limit bee_sample_rate_obey(struct bee_record_config *config);
/* Once the counters are gone. On return, the limit is what it was. A zeroed @limit does nothing. */
void bee_sample_rate_restore(const struct bee_record_config *config, struct bee_rate_limit limit);
/* Once the counters have stopped: has the limit put back, and does not wait for that. */
void bee_sample_rate_release(struct bee_rate_limit limit);

/* That limit as it is now, or 0. */
uint32_t bee_sample_rate_limit_hz(void);

#endif
