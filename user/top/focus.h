/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The part of a profile that the user looks at: one view, and perhaps one thread or cgroup. */
#ifndef BEE_TOP_FOCUS_H
#define BEE_TOP_FOCUS_H

#include "analysis/profile/calltree.h"

enum bee_owner_kind { BEE_OWNER_NONE, BEE_OWNER_THREAD, BEE_OWNER_CGROUP };

/* Which innermost frames count for the function that called them. */
enum bee_fold { BEE_FOLD_NOTHING, BEE_FOLD_KERNEL, BEE_FOLD_LIBRARIES, BEE_NR_FOLDS };

struct bee_focus {
	uint32_t view;
	enum bee_fold fold;
	enum bee_owner_kind owner_kind;
	uint64_t owner; /* see bee_owner_key() */
};

/* Keys stay the same from one moment to the next, as ids do not. */
uint64_t bee_owner_key(const struct bee_profile *profile, enum bee_owner_kind kind,
		       uint32_t thread);
/* A multiple of BEE_FRAME_KEY_STEP, which leaves room for a tag. */
#define BEE_FRAME_KEY_STEP 4
uint64_t bee_call_frame_key(const struct bee_call_frame *frame);

/* "" if it is not known. */
const char *bee_cgroup_of(const struct bee_profile *profile, uint32_t thread);
bool bee_sample_is_idle(const struct bee_profile *profile, const struct bee_profile_sample *sample);
bool bee_focus_holds(const struct bee_focus *focus, const struct bee_profile *profile,
		     uint32_t thread);
/* Of the threads in focus, without idle time. */
void bee_focus_build_tree(const struct bee_focus *focus, const struct bee_profile *profile,
			  struct bee_calltree *out);

/* The index of the view of that name, or -1. */
int bee_find_view(const struct bee_profile *profile, const char *name);
/* The name of a stack's innermost frame if that is a marker, or else "". */
const char *bee_marker_of(const struct bee_profile *profile, uint32_t stack);

#endif
