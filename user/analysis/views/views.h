/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The ways to weigh a timeline's stacks. */
#ifndef BEE_ANALYSIS_VIEWS_VIEWS_H
#define BEE_ANALYSIS_VIEWS_VIEWS_H

#include "analysis/timeline/timeline.h"

struct bee_profile;

enum bee_view {
	BEE_VIEW_CPU,
	BEE_VIEW_OFF_CPU,
	BEE_VIEW_WALL,
	BEE_VIEW_WAKER,
	BEE_VIEW_SCOPES,
	BEE_VIEW_HEAP,
	BEE_NR_VIEWS,
};

/* As --view spells it. */
const char *bee_view_name(enum bee_view view);
/* What a capture must hold for it, as enum bee_recorded. */
uint32_t bee_view_needs(enum bee_view view);
bool bee_view_is_held(struct bee_timeline *timeline, enum bee_view view);
/* The user's choice. Without one, a capture with no samples shows its waits, or its marks. */
enum bee_view bee_view_chosen(struct bee_timeline *timeline);

/* Fails if the capture lacks what that view needs. */
int bee_view_check_chosen(struct bee_timeline *timeline, struct bee_error *err);

/*
 * Adds a view and its weights to @profile, whose duration must be set, and which may hold other
 * inputs.
 */
void bee_view_add(struct bee_timeline *timeline, enum bee_view view, struct bee_profile *profile);
/* After the views: adds the timeline's notes, and for the first one its title, start and facts. */
void bee_profile_describe(struct bee_timeline *timeline, struct bee_profile *profile);

#endif
