// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/profile/calltree.h"

#include <ctype.h>

/* In a large tree, a pass that jumps about starts each load this many steps early. */
#define LOOKAHEAD 16

/* A call as it is found: a caller always comes before its callees. */
struct draft {
	uint32_t caller, frame;
	uint32_t line;
	uint32_t depth : 31, is_inlined : 1;
};

/* The call that a stack last led to, which holds for samples that start from the same call. */
struct reached {
	uint32_t start, call;
};

struct builder {
	const struct bee_profile *profile;
	const struct bee_profile_view *base; /* or NULL */
	unsigned int flags;
	struct bee_calltree *tree;
	BEE_VEC(struct draft) drafts;
	struct bee_intern frame_ids, line_ids;
	struct bee_map call_ids;
	uint32_t *frame_of_function;
	struct reached *reached; /* by stack */
	BEE_VEC(uint32_t) path;
};

/* Compilers number their copies of a function, as in "f.isra.0", anew in each build. */
static size_t length_without_clone_suffix(const char *name)
{
	static const char *const suffixes[] = { ".constprop.", ".isra.", ".llvm.", ".lto_priv.",
						".part." };
	size_t length = strlen(name);

	for (size_t i = 0; i < BEE_ARRAY_LEN(suffixes); i++) {
		const char *found = strstr(name, suffixes[i]);

		if (found && found > name && isdigit((unsigned char)found[strlen(suffixes[i])]))
			length = BEE_MIN(length, (size_t)(found - name));
	}
	return length;
}

static uint32_t frame_of(struct builder *b, const struct bee_profile_function *function)
{
	const struct bee_profile *profile = b->profile;
	const char *name = bee_profile_text(profile, function->name);
	uint32_t name_id = bee_intern(&b->tree->names, name,
				      b->base ? length_without_clone_suffix(name) : strlen(name));
	uint32_t path = bee_profile_mapping(profile, function->mapping)->path;
	uint32_t key[] = { name_id, function->kind == BEE_FRAME_KERNEL,
			   function->kind == BEE_FRAME_THREAD && !profile->has_folded,
			   b->flags & BEE_CALLTREE_BY_FILE ? path : 0 };
	uint32_t id = bee_intern(&b->frame_ids, key, sizeof(key));
	struct bee_call_frame frame = {
		.name = bee_intern_get(&b->tree->names, name_id),
		.file = bee_profile_text(profile, path),
		.source = bee_profile_text(profile, function->source),
		.kind = function->kind,
	};

	if (id == b->tree->frames.len)
		bee_vec_push(&b->tree->frames, frame);
	if (b->tree->frames.at[id].file != frame.file)
		b->tree->frames.at[id].file = "";
	if (b->tree->frames.at[id].source != frame.source)
		b->tree->frames.at[id].source = "";
	return id;
}

static uint64_t key_of_call(struct builder *b, uint32_t caller, uint32_t frame, uint32_t line)
{
	const uint32_t place[] = { frame, line };

	return bee_pair(caller, b->flags & BEE_CALLTREE_BY_LINE ?
					bee_intern(&b->line_ids, place, sizeof(place)) :
					frame);
}

/* As in the profile, a call that directly follows its caller stays out of the map. */
static uint32_t call_of(struct builder *b, uint32_t caller, uint32_t frame,
			const struct bee_profile_location *at)
{
	uint32_t line = b->flags & BEE_CALLTREE_BY_LINE ? at->line ?: at->waker_tid : 0;
	uint32_t call = caller + 1, count = (uint32_t)b->drafts.len;
	const struct draft *next = &b->drafts.at[call];

	if (call < count &&
	    (next->caller != caller || next->frame != frame || next->line != line)) {
		uint64_t key = key_of_call(b, caller, frame, line);

		call = (uint32_t)bee_map_get(&b->call_ids, key) ?: count;
		if (call == count)
			bee_map_put(&b->call_ids, key, call);
	}
	if (call == count)
		bee_vec_push(&b->drafts, { .caller = caller,
					   .frame = frame,
					   .line = line,
					   .depth = b->drafts.at[caller].depth + 1U,
					   .is_inlined = true });
	b->drafts.at[call].is_inlined &= !!at->is_inlined;
	return call;
}

static uint32_t call_of_label(struct builder *b, uint32_t caller, uint32_t text)
{
	struct bee_profile_function label = { .name = text, .kind = BEE_FRAME_THREAD };

	if (!text)
		return caller;
	return call_of(b, caller, frame_of(b, &label), bee_profile_location(b->profile, 0));
}

