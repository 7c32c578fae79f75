/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A view is anything that is made from a timeline's events: a profile's weights, the report's
 * statistics, a trace. It never reads the capture itself but is fed, so one pass serves them all.
 */
#ifndef BEE_ANALYSIS_VIEWS_VIEW_H
#define BEE_ANALYSIS_VIEWS_VIEW_H

#include "analysis/timeline/timeline.h"

/* What a view's begin function gives. Each callback gets @self. */
struct bee_view {
	void *self;
	/* Gets every event, as bee_timeline_next() gives them. May be NULL. */
	void (*add)(void *self, const struct bee_event *event);
	/*
	 * NULL, except where an event's weight depends on those after it. It is called after the
	 * last event, and gives true if the view must be fed all of them once more.
	 */
	bool (*wants_second_pass)(void *self);
	/* The timeline is at its end. Completes what the view makes, and frees @self. */
	void (*finish)(void *self);
};

/* Views are fed and finished in this order, so each may use what those before it have made. */
struct bee_views {
	struct bee_view *at;
	size_t len, cap;
};

/*
 * For a caller that gets the events by itself, as from a file that still grows. A view that needs
 * a second pass makes nothing this way.
 */
void bee_views_add(const struct bee_views *views, const struct bee_event *event);
/* Leaves @views empty. */
void bee_views_finish(struct bee_views *views);

/* Feeds the whole timeline to @views, and finishes them. Those that want a second pass share it. */
void bee_views_replay(struct bee_views *views, struct bee_timeline *timeline);

#endif
