// SPDX-License-Identifier: GPL-2.0-or-later
/* Draws a call tree as rows of boxes, and moves among them. */
#include "top/flame.h"

#include "export/style.h"
#include "top/focus.h"
#include "top/terminal.h"

static uint32_t follow(const struct bee_calltree *tree, const struct bee_call_path *path)
{
	const struct bee_call *calls = tree->calls.at;
	uint32_t call = 0;

	bee_vec_for_each(key, path) {
		uint32_t callee = call + 1;

		while (callee < calls[call].end &&
		       bee_call_frame_key(&tree->frames.at[calls[callee].frame]) != *key)
			callee = calls[callee].end;
		if (callee == calls[call].end)
			break;
		call = callee;
	}
	return call;
}

static void trace(const struct bee_calltree *tree, uint32_t call, struct bee_call_path *path)
{
	const struct bee_call *calls = tree->calls.at;

	bee_vec_reserve(path, calls[call].depth);
	for (path->len = calls[call].depth; call; call = calls[call].caller)
		path->at[calls[call].depth - 1] =
			bee_call_frame_key(&tree->frames.at[calls[call].frame]);
}

static void place(struct bee_flame *flame, uint32_t zoom, uint32_t cursor)
{
	trace(flame->tree, flame->zoom = zoom, &flame->zoom_path);
	trace(flame->tree, flame->cursor = cursor, &flame->cursor_path);
}

void bee_flame_show(struct bee_flame *flame, const struct bee_calltree *tree)
{
	flame->tree = tree;
	flame->zoom = follow(tree, &flame->zoom_path);
	flame->cursor = follow(tree, &flame->cursor_path);
}

void bee_flame_free(struct bee_flame *flame)
{
	bee_vec_free(&flame->zoom_path);
	bee_vec_free(&flame->cursor_path);
}

static double columns_of(const struct bee_flame *flame, uint32_t call)
{
	double whole = bee_call_width(flame->tree, flame->zoom);

	return whole > 0 ? bee_call_width(flame->tree, call) / whole * bee_terminal_columns() : 0;
}

static bool is_drawn(const struct bee_flame *flame, uint32_t call)
{
	return columns_of(flame, call) >= 1;
}

static uint32_t widest_callee(const struct bee_flame *flame, uint32_t call)
{
	const struct bee_call *calls = flame->tree->calls.at;
	uint32_t widest = call;

	for (uint32_t callee = call + 1; callee < calls[call].end; callee = calls[callee].end)
		if (is_drawn(flame, callee) &&
		    (widest == call || columns_of(flame, callee) > columns_of(flame, widest)))
			widest = callee;
	return widest;
}

static uint32_t neighbour(const struct bee_flame *flame, int step)
{
	const struct bee_call *calls = flame->tree->calls.at;

	for (int64_t call = (int64_t)flame->cursor + step;
	     call > flame->zoom && call < calls[flame->zoom].end; call += step)
		if (calls[call].depth == calls[flame->cursor].depth &&
		    is_drawn(flame, (uint32_t)call))
			return (uint32_t)call;
	return flame->cursor;
}

bool bee_flame_move(struct bee_flame *flame, int key, struct bee_area area)
{
	const struct bee_call *calls = flame->tree->calls.at;
	uint32_t cursor = flame->cursor;
	size_t depth = calls[cursor].depth;

	if (key == BEE_KEY_LEFT || key == BEE_KEY_RIGHT) {
		cursor = neighbour(flame, key == BEE_KEY_LEFT ? -1 : 1);
	} else if (bee_scroll(key, flame->tree->calls.len, area.height, &depth)) {
		while (calls[cursor].depth > depth)
			cursor = calls[cursor].caller;
		while (calls[cursor].depth < depth && widest_callee(flame, cursor) != cursor)
			cursor = widest_callee(flame, cursor);
	} else if (key != BEE_KEY_ENTER) {
		return false;
	}
	/* Going up past the zoomed call takes the zoom along. */
	place(flame, key == BEE_KEY_ENTER || cursor < flame->zoom ? cursor : flame->zoom, cursor);
	if (key == BEE_KEY_ENTER)
		flame->first_depth = calls[cursor].depth - (cursor > 0);
	return true;
}

bool bee_flame_zoom_out(struct bee_flame *flame)
{
	if (!flame->zoom_path.len)
		return false;
	place(flame, 0, flame->cursor);
	flame->first_depth = 0;
	return true;
}

static bool matches(const struct bee_calltree *tree, uint32_t call, const char *search)
{
	return call && *search &&
	       strcasestr(tree->frames.at[tree->calls.at[call].frame].name, search);
}

