/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A profile's shown view and its base, with frames of one name merged: what a flamegraph draws. */
#ifndef BEE_ANALYSIS_PROFILE_CALLTREE_H
#define BEE_ANALYSIS_PROFILE_CALLTREE_H

#include "analysis/profile/profile.h"

enum bee_calltree_flags {
	BEE_CALLTREE_THREADS = 1 << 0, /* threads' groups and names are the outermost frames */
	/* Functions of one name in different files stay apart, except in a comparison. */
	BEE_CALLTREE_BY_FILE = 1 << 1,
	BEE_CALLTREE_ALL_VIEWS = 1 << 2, /* the stacks of other views are there too, unweighted */
	/* Callees of one frame stay apart by their line, or their waker, except in a comparison. */
	BEE_CALLTREE_BY_LINE = 1 << 3,
};

/* What the merged functions disagree on is left empty. */
struct bee_call_frame {
	const char *name;
	const char *file; /* the mapping's path */
	const char *source;
	enum bee_frame_kind kind;
	double self, total; /* over the whole tree; a recursive stack counts once */
	double base_self, base_total;
};

struct bee_call {
	uint32_t caller; /* the root is its own */
	uint32_t frame;
	uint32_t end; /* the first call that is not below this one */
	uint32_t depth : 31;
	uint32_t is_inlined : 1; /* in every stack that passes here */
	uint32_t line; /* with BEE_CALLTREE_BY_LINE, if known; for a waker's marker, its tid */
	double self, total;
};

struct bee_call_base {
	double self, total;
	double width; /* each stack through the call, at the greater of its two weights */
};

struct bee_calltree {
	/* Sorted by name, after frame 0, which is the root's and is named "all". */
	BEE_VEC(struct bee_call_frame) frames;
	/* Depth first from the root, callees in the order of their frames. */
	BEE_VEC(struct bee_call) calls;
	struct bee_call_base *bases; /* by call; NULL unless the profile has a base */
	uint32_t *sample_calls; /* by the profile's sample: its innermost call */
	struct bee_intern names;
};

/* The profile must outlive the tree. */
void bee_calltree_build(const struct bee_profile *profile, unsigned int flags,
			struct bee_calltree *out);
void bee_calltree_free(struct bee_calltree *tree);

/* How wide to draw a call. In a comparison this leaves room for the stacks that have gone. */
static inline double bee_call_width(const struct bee_calltree *tree, size_t call)
{
	return tree->bases ? tree->bases[call].width : tree->calls.at[call].total;
}

#endif
