/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Carries a timeline's stacks over to a profile. Each is converted only once, for all of its views. */
#ifndef BEE_ANALYSIS_VIEWS_PROJECTION_H
#define BEE_ANALYSIS_VIEWS_PROJECTION_H

#include "analysis/timeline/timeline.h"
#include "analysis/views/frame_projection.h"

struct bee_projection {
	struct bee_timeline *timeline;
	struct bee_profile *profile;
	BEE_VEC(uint32_t) stacks; /* by the capture's id; 0 until converted */
	struct bee_frame_projection frames;
	BEE_VEC(uint32_t) pending;
	struct bee_map markers; /* locations, by the address of the name */
	struct bee_intern wakings;
	BEE_VEC(uint32_t) waking_stacks; /* by the id in @wakings */
};

struct bee_projection bee_projection_of(struct bee_timeline *timeline, struct bee_profile *profile);
void bee_projection_free(struct bee_projection *projection);

/* A cut stack starts with BEE_TRUNCATED. A whole one with no frames gives 0. */
uint32_t bee_project_stack(struct bee_projection *projection, uint32_t stack);
/* Puts a marker such as BEE_IDLE on @caller, a stack of the profile. @name must not change. */
uint32_t bee_project_marker(struct bee_projection *projection, uint32_t caller, const char *name);
/* Puts "[woken by NAME]" on @caller, and on that the waker's stack. */
uint32_t bee_project_waker(struct bee_projection *projection, uint32_t caller,
			   const struct bee_waker *waker);

#endif
