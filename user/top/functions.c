// SPDX-License-Identifier: GPL-2.0-or-later
/* Ranks a call tree's functions, and adds up the calls into and out of one. */
#include "top/functions.h"

#include "top/focus.h"
#include "top/terminal.h"

struct ranked {
	const struct bee_call_frame *frame;
	double weight, tie_breaker;
};

struct ranking {
	struct ranked *at;
	size_t len, cap;
};

static int compare_ranked(const void *left, const void *right)
{
	const struct ranked *a = left, *b = right;

	return BEE_COMPARE(b->weight, a->weight)		   ?:
		       BEE_COMPARE(b->tie_breaker, a->tie_breaker) ?:
		       strcmp(a->frame->name, b->frame->name);
}

static struct bee_row row_of(const struct bee_call_frame *frame, enum bee_relation relation)
{
	bool is_plain = frame->kind == BEE_FRAME_USER || frame->kind == BEE_FRAME_MARKER ||
			frame->kind == BEE_FRAME_THREAD;

	return (struct bee_row){ .key = bee_call_frame_key(frame) + relation,
				 .style = frame->kind == BEE_FRAME_KERNEL ? BEE_STYLE_KERNEL_TINT :
					  is_plain			  ? BEE_STYLE_PLAIN :
									    BEE_STYLE_SCRIPT_TINT };
}

static const char *file_of(const struct bee_call_frame *frame)
{
	if (bee_language_of(frame->kind) && *frame->source)
		return basename(frame->source);
	if (*frame->file)
		return basename(frame->file);
	return frame->kind == BEE_FRAME_KERNEL ? "[kernel]" : "";
}

static void add_function(const struct bee_function_query *query, const struct bee_call_frame *frame,
			 struct bee_list *list)
{
	double all = query->tree->calls.at[0].total;
	const struct bee_cell cells[] = {
		BEE_NUMBER(frame->self / all),
		BEE_NUMBER(frame->total / all),
		BEE_NUMBER(query->tree->bases ? frame->self - frame->base_self : frame->self),
		BEE_NUMBER(frame->total),
		BEE_TEXT(file_of(frame)),
		BEE_TEXT(frame->name),
	};

	bee_list_add(list, row_of(frame, BEE_ITSELF), cells, query->search);
}

static void rank_function(const struct bee_function_query *query,
			  const struct bee_call_frame *frame, struct ranking *ranking)
{
	double self = fabs(frame->self - frame->base_self);
	double total = fabs(frame->total - frame->base_total);

	if (frame->total != 0 || frame->base_total != 0)
		bee_vec_push(ranking,
			     (struct ranked){ .frame = frame,
					      .weight = query->sorts_by_total ? total : self,
					      .tie_breaker = query->sorts_by_total ? self :
										     total });
}

void bee_list_functions(const struct bee_function_query *query, struct bee_list *list)
{
	const struct bee_calltree *tree = query->tree;
	const struct bee_column columns[] = {
		{ "", "Self %", BEE_UNIT_SHARE, BEE_COLUMN_BAR },
		{ "", "Total %", BEE_UNIT_SHARE },
		{ "", tree->bases ? "Change" : "Self", query->unit,
		  tree->bases ? BEE_COLUMN_SIGNED : 0 },
		{ "", "Total", query->unit, BEE_COLUMN_DETAIL },
		{ "", "File", BEE_UNIT_TEXT },
		{ "", "Function", BEE_UNIT_TEXT },
	};
	struct bee_call_frame no_stack = { .name = BEE_NO_STACK,
					   .file = "",
					   .kind = BEE_FRAME_MARKER };
	struct ranking ranking = { 0 };

	bee_vec_for_each(frame, &tree->frames) {
		if (frame->kind != BEE_FRAME_THREAD ||
		    (query->has_folded && frame != tree->frames.at)) {
			rank_function(query, frame, &ranking);
		} else {
			no_stack.total = no_stack.self += frame->self;
			no_stack.base_total = no_stack.base_self += frame->base_self;
		}
	}
	rank_function(query, &no_stack, &ranking);
	bee_vec_sort(&ranking, compare_ranked);
	bee_list_begin(list, columns, BEE_ARRAY_LEN(columns));
	bee_vec_for_each(ranked, &ranking)
		add_function(query, ranked->frame, list);
	bee_vec_free(&ranking);
}