static uint32_t frame_at(struct builder *b, const struct bee_profile_location *location)
{
	uint32_t *frame = &b->frame_of_function[location->function];

	if (!*frame)
		*frame = frame_of(b, bee_profile_function(b->profile, location->function));
	return *frame;
}

static uint32_t call_of_location(struct builder *b, uint32_t caller, uint32_t id)
{
	const struct bee_profile_location *location = bee_profile_location(b->profile, id);

	return call_of(b, caller, frame_at(b, location), location);
}

static uint32_t call_of_sample(struct builder *b, const struct bee_profile_sample *sample)
{
	const struct bee_profile_thread *thread = bee_profile_thread(b->profile, sample->thread);
	const struct bee_profile_node *nodes = b->profile->nodes.at;
	uint32_t start = 0, stack = sample->stack, call;

	if (b->flags & BEE_CALLTREE_THREADS)
		start = call_of_label(b, call_of_label(b, 0, thread->group), thread->name);
	for (; stack && !(b->reached[stack].call && b->reached[stack].start == start);
	     stack = nodes[stack].caller)
		bee_vec_push(&b->path, stack);
	call = stack ? b->reached[stack].call : start;
	while (b->path.len) {
		stack = b->path.at[--b->path.len];
		call = call_of_location(b, call, nodes[stack].location);
		b->reached[stack] = (struct reached){ start, call };
	}
	return call;
}

struct numbered_frame {
	struct bee_call_frame frame;
	uint32_t id;
};

static int compare_frames(const void *left, const void *right)
{
	const struct bee_call_frame *a = left, *b = right;
	int order = strcmp(a->name, b->name);

	if (!order)
		order = BEE_COMPARE(a->kind, b->kind);
	return order ? order : strcmp(a->file, b->file);
}

static void sort_frames(struct builder *b)
{
	size_t count = b->tree->frames.len;
	struct numbered_frame *sorted = bee_alloc(count, sizeof(*sorted));
	uint32_t *new_id = bee_alloc(count, sizeof(*new_id));

	for (uint32_t i = 0; i < count; i++)
		sorted[i] = (struct numbered_frame){ b->tree->frames.at[i], i };
	qsort(sorted + 1, count - 1, sizeof(*sorted), compare_frames);
	for (uint32_t i = 0; i < count; i++) {
		b->tree->frames.at[i] = sorted[i].frame;
		new_id[sorted[i].id] = i;
	}
	for (size_t i = 0; i < b->drafts.len; i++)
		b->drafts.at[i].frame = new_id[b->drafts.at[i].frame];
	free(new_id);
	free(sorted);
}

struct slot {
	uint32_t below; /* how many calls */
	uint32_t placed; /* how many of those have their place */
	uint32_t place; /* at first, counted from the first callee of its caller */
};

struct sibling {
	uint32_t call, caller, size;
};

static bool has_siblings(const struct draft *drafts, const struct slot *slots, size_t call)
{
	return drafts[call].caller != call - 1 || slots[call - 1].below > slots[call].below + 1;
}

/* Counts the calls below each. Gives those that have siblings, by frame, and their number. */
static struct sibling *sort_siblings(const struct builder *b, struct slot *slots, size_t *count)
{
	uint32_t *next = bee_alloc(b->tree->frames.len + 1, sizeof(*next));
	const struct draft *drafts = b->drafts.at;
	struct sibling *sorted;

	for (size_t i = b->drafts.len - 1; i; i--) {
		__builtin_prefetch(&slots[drafts[i - BEE_MIN(i, LOOKAHEAD)].caller]);
		slots[drafts[i].caller].below += slots[i].below + 1;
	}
	for (size_t i = 1; i < b->drafts.len; i++)
		next[drafts[i].frame + 1] += has_siblings(drafts, slots, i);
	for (size_t i = 1; i <= b->tree->frames.len; i++)
		next[i] += next[i - 1];
	*count = next[b->tree->frames.len];
	sorted = bee_alloc_dense(*count, sizeof(*sorted));
	for (uint32_t i = 1; i < b->drafts.len; i++)
		if (has_siblings(drafts, slots, i))
			sorted[next[drafts[i].frame]++] = (struct sibling){
				.call = i, .caller = drafts[i].caller, .size = slots[i].below + 1
			};
	free(next);
	return sorted;
}

