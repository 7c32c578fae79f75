/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The views that weigh stacks by how long threads stayed in them. */
#ifndef BEE_ANALYSIS_VIEWS_TIME_VIEWS_H
#define BEE_ANALYSIS_VIEWS_TIME_VIEWS_H

#include "analysis/views/weigher.h"

struct bee_view bee_off_cpu_view_begin(struct bee_weigher *weigher);
struct bee_view bee_wall_view_begin(struct bee_weigher *weigher);
struct bee_view bee_waker_view_begin(struct bee_weigher *weigher);

/* Whether a thread's interval passes the filters, those on the length of a wait included. */
bool bee_interval_is_shown(struct bee_timeline *timeline, const struct bee_interval *interval);

#endif
