/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The views that weigh stacks by how long threads stayed in them. */
#ifndef BEE_ANALYSIS_VIEWS_TIME_VIEWS_H
#define BEE_ANALYSIS_VIEWS_TIME_VIEWS_H

#include "analysis/views/projection.h"

void bee_fill_off_cpu(struct bee_projection *projection);
void bee_fill_wall(struct bee_projection *projection);
void bee_fill_waker(struct bee_projection *projection);

/* Whether a thread's interval passes the filters, those on the length of a wait included. */
bool bee_interval_is_shown(struct bee_timeline *timeline, const struct bee_interval *interval);

#endif
