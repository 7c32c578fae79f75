/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The ways to weigh a timeline's stacks. */
#ifndef BEE_ANALYSIS_VIEWS_VIEWS_H
#define BEE_ANALYSIS_VIEWS_VIEWS_H

#include "analysis/views/view.h"

struct bee_weigher;

enum bee_view_kind {
	BEE_VIEW_CPU,
	BEE_VIEW_OFF_CPU,
	BEE_VIEW_WALL,
	BEE_VIEW_WAKER,
	BEE_VIEW_SCOPES,
	BEE_VIEW_HEAP,
	BEE_NR_VIEWS,
};

/* As --view spells it. */
const char *bee_view_name(enum bee_view_kind view);
/* What a capture must hold for it, as enum bee_recorded. */
uint32_t bee_view_needs(enum bee_view_kind view);

/* These go by the events that the timeline's health has counted so far. */
bool bee_view_is_held(struct bee_timeline *timeline, enum bee_view_kind view);
/* The user's choice. Without one, a capture with no samples shows its waits, or its marks. */
enum bee_view_kind bee_view_chosen(struct bee_timeline *timeline);
/* Before the first event: whether it could turn out to be chosen, or with @wants_all, held. */
bool bee_view_may_be_wanted(struct bee_timeline *timeline, enum bee_view_kind view, bool wants_all);

/* After the last event. Fails if the capture lacks what the chosen view needs. */
int bee_view_check_chosen(struct bee_timeline *timeline, struct bee_error *err);

/* Begins a view of the weigher's kind. */
struct bee_view bee_view_begin(struct bee_weigher *weigher);

#endif
