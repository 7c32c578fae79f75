// SPDX-License-Identifier: GPL-2.0-or-later
/* Narrows a profile's samples to those in focus. */
#include "top/focus.h"

#include "analysis/profile/own_code.h"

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

/* A rank for each function, plus 1; 0 for a marker. With BEE_FOLD_KERNEL, user code ranks alike. */
static uint8_t *rank_functions(const struct bee_profile *profile, enum bee_fold fold)
{
	uint32_t last = bee_intern_last(&profile->functions);
	uint8_t *ranks = bee_alloc(last + 1, sizeof(*ranks));

	for (uint32_t id = 1; id <= last; id++) {
		const struct bee_profile_function *function = bee_profile_function(profile, id);
		uint32_t path = bee_profile_mapping(profile, function->mapping)->path;
		enum bee_code_rank rank = bee_code_rank(bee_profile_text(profile, function->name),
							bee_profile_text(profile, path),
							function->kind == BEE_FRAME_KERNEL);

		if (fold == BEE_FOLD_KERNEL)
			rank = BEE_MIN(rank, BEE_CODE_RUNTIME);
		ranks[id] = function->kind == BEE_FRAME_MARKER ? 0 : (uint8_t)(rank + 1);
	}
	return ranks;
}

/* Cuts a stack at its innermost function of the highest rank. One that ends in a marker stays whole. */
static uint32_t folded(const struct bee_profile *profile, const uint8_t *ranks, uint32_t stack)
{
	uint32_t best = stack;
	uint8_t best_rank = 0;

	for (; stack; stack = profile->nodes.at[stack].caller) {
		uint32_t location = profile->nodes.at[stack].location;
		uint8_t rank = ranks[bee_profile_location(profile, location)->function];

		if (!rank && !best_rank)
			break;
		if (rank > best_rank) {
			best = stack;
			best_rank = rank;
		}
	}
	return best;
}

void bee_focus_build_tree(const struct bee_focus *focus, const struct bee_profile *profile,
			  struct bee_calltree *out)
{
	/* It shares every table but the samples. */
	struct bee_profile narrowed = *profile;
	uint8_t *ranks = focus->fold ? rank_functions(profile, focus->fold) : NULL;

	narrowed.shown_view = focus->view;
	narrowed.samples = (__typeof__(narrowed.samples)){ 0 };
	bee_vec_for_each(sample, &profile->samples) {
		struct bee_profile_sample kept = *sample;

		if ((kept.view != focus->view && !profile->views.at[kept.view].is_base) ||
		    bee_sample_is_idle(profile, sample) ||
		    !bee_focus_holds(focus, profile, kept.thread))
			continue;
		if (ranks)
			kept.stack = folded(profile, ranks, kept.stack);
		bee_vec_push(&narrowed.samples, kept);
	}
	bee_calltree_build(&narrowed, BEE_CALLTREE_THREADS | BEE_CALLTREE_BY_FILE, out);
	bee_vec_free(&narrowed.samples);
	free(ranks);
}

int bee_find_view(const struct bee_profile *profile, const char *name)
{
	for (uint32_t i = 0; i < profile->views.len; i++)
		if (bee_profile_view_is_whole(profile, i) &&
		    !strcmp(profile->views.at[i].name, name))
			return (int)i;
	return -1;
}
