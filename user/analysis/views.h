/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The ways to weigh a timeline's stacks. */
#ifndef BEE_ANALYSIS_VIEWS_H
#define BEE_ANALYSIS_VIEWS_H

#include "analysis/timeline.h"

struct bee_profile;

enum bee_view { BEE_VIEW_CPU, BEE_NR_VIEWS };

/*
 * Adds to @profile, which may already hold other inputs, and need not outlive the timeline. Fails
 * if the capture lacks what the view needs.
 */
int bee_view_fill(struct bee_timeline *timeline, enum bee_view view, struct bee_profile *profile,
		  struct bee_error *err);

#endif