const struct bee_call_frame *bee_find_frame(const struct bee_calltree *tree, uint64_t key)
{
	bee_vec_for_each(frame, &tree->frames)
		if (bee_call_frame_key(frame) == key)
			return frame;
	return NULL;
}

/* A stack that makes the same call several times, by recursion, counts once. */
static struct ranking rank_relatives(const struct bee_calltree *tree, uint32_t frame,
				     enum bee_relation relation)
{
	const struct bee_call *calls = tree->calls.at;
	struct {
		double weight;
		uint32_t counted_until;
	} *sums = bee_alloc(tree->frames.len, sizeof(*sums));
	struct ranking ranking = { 0 };

	for (size_t i = 1; i < tree->calls.len; i++) {
		uint32_t callee = calls[i].frame, caller = calls[calls[i].caller].frame;
		uint32_t other = relation == BEE_CALLER ? caller : callee;

		if (frame == (relation == BEE_CALLER ? callee : caller) &&
		    i >= sums[other].counted_until) {
			sums[other].weight += calls[i].total;
			sums[other].counted_until = calls[i].end;
		}
	}
	for (size_t other = 1; other < tree->frames.len; other++)
		if (sums[other].weight != 0)
			bee_vec_push(&ranking, (struct ranked){ .frame = &tree->frames.at[other],
								.weight = sums[other].weight });
	free(sums);
	bee_vec_sort(&ranking, compare_ranked);
	return ranking;
}

static void add_relative(const struct bee_function_query *query,
			 const struct bee_call_frame *centre, struct ranked relative,
			 enum bee_relation relation, struct bee_list *list)
{
	static const char *const prefixes[BEE_NR_RELATIONS] = {
		[BEE_ITSELF] = "", [BEE_CALLER] = "  from ", [BEE_CALLEE] = "  to "
	};
	bool is_thread = relative.frame->kind == BEE_FRAME_THREAD && !query->has_folded;
	char *name = bee_format("%s%s", prefixes[relation], relative.frame->name);
	struct bee_row row = row_of(relative.frame, relation);
	const struct bee_cell cells[] = {
		BEE_NUMBER(relative.weight / centre->total),
		BEE_NUMBER(relative.weight / query->tree->calls.at[0].total),
		BEE_NUMBER(relative.weight),
		BEE_TEXT(is_thread ? "[thread]" : file_of(relative.frame)),
		BEE_TEXT(name),
	};

	if (relation == BEE_ITSELF)
		row.style = BEE_STYLE_TITLE;
	bee_list_add(list, row, cells, relation == BEE_ITSELF ? "" : query->search);
	free(name);
}

void bee_list_calls(const struct bee_function_query *query, uint64_t function,
		    struct bee_list *list)
{
	const struct bee_column columns[] = {
		{ "", "Of it", BEE_UNIT_SHARE, BEE_COLUMN_BAR },
		{ "", "Of all", BEE_UNIT_SHARE },
		{ "", "Total", query->unit },
		{ "", "File", BEE_UNIT_TEXT },
		{ "", "Callers and callees", BEE_UNIT_TEXT },
	};
	const struct bee_call_frame *centre = bee_find_frame(query->tree, function);

	bee_list_begin(list, columns, BEE_ARRAY_LEN(columns));
	if (!centre)
		return;

	uint32_t frame = (uint32_t)(centre - query->tree->frames.at);
	struct ranking callers = rank_relatives(query->tree, frame, BEE_CALLER);
	struct ranking callees = rank_relatives(query->tree, frame, BEE_CALLEE);

	/* The heaviest of both lie next to the function. */
	for (size_t i = callers.len; i--;)
		add_relative(query, centre, callers.at[i], BEE_CALLER, list);
	add_relative(query, centre, (struct ranked){ .frame = centre, .weight = centre->total },
		     BEE_ITSELF, list);
	bee_vec_for_each(callee, &callees)
		add_relative(query, centre, *callee, BEE_CALLEE, list);
	bee_vec_free(&callers);
	bee_vec_free(&callees);
}
