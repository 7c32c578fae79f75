/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How much time a clock's sample stands for. That is more if the rate was lowered, or it came late. */
#ifndef BEE_ANALYSIS_TIMELINE_SAMPLE_TIME_H
#define BEE_ANALYSIS_TIMELINE_SAMPLE_TIME_H

#include "analysis/timeline/timeline.h"

/* In periods of the full rate, and at least 1. It leaves out time before the timeline's start. */
uint64_t bee_sample_periods(const struct bee_timeline *timeline, const struct bee_event *sample);

/* These two give 0 for a sample of any other event. */
uint64_t bee_sample_ns(const struct bee_timeline *timeline, const struct bee_event *sample);
/* The periods that had no sample of their own, because the timer was held off. */
uint64_t bee_sample_late_ns(const struct bee_timeline *timeline, const struct bee_event *sample);

#endif
