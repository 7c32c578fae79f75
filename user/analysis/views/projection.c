// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/views/projection.h"

#include "analysis/views/stack_text.h"

struct bee_projection bee_projection_of(struct bee_timeline *timeline, struct bee_profile *profile)
{
	return (struct bee_projection){ .timeline = timeline,
					.profile = profile,
					.frames = { .namer = timeline->namer,
						    .profile = profile } };
}

void bee_projection_free(struct bee_projection *projection)
{
	bee_vec_free(&projection->stacks);
	bee_frame_projection_free(&projection->frames);
	bee_vec_free(&projection->pending);
	bee_map_free(&projection->markers);
	bee_intern_free(&projection->wakings);
	bee_vec_free(&projection->waking_stacks);
}

uint32_t bee_project_stack(struct bee_projection *projection, uint32_t stack)
{
	const struct bee_stack_node *nodes = projection->timeline->capture->stacks.at;
	uint32_t made;

	for (;; stack = nodes[stack].caller) {
		made = *bee_vec_slot(&projection->stacks, stack);
		if (made || !nodes[stack].caller)
			break;
		bee_vec_push(&projection->pending, stack);
	}
	if (!made && bee_stop_lacks_root(nodes[stack].stop))
		made = bee_project_marker(projection, 0, BEE_TRUNCATED);
	while (projection->pending.len) {
		stack = projection->pending.at[--projection->pending.len];
		made = bee_project_frame(&projection->frames, made, nodes[stack].frame);
		projection->stacks.at[stack] = made;
	}
	return made;
}

uint32_t bee_project_marker(struct bee_projection *projection, uint32_t caller, const char *name)
{
	uint32_t location = (uint32_t)bee_map_get(&projection->markers, (uintptr_t)name);

	if (!location) {
		location = bee_profile_add_named(projection->profile, name, BEE_FRAME_MARKER);
		bee_map_put(&projection->markers, (uintptr_t)name, location);
	}
	return bee_profile_add_call(projection->profile, caller, location);
}

static uint32_t add_waker_location(struct bee_projection *projection, const struct bee_waker *waker)
{
	struct bee_profile *profile = projection->profile;
	struct bee_profile_function function = { .kind = BEE_FRAME_MARKER };
	struct bee_profile_location location = {
		.waker_tid = projection->timeline->capture->threads.at[waker->thread].tid
	};
	struct bee_buf label = { 0 };

	bee_buf_add_text(&label, "[woken by ");
	bee_waker_add_name(&label, projection->timeline, waker);
	bee_buf_add_text(&label, "]");
	function.name = bee_profile_add_text(profile, bee_buf_text(&label));
	bee_vec_free(&label);
	location.function = bee_profile_add_function(profile, &function);
	return bee_profile_add_location(profile, &location);
}

static uint32_t add_waker(struct bee_projection *projection, uint32_t made,
			  const struct bee_waker *waker)
{
	const struct bee_stack_node *nodes = projection->timeline->capture->stacks.at;
	uint32_t stack = waker->stack;

	made = bee_profile_add_call(projection->profile, made,
				    add_waker_location(projection, waker));
	if (bee_stop_lacks_root(nodes[stack].stop))
		made = bee_project_marker(projection, made, BEE_TRUNCATED);
	for (; nodes[stack].caller; stack = nodes[stack].caller)
		bee_vec_push(&projection->pending, nodes[stack].frame);
	while (projection->pending.len)
		made = bee_project_frame(&projection->frames, made,
					 projection->pending.at[--projection->pending.len]);
	return made;
}

uint32_t bee_project_waker(struct bee_projection *projection, uint32_t caller,
			   const struct bee_waker *waker)
{
	uint32_t name = projection->timeline->capture->threads.at[waker->thread].name;
	const uint32_t key[] = { caller,	   name,	waker->thread, waker->context,
				 waker->interrupt, waker->stack };
	uint32_t id = bee_intern(&projection->wakings, key, sizeof(key));
	uint32_t *made = bee_vec_slot(&projection->waking_stacks, id);

	if (!*made)
		*made = add_waker(projection, caller, waker);
	return *made;
}
