// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/views/scope_views.h"

#include "analysis/timeline/scopes.h"

struct scope_view {
	struct bee_weigher *weigher;
	struct bee_scopes scopes;
	bool is_open; /* the profile has @view */
	uint32_t view;
	BEE_VEC(uint32_t) locations; /* by text */
	BEE_VEC(uint64_t) weighed_ns; /* by thread: how far its time has been handed out */
};

static void weigh_until(struct scope_view *view, uint32_t thread, const struct bee_scope *innermost,
			uint64_t time_ns)
{
	struct bee_weigher *weigher = view->weigher;
	uint64_t *weighed_ns = bee_vec_slot(&view->weighed_ns, thread);
	uint64_t start_ns = weigher->timeline->start_ns;

	if (innermost)
		bee_profile_add_interval(weigher->profile, view->view,
					 bee_weigher_thread(weigher, thread, 0),
					 (uint32_t)innermost->cookie, *weighed_ns - start_ns,
					 time_ns - start_ns);
	*weighed_ns = time_ns;
}

static void begin_scope(void *context, struct bee_scope *scope, struct bee_scope *outer)
{
	struct scope_view *view = context;
	struct bee_profile *profile = view->weigher->profile;
	uint32_t *location = bee_vec_slot(&view->locations, scope->name);

	if (!*location || !scope->name)
		*location = bee_profile_add_named(
			profile, bee_scope_name(view->weigher->timeline->capture, scope),
			scope->name ? BEE_FRAME_USER : BEE_FRAME_MARKER);
	weigh_until(view, scope->thread, outer, scope->start_ns);
	scope->cookie =
		bee_profile_add_call(profile, outer ? (uint32_t)outer->cookie : 0, *location);
}

static void end_scope(void *context, struct bee_scope *scope, struct bee_scope *outer)
{
	(void)outer;
	weigh_until(context, scope->thread, scope, scope->end_ns);
}

static void open_if_wanted(struct scope_view *view)
{
	static const struct bee_profile_view about = { .name = "scopes",
						       .title = "Scopes",
						       .unit = BEE_UNIT_NS };

	if (view->is_open || !bee_weigher_is_wanted(view->weigher))
		return;
	view->view = bee_weigher_add_view(view->weigher, about);
	view->is_open = true;
}

static void add_event(void *self, const struct bee_event *event)
{
	struct scope_view *view = self;

	if (event->type == BEE_EVENT_SCOPE_BEGIN)
		open_if_wanted(view);
	if (view->is_open)
		bee_scopes_add(&view->scopes, event);
}

static void finish(void *self)
{
	struct scope_view *view = self;

	open_if_wanted(view);
	bee_scopes_finish(&view->scopes);
	bee_vec_free(&view->locations);
	bee_vec_free(&view->weighed_ns);
	free(view);
}

struct bee_view bee_scopes_view_begin(struct bee_weigher *weigher)
{
	struct scope_view *view = bee_new(struct scope_view);

	view->weigher = weigher;
	view->scopes = (struct bee_scopes){ .timeline = weigher->timeline,
					    .on_begin = begin_scope,
					    .on_end = end_scope,
					    .context = view };
	if (weigher->timeline->filter->view == BEE_VIEW_SCOPES)
		open_if_wanted(view);
	return (struct bee_view){ .self = view, .add = add_event, .finish = finish };
}
