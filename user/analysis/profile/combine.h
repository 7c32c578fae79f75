/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Keeps account of the inputs that make up a profile, and of those that it is compared with. */
#ifndef BEE_ANALYSIS_PROFILE_COMBINE_H
#define BEE_ANALYSIS_PROFILE_COMBINE_H

#include "analysis/profile/profile.h"

/* What one input among several must not change. */
struct bee_set_aside {
	struct bee_report report;
	uint32_t title;
	uint64_t start_realtime_ns, duration_ns;
	bool is_in_use;
};

/* These go around each input. Those of the base come last. */
struct bee_set_aside bee_combine_begin(struct bee_profile *profile, bool is_base,
				       bool is_one_of_several);
void bee_combine_end(struct bee_profile *profile, struct bee_set_aside *aside);

/* After the last input: scales the base, and adds the facts that are about them all. */
void bee_combine_finish(struct bee_profile *profile, bool normalize);

#endif
