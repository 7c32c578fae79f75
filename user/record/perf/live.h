/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The source that records through perf_event_open, where there is no module. */
#ifndef BEE_RECORD_PERF_LIVE_H
#define BEE_RECORD_PERF_LIVE_H

#include "record/encode/live_source.h"

/* It holds @config to what perf's events can record for this user, or refuses it. */
int bee_perf_source_open(struct bee_record_config *config, struct bee_error *err,
			 struct bee_live_source **out);

#endif
