/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Carries the open scopes and the live heap samples into a window, as events marked as cut. */
#ifndef BEE_ANALYSIS_TIMELINE_INITIAL_SCOPES_H
#define BEE_ANALYSIS_TIMELINE_INITIAL_SCOPES_H

#include "analysis/timeline/heap.h"

struct bee_event_list;

/* A zeroed one is empty. */
struct bee_initial_scopes {
	BEE_VEC(BEE_VEC(struct bee_mark)) open; /* by thread */
	struct bee_heap heap;
};

void bee_initial_scopes_add(struct bee_initial_scopes *state, const struct bee_capture *capture,
			    const struct bee_event *event);
/* Appends the events, with no time, and frees the memory. */
void bee_initial_scopes_finish(struct bee_initial_scopes *state, struct bee_event_list *out);

#endif
