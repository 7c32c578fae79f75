/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Carries named frames over to a profile. Each is converted only once. */
#ifndef BEE_ANALYSIS_VIEWS_FRAME_PROJECTION_H
#define BEE_ANALYSIS_VIEWS_FRAME_PROJECTION_H

#include "analysis/naming/names.h"
#include "analysis/profile/profile.h"

/* Set the first two fields, and zero the rest. */
struct bee_frame_projection {
	struct bee_namer *namer;
	struct bee_profile *profile;
	BEE_VEC(uint32_t) frames; /* where each one's run starts in @locations, plus 1 */
	BEE_VEC(uint32_t) locations; /* runs that end with 0 */
	BEE_VEC(uint32_t) mappings; /* by file */
};

void bee_frame_projection_free(struct bee_frame_projection *projection);

/* Puts a frame's functions on @caller, a stack of the profile. */
uint32_t bee_project_frame(struct bee_frame_projection *projection, uint32_t caller,
			   uint32_t frame);

#endif
