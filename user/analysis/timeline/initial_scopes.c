// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/timeline/initial_scopes.h"

#include "analysis/timeline/initial_state.h"

static void end_down_to(struct bee_initial_scopes *state, uint32_t thread, uint32_t depth)
{
	__typeof__(state->open.at) open = bee_vec_slot(&state->open, thread);

	while (open->len && open->at[open->len - 1].depth >= depth)
		open->len--;
}

void bee_initial_scopes_add(struct bee_initial_scopes *state, const struct bee_capture *capture,
			    const struct bee_event *event)
{
	state->heap.capture = capture;
	bee_heap_add(&state->heap, event);
	if (event->type == BEE_EVENT_SCOPE_BEGIN || event->type == BEE_EVENT_SCOPE_END)
		end_down_to(state, event->mark.thread, event->mark.depth);
	else if (event->type == BEE_EVENT_EXIT)
		end_down_to(state, event->thread, 0);
	else if (event->type == BEE_EVENT_LOST && event->lost.kind == BEE_LOSS_DAMAGE)
		for (uint32_t thread = 0; thread < state->open.len; thread++)
			end_down_to(state, thread, 0);
	if (event->type == BEE_EVENT_SCOPE_BEGIN)
		bee_vec_push(&state->open.at[event->mark.thread], event->mark);
}

static void carry(struct bee_event_list *out, uint32_t type, struct bee_mark mark)
{
	mark.is_cut = true;
	bee_vec_push(out, (struct bee_event){ type, .mark = mark });
}

void bee_initial_scopes_finish(struct bee_initial_scopes *state, struct bee_event_list *out)
{
	bee_vec_for_each(process, &state->heap.processes)
		bee_map_for_each(entry, &process->live)
			carry(out, BEE_EVENT_ALLOC,
			      ((struct bee_event *)bee_map_pointer(entry->value))->mark);
	bee_vec_for_each(open, &state->open) {
		bee_vec_for_each(mark, open)
			carry(out, BEE_EVENT_SCOPE_BEGIN, *mark);
		bee_vec_free(open);
	}
	bee_vec_free(&state->open);
	bee_heap_clear(&state->heap);
}
