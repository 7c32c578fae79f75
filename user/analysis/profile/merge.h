/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Adds one finished profile to another. */
#ifndef BEE_ANALYSIS_PROFILE_MERGE_H
#define BEE_ANALYSIS_PROFILE_MERGE_H

#include "analysis/profile/profile.h"

/*
 * Adds the views and weights of @part, which has no base, as of @time_ns from the start of @sum.
 * The title, the times and the report are left to the caller.
 */
void bee_profile_merge(struct bee_profile *sum, const struct bee_profile *part, uint64_t time_ns);

#endif
