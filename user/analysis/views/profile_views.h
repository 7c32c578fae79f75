/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Makes a profile of a timeline: the chosen view, perhaps the others too, and what it is of. */
#ifndef BEE_ANALYSIS_VIEWS_PROFILE_VIEWS_H
#define BEE_ANALYSIS_VIEWS_PROFILE_VIEWS_H

#include "analysis/profile/profile.h"
#include "analysis/views/view.h"

/*
 * Appends to @views those that fill @profile, whose duration must be set, and which may hold other
 * inputs. With @wants_all it also gets every other view that the capture holds, as extras. Finishing
 * adds the timeline's notes, and for the first one its title, start and facts.
 */
void bee_profile_views_begin(struct bee_timeline *timeline, struct bee_profile *profile,
			     bool wants_all, struct bee_views *views);
/* All that, for an empty @profile and one timeline, which it replays. @also is fed too; or NULL. */
void bee_profile_weigh(struct bee_timeline *timeline, struct bee_profile *profile, bool wants_all,
		       const struct bee_view *also);

#endif