static void place_siblings(const struct builder *b, struct slot *slots)
{
	size_t count;
	struct sibling *sorted = sort_siblings(b, slots, &count);

	for (size_t i = 0; i < count; i++) {
		const struct sibling *later = &sorted[BEE_MIN(i + LOOKAHEAD, count - 1)];

		__builtin_prefetch(&slots[later->call]);
		__builtin_prefetch(&slots[later->caller]);
		slots[sorted[i].call].place = slots[sorted[i].caller].placed;
		slots[sorted[i].caller].placed += sorted[i].size;
	}
	free(sorted);
}

/* Puts the drafts in depth-first order. No recursion: stacks may be very deep. */
static void lay_out(struct builder *b)
{
	struct draft *drafts = b->drafts.at;
	size_t count = b->drafts.len;
	struct slot *slots = bee_alloc_dense(count, sizeof(*slots));
	struct bee_call *calls;

	place_siblings(b, slots);
	for (size_t i = 1; i < count; i++) {
		__builtin_prefetch(&slots[drafts[BEE_MIN(i + LOOKAHEAD, count - 1)].caller]);
		drafts[i].caller = slots[drafts[i].caller].place;
		slots[i].place += drafts[i].caller + 1;
	}
	calls = bee_alloc_dense(count, sizeof(*calls));
	for (size_t i = 0; i < count; i++) {
		__builtin_prefetch(&calls[slots[BEE_MIN(i + LOOKAHEAD, count - 1)].place], 1);
		calls[slots[i].place] =
			(struct bee_call){ .caller = drafts[i].caller,
					   .frame = drafts[i].frame,
					   .end = slots[i].place + slots[i].below + 1,
					   .depth = drafts[i].depth,
					   .is_inlined = drafts[i].is_inlined,
					   .line = drafts[i].line };
	}
	for (size_t i = 0; i < b->profile->samples.len; i++)
		b->tree->sample_calls[i] = slots[b->tree->sample_calls[i]].place;
	b->tree->calls.at = calls;
	b->tree->calls.len = b->tree->calls.cap = count;
	free(slots);
}

static void weigh_calls(const struct builder *b)
{
	const struct bee_profile *profile = b->profile;
	struct bee_call *calls = b->tree->calls.at;
	struct bee_call_base *bases = b->base ? bee_alloc(b->tree->calls.len, sizeof(*bases)) :
						NULL;

	for (size_t i = 0; i < profile->samples.len; i++) {
		const struct bee_profile_sample *sample = &profile->samples.at[i];

		if (sample->view == profile->shown_view)
			calls[b->tree->sample_calls[i]].self += sample->weight;
		else if (bases && &profile->views.at[sample->view] == b->base)
			bases[b->tree->sample_calls[i]].self += sample->weight;
	}
	for (size_t i = b->tree->calls.len; i--;) {
		calls[i].total += calls[i].self;
		if (i)
			calls[calls[i].caller].total += calls[i].total;
		if (!bases)
			continue;
		bases[i].total += bases[i].self;
		bases[i].width += fmax(bases[i].self, calls[i].self);
		if (i) {
			bases[calls[i].caller].total += bases[i].total;
			bases[calls[i].caller].width += bases[i].width;
		}
	}
	b->tree->bases = bases;
}

static void weigh_frames(struct bee_calltree *tree)
{
	uint32_t *counted_until = bee_alloc(tree->frames.len, sizeof(*counted_until));

	for (size_t i = 0; i < tree->calls.len; i++) {
		const struct bee_call *call = &tree->calls.at[i];
		struct bee_call_base base = tree->bases ? tree->bases[i] :
							  (struct bee_call_base){ 0 };
		struct bee_call_frame *frame = &tree->frames.at[call->frame];

		frame->self += call->self;
		frame->base_self += base.self;
		if (i >= counted_until[call->frame]) {
			frame->total += call->total;
			frame->base_total += base.total;
			counted_until[call->frame] = call->end;
		}
	}
	free(counted_until);
}

static bool is_drawn(const struct builder *b, const struct bee_profile_sample *sample)
{
	return sample->view == b->profile->shown_view ||
	       &b->profile->views.at[sample->view] == b->base || b->flags & BEE_CALLTREE_ALL_VIEWS;
}

/* Whether every node is on some drawn stack, and no sample has a thread. */
static bool draws_every_node(const struct builder *b)
{
	const struct bee_profile *profile = b->profile;
	bool *is_used = bee_alloc_dense(profile->nodes.len, sizeof(*is_used)), has_all = true;

	for (size_t i = 0; has_all && i < profile->samples.len; i++) {
		has_all = !profile->samples.at[i].thread && is_drawn(b, &profile->samples.at[i]);
		is_used[profile->samples.at[i].stack] = true;
	}
	for (size_t i = profile->nodes.len - 1; has_all && i; i--) {
		has_all = is_used[i];
		is_used[profile->nodes.at[i].caller] = true;
	}
	free(is_used);
	return has_all;
}

