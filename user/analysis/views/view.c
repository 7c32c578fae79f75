// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/views/view.h"

void bee_views_add(const struct bee_views *views, const struct bee_event *event)
{
	bee_vec_for_each(view, views)
		if (view->add)
			view->add(view->self, event);
}

void bee_views_finish(struct bee_views *views)
{
	bee_vec_for_each(view, views)
		view->finish(view->self);
	bee_vec_free(views);
}

static void make_pass(const struct bee_views *views, struct bee_timeline *timeline)
{
	for (const struct bee_event *event = bee_timeline_first(timeline); event;
	     event = bee_timeline_next(timeline))
		bee_views_add(views, event);
}

void bee_views_replay(struct bee_views *views, struct bee_timeline *timeline)
{
	struct bee_views again = { 0 };

	make_pass(views, timeline);
	bee_vec_for_each(view, views)
		if (view->wants_second_pass && view->wants_second_pass(view->self))
			bee_vec_push(&again, *view);
	if (again.len)
		make_pass(&again, timeline);
	bee_vec_free(&again);
	bee_views_finish(views);
}