/* Heavier calls come first, and equal ones from left to right. */
static bool precedes(const struct bee_calltree *tree, uint32_t a, uint32_t b)
{
	return (BEE_COMPARE(bee_call_width(tree, b), bee_call_width(tree, a)) ?:
			BEE_COMPARE(a, b)) < 0;
}

bool bee_flame_find_next(struct bee_flame *flame, const char *search)
{
	const struct bee_calltree *tree = flame->tree;
	uint32_t first = 0, next = 0;

	for (uint32_t call = 1; call < tree->calls.len; call++) {
		if (!matches(tree, call, search))
			continue;
		if (!first || precedes(tree, call, first))
			first = call;
		if (precedes(tree, flame->cursor, call) && (!next || precedes(tree, call, next)))
			next = call;
	}
	if (!first)
		return false;
	if (!next || !matches(tree, flame->cursor, search))
		next = first;
	if (next < flame->zoom || next >= tree->calls.at[flame->zoom].end)
		flame->zoom = 0;
	place(flame, is_drawn(flame, next) ? flame->zoom : next, next);
	return true;
}

double bee_flame_matched_share(const struct bee_flame *flame, const char *search)
{
	const struct bee_call *calls = flame->tree->calls.at;
	double matched = 0;

	for (uint32_t call = 1; call < flame->tree->calls.len;) {
		bool is_match = matches(flame->tree, call, search);

		matched += is_match ? calls[call].total : 0;
		call = is_match ? calls[call].end : call + 1;
	}
	return matched / calls[0].total;
}

struct canvas {
	const struct bee_flame *flame;
	struct bee_area area;
	const char *search;
};

static uint32_t style_of(const struct canvas *canvas, uint32_t call)
{
	const struct bee_calltree *tree = canvas->flame->tree;
	const struct bee_call *drawn = &tree->calls.at[call];
	const struct bee_call_frame *frame = &tree->frames.at[drawn->frame];

	if (call == canvas->flame->cursor)
		return BEE_STYLE_SELECTED;
	if (matches(tree, call, canvas->search))
		return BEE_STYLE_MATCH;
	if (tree->bases)
		return BEE_STYLE_FILL | bee_change_colour(tree->bases[call].total, drawn->total);
	return BEE_STYLE_FILL | bee_frame_colour(frame->name, frame->kind, drawn->is_inlined);
}

/* A box opens with an edge. Without colour, nothing else would tell where it ends. */
static void draw_box(const struct canvas *canvas, uint32_t call, double left, double width)
{
	const struct bee_calltree *tree = canvas->flame->tree;
	int64_t level = (int64_t)tree->calls.at[call].depth - canvas->flame->first_depth;
	int line = canvas->area.top + (int)level, start = (int)lround(left);
	int end = (int)lround(left + width), column = start + 1;
	uint32_t style = style_of(canvas, call);

	if (level < 0 || level >= canvas->area.height)
		return;
	bee_terminal_put(line, start, 1, style,
			 style == BEE_STYLE_SELECTED ? ">" :
			 bee_terminal_has_utf8()     ? "\u258f" :
						       "|");
	column += bee_terminal_put(
		line, column, end - column, style,
		end - column > 1 ? tree->frames.at[tree->calls.at[call].frame].name : "");
	for (; column < end && !bee_terminal_has_colour(); column++)
		bee_terminal_put(line, column, 1, style, bee_terminal_has_utf8() ? "\u2500" : "-");
}

void bee_flame_draw(struct bee_flame *flame, struct bee_area area, const char *search)
{
	const struct canvas canvas = { .flame = flame, .area = area, .search = search };
	const struct bee_call *calls = flame->tree->calls.at;
	uint32_t depth = calls[flame->cursor].depth, height = (uint32_t)BEE_MAX(area.height, 1);
	BEE_VEC(double) lefts = { 0 }; /* where the next box starts, by depth */

	/* A few rows below the cursor stay in sight. */
	if (depth + 1 + height / 4 > flame->first_depth + height)
		flame->first_depth = depth + 1 + height / 4 - height;
	flame->first_depth = BEE_MIN(flame->first_depth, depth);
	for (uint32_t call = flame->zoom; call;) {
		call = calls[call].caller;
		draw_box(&canvas, call, 0, bee_terminal_columns());
	}
	for (uint32_t call = flame->zoom; call < calls[flame->zoom].end;) {
		double left = *bee_vec_slot(&lefts, calls[call].depth),
		       width = columns_of(flame, call);

		lefts.at[calls[call].depth] += width;
		*bee_vec_slot(&lefts, calls[call].depth + 1U) = left;
		if (width >= 1)
			draw_box(&canvas, call, left, width);
		call = width >= 1 ? call + 1 : calls[call].end;
	}
	bee_vec_free(&lefts);
}
