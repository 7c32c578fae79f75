/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One view of a profile, with frames of the same name merged: what a flamegraph draws. */
#ifndef BEE_ANALYSIS_CALLTREE_H
#define BEE_ANALYSIS_CALLTREE_H

#include "analysis/profile.h"

enum bee_calltree_flags {
	BEE_CALLTREE_THREADS = 1 << 0, /* threads' groups and names are the outermost frames */
	BEE_CALLTREE_BY_FILE = 1 << 1, /* functions of one name in different files stay apart */
};

/* The strings are the profile's. What the merged functions disagree on is left empty. */
struct bee_call_frame {
	const char *name;
	const char *file; /* the mapping's path */
	const char *source;
	enum bee_frame_kind kind;
	double self, total; /* over the whole tree; a recursive stack counts once */
};

struct bee_call {
	uint32_t caller; /* the root is its own */
	uint32_t frame;
	uint32_t end; /* the first call that is not below this one */
	uint32_t depth;
	bool is_inlined; /* in every stack that passes here */
	double self, total;
};

struct bee_calltree {
	/* Sorted by name, after frame 0, which is the root's and is named "all". */
	BEE_VEC(struct bee_call_frame) frames;
	/* Depth first from the root, callees in the order of their frames. */
	BEE_VEC(struct bee_call) calls;
};

void bee_calltree_build(const struct bee_profile *profile, uint32_t view, unsigned int flags,
			struct bee_calltree *out);
void bee_calltree_free(struct bee_calltree *tree);

#endif
