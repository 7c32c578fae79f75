// SPDX-License-Identifier: GPL-2.0-or-later
/* Narrows a profile's samples to those in focus. */
#include "top/focus.h"

static uint64_t hash_of(const char *text)
{
	return bee_hash_bytes(text, strlen(text));
}

const char *bee_cgroup_of(const struct bee_profile *profile, uint32_t thread)
{
	return bee_profile_text(profile, bee_profile_thread(profile, thread)->cgroup);
}

uint64_t bee_owner_key(const struct bee_profile *profile, enum bee_owner_kind kind, uint32_t thread)
{
	const struct bee_profile_thread *info = bee_profile_thread(profile, thread);

	if (kind == BEE_OWNER_CGROUP)
		return hash_of(bee_cgroup_of(profile, thread));
	return hash_of(bee_profile_text(profile, info->name)) + bee_hash_u64(info->tid);
}

uint64_t bee_call_frame_key(const struct bee_call_frame *frame)
{
	return (hash_of(frame->name) + bee_hash_u64(hash_of(frame->file) + frame->kind)) *
	       BEE_FRAME_KEY_STEP;
}

static const struct bee_profile_function *function_of(const struct bee_profile *profile,
						      uint32_t stack)
{
	uint32_t location = profile->nodes.at[stack].location;

	return bee_profile_function(profile, bee_profile_location(profile, location)->function);
}

const char *bee_marker_of(const struct bee_profile *profile, uint32_t stack)
{
	const struct bee_profile_function *function = function_of(profile, stack);

	return function->kind == BEE_FRAME_MARKER ? bee_profile_text(profile, function->name) : "";
}

bool bee_sample_is_idle(const struct bee_profile *profile, const struct bee_profile_sample *sample)
{
	return !profile->nodes.at[sample->stack].caller &&
	       !strcmp(bee_marker_of(profile, sample->stack), BEE_IDLE);
}

bool bee_focus_holds(const struct bee_focus *focus, const struct bee_profile *profile,
		     uint32_t thread)
{
	return !focus->owner_kind ||
	       bee_owner_key(profile, focus->owner_kind, thread) == focus->owner;
}

/* A stack that is all the kernel's stays whole. */
static uint32_t without_kernel(const struct bee_profile *profile, uint32_t stack)
{
	uint32_t caller = stack;

	while (caller && function_of(profile, caller)->kind == BEE_FRAME_KERNEL)
		caller = profile->nodes.at[caller].caller;
	return caller && function_of(profile, caller)->kind != BEE_FRAME_MARKER ? caller : stack;
}

void bee_focus_build_tree(const struct bee_focus *focus, const struct bee_profile *profile,
			  struct bee_calltree *out)
{
	/* It shares every table but the samples. */
	struct bee_profile narrowed = *profile;

	narrowed.shown_view = focus->view;
	narrowed.samples = (__typeof__(narrowed.samples)){ 0 };
	bee_vec_for_each(sample, &profile->samples) {
		struct bee_profile_sample kept = *sample;

		if ((kept.view != focus->view && !profile->views.at[kept.view].is_base) ||
		    bee_sample_is_idle(profile, sample) ||
		    !bee_focus_holds(focus, profile, kept.thread))
			continue;
		if (focus->folds_kernel)
			kept.stack = without_kernel(profile, kept.stack);
		bee_vec_push(&narrowed.samples, kept);
	}
	bee_calltree_build(&narrowed, BEE_CALLTREE_THREADS | BEE_CALLTREE_BY_FILE, out);
	bee_vec_free(&narrowed.samples);
}

int bee_find_view(const struct bee_profile *profile, const char *name)
{
	for (uint32_t i = 0; i < profile->views.len; i++)
		if (bee_profile_view_is_whole(profile, i) &&
		    !strcmp(profile->views.at[i].name, name))
			return (int)i;
	return -1;
}
