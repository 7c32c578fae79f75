/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Boils the events before a window down to those that a capture starting there would open with. */
#ifndef BEE_ANALYSIS_TIMELINE_INITIAL_STATE_H
#define BEE_ANALYSIS_TIMELINE_INITIAL_STATE_H

#include "analysis/timeline/initial_scopes.h"
#include "analysis/timeline/states.h"
#include "base/map.h"
#include "capture/reader.h"

struct bee_event_list {
	struct bee_event *at;
	size_t len, cap;
};

/* Set the capture and the start of the states, and zero the rest. */
struct bee_initial_state {
	const struct bee_capture *capture;
	struct bee_states states;
	BEE_VEC(bool) is_alive; /* by thread */
	struct bee_event_list settings; /* the latest word on each CPU's node, power and losses */
	struct bee_map setting_numbers;
	struct bee_initial_scopes marks;
};

void bee_initial_state_add(struct bee_initial_state *state, const struct bee_event *event);
/* Appends the opening events, all at @time_ns, and frees the state's memory. */
void bee_initial_state_finish(struct bee_initial_state *state, uint64_t time_ns,
			      struct bee_event_list *out);

#endif
