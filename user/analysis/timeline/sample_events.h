/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which events a capture sampled. */
#ifndef BEE_ANALYSIS_TIMELINE_SAMPLE_EVENTS_H
#define BEE_ANALYSIS_TIMELINE_SAMPLE_EVENTS_H

#include "base/buf.h"
#include "capture/reader.h"

/* Whether @name was sampled, and nothing else. */
bool bee_samples_only(const struct bee_capture *capture, const char *name);
/* Whether samples come at even steps of time. */
bool bee_samples_a_clock(const struct bee_capture *capture);

/* For telling samples apart, so NULL if only one event was sampled. */
const char *bee_sampler_name(const struct bee_capture *capture, uint32_t sampler);
/* For display: all of their names as perf lists them, in @scratch. */
const char *bee_join_sample_events(const struct bee_capture *capture, struct bee_buf *scratch);

#endif