/* A merged frame has the kind of the function that samples meet first, so frames go too. */
static void forget_drafts(struct builder *b)
{
	b->drafts.len = b->tree->frames.len = 1;
	bee_intern_free(&b->frame_ids);
	memset(b->frame_of_function, 0,
	       (bee_intern_last(&b->profile->functions) + 1) * sizeof(uint32_t));
}

/* Folded stacks seldom have two nodes to merge. Their tree is then the profile's own. Else false. */
static bool copy_nodes(struct builder *b)
{
	const struct bee_profile *profile = b->profile;
	uint32_t nr_locations = bee_intern_last(&profile->locations);
	struct draft *kinds; /* by location */

	if (!profile->has_folded || !draws_every_node(b))
		return false;
	kinds = bee_alloc(nr_locations + 1, sizeof(*kinds));
	bee_vec_reserve(&b->drafts, profile->nodes.len);
	for (size_t i = 1; i < profile->nodes.len; i++) {
		struct bee_profile_node node = profile->nodes.at[i];
		struct draft *draft = &kinds[node.location];

		if (!draft->frame) {
			const struct bee_profile_location *at =
				bee_profile_location(profile, node.location);
			size_t nr_frames = b->tree->frames.len;

			*draft = (struct draft){ .frame = frame_at(b, at),
						 .is_inlined = !!at->is_inlined };
			if (draft->frame < nr_frames)
				break;
		}
		__builtin_prefetch(
			&b->drafts.at[profile->nodes
					      .at[BEE_MIN(i + LOOKAHEAD, profile->nodes.len - 1)]
					      .caller]);
		draft->caller = node.caller;
		draft->depth = b->drafts.at[node.caller].depth + 1U;
		b->drafts.at[b->drafts.len++] = *draft;
	}
	free(kinds);
	if (b->drafts.len < profile->nodes.len) {
		forget_drafts(b);
		return false;
	}
	for (size_t i = 0; i < profile->samples.len; i++)
		b->tree->sample_calls[i] = profile->samples.at[i].stack;
	return true;
}

static void merge_nodes(struct builder *b)
{
	const struct bee_profile *profile = b->profile;

	b->reached = bee_alloc_dense(profile->nodes.len, sizeof(*b->reached));
	for (size_t i = 0; i < profile->samples.len; i++)
		if (is_drawn(b, &profile->samples.at[i]))
			b->tree->sample_calls[i] = call_of_sample(b, &profile->samples.at[i]);
	free(b->reached);
}

static void draft_calls(struct builder *b)
{
	bee_vec_push(&b->drafts, (struct draft){ 0 });
	b->frame_of_function =
		bee_alloc(bee_intern_last(&b->profile->functions) + 1, sizeof(uint32_t));
	if (!copy_nodes(b))
		merge_nodes(b);
	free(b->frame_of_function);
	bee_vec_free(&b->path);
	bee_map_free(&b->call_ids);
	bee_intern_free(&b->frame_ids);
	bee_intern_free(&b->line_ids);
}

void bee_calltree_build(const struct bee_profile *profile, unsigned int flags,
			struct bee_calltree *out)
{
	struct builder b = { profile, bee_profile_base(profile, profile->shown_view), flags, out };

	if (b.base || profile->has_folded)
		b.flags &= ~(BEE_CALLTREE_BY_FILE | BEE_CALLTREE_BY_LINE);
	if (profile->has_folded)
		b.flags |= BEE_CALLTREE_THREADS;
	*out = (struct bee_calltree){ 0 };
	out->sample_calls = bee_alloc(profile->samples.len, sizeof(*out->sample_calls));
	bee_vec_push(&out->frames, (struct bee_call_frame){ "all", "", "", BEE_FRAME_THREAD });
	draft_calls(&b);
	sort_frames(&b);
	lay_out(&b);
	bee_vec_free(&b.drafts);
	weigh_calls(&b);
	weigh_frames(out);
}

void bee_calltree_free(struct bee_calltree *tree)
{
	bee_vec_free(&tree->frames);
	bee_vec_free(&tree->calls);
	free(tree->bases);
	free(tree->sample_calls);
	bee_intern_free(&tree->names);
}
