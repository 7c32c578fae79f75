/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the screen shows: the last seconds of a recording, or the whole of some files. */
#ifndef BEE_TOP_MOMENT_H
#define BEE_TOP_MOMENT_H

#include "analysis/profile/profile.h"
#include "analysis/views/view.h"
#include "top/stalls.h"

/* Of a recording. Older periods are forgotten. */
#define BEE_LONGEST_WINDOW_S 30

struct bee_moment {
	struct bee_profile *profile;
	struct bee_stall_list stalls;
	uint32_t nr_cpus; /* 0 if not known */
	uint32_t recorded; /* enum bee_recorded; 0 if no input was a capture */
	uint64_t end_realtime_ns; /* 0 if not known */
	uint64_t lost_records;
	bool has_losses; /* also those that cannot be counted */
	uint64_t missed_ns; /* what was recorded while the screen was too far behind to take it */
};

/* A view that fills in all but the profile and the stalls. It comes after the timeline's health. */
struct bee_view bee_moment_view_begin(struct bee_timeline *timeline, struct bee_moment *moment);

static inline void bee_moment_free(struct bee_moment *moment)
{
	bee_profile_destroy(moment->profile);
	bee_stall_list_free(&moment->stalls);
	*moment = (struct bee_moment){ 0 };
}

#endif
