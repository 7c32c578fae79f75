/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Counts the stacks that have generated code with no name, and gives each runtime's remedy. */
#ifndef BEE_ANALYSIS_VIEWS_JIT_NOTES_H
#define BEE_ANALYSIS_VIEWS_JIT_NOTES_H

#include "analysis/profile/table.h"
#include "analysis/timeline/timeline.h"
#include "base/generator.h"

struct bee_unnamed_jit {
	uint64_t stacks[BEE_NR_GENERATORS];
};

/* @uses says how often each stack came up. */
void bee_unnamed_jit_count(struct bee_timeline *timeline, const uint64_t *uses, size_t nr_stacks,
			   struct bee_unnamed_jit *out);
void bee_unnamed_jit_add_notes(const struct bee_unnamed_jit *unnamed, struct bee_report *report);

#endif
