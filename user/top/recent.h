/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The last periods of a live recording, which add up to the moment that the screen shows. */
#ifndef BEE_TOP_RECENT_H
#define BEE_TOP_RECENT_H

#include "record/store/period.h"
#include "top/moment.h"

struct bee_recent_period {
	struct bee_moment moment; /* with no stalls; its @missed_ns lie just before it */
	struct bee_period capture;
	uint64_t start_ns, end_ns;
};

/* A zeroed one is empty. */
struct bee_recent {
	BEE_VEC(struct bee_recent_period) periods; /* oldest first, and with no gap between them */
	struct bee_stall_list stalls;
	uint64_t lost_records, missed_ns; /* since the start */
};

/* Reads the next period, and takes over its descriptor. */
int bee_recent_add(struct bee_recent *recent, const struct bee_period *capture,
		   const struct bee_timeline_filter *filter, struct bee_error *err);
/* Adds up the periods of the last @window_s. There must be one. */
struct bee_moment bee_recent_sum(const struct bee_recent *recent, unsigned int window_s);
/* The same periods as one capture. Gives its descriptor, or -1. */
int bee_recent_capture(const struct bee_recent *recent, unsigned int window_s,
		       struct bee_error *err);
void bee_recent_free(struct bee_recent *recent);

#endif
