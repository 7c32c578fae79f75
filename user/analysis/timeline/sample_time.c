// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/timeline/sample_time.h"

#include "analysis/timeline/sample_events.h"

static uint64_t period_ns(const struct bee_capture *capture)
{
	uint32_t hz = capture->machine.sample_hz;

	return hz && bee_samples_a_clock(capture) ? BEE_NS_PER_S / hz : 0;
}

static uint64_t own_periods(const struct bee_event *sample)
{
	return (uint64_t)1 << sample->sample.slowdown;
}

uint64_t bee_sample_periods(const struct bee_timeline *timeline, const struct bee_event *sample)
{
	uint64_t one_ns = period_ns(timeline->capture), own = own_periods(sample);

	if (!one_ns || sample->sample.period <= own * one_ns)
		return own;

	uint64_t shown_ns = sample->time_ns - BEE_MIN(timeline->start_ns, sample->time_ns);

	return BEE_MAX(own, BEE_MIN(sample->sample.period / one_ns, shown_ns / one_ns + 1));
}

uint64_t bee_sample_ns(const struct bee_timeline *timeline, const struct bee_event *sample)
{
	return bee_sample_periods(timeline, sample) * period_ns(timeline->capture);
}

uint64_t bee_sample_late_ns(const struct bee_timeline *timeline, const struct bee_event *sample)
{
	return (bee_sample_periods(timeline, sample) - own_periods(sample)) *
	       period_ns(timeline->capture);
}
