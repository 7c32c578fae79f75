/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Views as pprof and jeprof know them, so that profiles from any source merge and compare. */
#ifndef BEE_ANALYSIS_PROFILE_METRICS_H
#define BEE_ANALYSIS_PROFILE_METRICS_H

#include "analysis/profile/profile.h"

/* The view for a sample type such as "inuse_space". It may point to @metric. */
struct bee_profile_view bee_view_of_metric(const char *metric, enum bee_unit unit);
const char *bee_metric_of_view(const struct bee_profile_view *view);

#endif
