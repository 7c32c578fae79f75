// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/timeline/scopes.h"

const char *bee_mark_name(const struct bee_capture *capture, uint32_t text)
{
	return text ? bee_capture_text(capture, text) : "[unnamed]";
}

static void end_down_to(struct bee_scopes *scopes, struct bee_scope_stack *stack, size_t depth,
			uint64_t time_ns, bool is_cut)
{
	while (stack->len > depth) {
		struct bee_scope *scope = &stack->at[--stack->len];
		struct bee_scope *outer = stack->len ? scope - 1 : NULL;

		scope->end_ns = BEE_MAX(time_ns, scope->start_ns);
		scope->is_cut |= is_cut || stack->len > depth;
		if (outer) {
			outer->inner_ns += scope->end_ns - scope->start_ns;
			outer->allocated_bytes += scope->allocated_bytes;
		}
		if (scopes->on_end)
			scopes->on_end(scopes->context, scope, outer);
	}
}

static void begin(struct bee_scopes *scopes, struct bee_scope_stack *stack,
		  const struct bee_event *event)
{
	const struct bee_mark *mark = &event->mark;

	end_down_to(scopes, stack, mark->depth, event->time_ns, true);
	while (stack->len <= mark->depth) {
		bool is_nameless = stack->len < mark->depth;
		struct bee_scope *scope;

		bee_vec_reserve(stack, stack->len + 1);
		scope = &stack->at[stack->len];
		*scope = (struct bee_scope){ .thread = mark->thread,
					     .depth = (uint32_t)stack->len++,
					     .name = is_nameless ? 0 : mark->name,
					     .is_nameless = is_nameless,
					     .is_cut = is_nameless || mark->is_cut,
					     .start_ns = event->time_ns };
		if (scopes->on_begin)
			scopes->on_begin(scopes->context, scope, scope->depth ? scope - 1 : NULL);
	}
}

static void cut_all(struct bee_scopes *scopes, uint64_t time_ns)
{
	bee_vec_for_each(stack, &scopes->threads)
		end_down_to(scopes, stack, 0, time_ns, true);
}

void bee_scopes_add(struct bee_scopes *scopes, const struct bee_event *event)
{
	const struct bee_mark *mark = &event->mark;
	struct bee_scope *scope;

	switch (event->type) {
	case BEE_EVENT_SCOPE_BEGIN:
		if (mark->thread && bee_timeline_shows_thread(scopes->timeline, mark->thread))
			begin(scopes, bee_vec_slot(&scopes->threads, mark->thread), event);
		break;
	case BEE_EVENT_SCOPE_END:
		end_down_to(scopes, bee_vec_slot(&scopes->threads, mark->thread), mark->depth,
			    event->time_ns, mark->is_cut);
		break;
	case BEE_EVENT_ALLOC:
		scope = bee_scopes_innermost(scopes, mark->thread);
		if (scope && !mark->is_cut)
			scope->allocated_bytes += mark->weight_bytes;
		break;
	case BEE_EVENT_EXEC:
	case BEE_EVENT_EXIT:
		end_down_to(scopes, bee_vec_slot(&scopes->threads, event->thread), 0,
			    event->time_ns, true);
		break;
	case BEE_EVENT_LOST:
		if (event->lost.kind == BEE_LOSS_DAMAGE)
			cut_all(scopes, event->time_ns);
		break;
	default:
		break;
	}
}

void bee_scopes_finish(struct bee_scopes *scopes)
{
	cut_all(scopes, scopes->timeline->end_ns);
	bee_vec_for_each(stack, &scopes->threads)
		bee_vec_free(stack);
	bee_vec_free(&scopes->threads);
}
