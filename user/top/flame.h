/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A flamegraph in a terminal, with its root on top, a cursor, and a zoom. */
#ifndef BEE_TOP_FLAME_H
#define BEE_TOP_FLAME_H

#include "analysis/profile/calltree.h"
#include "top/list.h"

/* The keys of a call's frames, from the root's callee on. It outlasts the tree. */
struct bee_call_path {
	uint64_t *at;
	size_t len, cap;
};

/* A zeroed one shows the whole tree. */
struct bee_flame {
	const struct bee_calltree *tree;
	uint32_t zoom, cursor; /* calls; the cursor is on the zoomed one or below it */
	struct bee_call_path zoom_path, cursor_path;
	uint32_t first_depth; /* on the screen */
};

/* Finds the zoom and the cursor in a new tree, or their innermost callers that it has. */
void bee_flame_show(struct bee_flame *flame, const struct bee_calltree *tree);
void bee_flame_free(struct bee_flame *flame);

/* Takes the arrows, and Enter, which zooms in. False if @key is none of those. */
bool bee_flame_move(struct bee_flame *flame, int key, struct bee_area area);
/* False if it is not zoomed. */
bool bee_flame_zoom_out(struct bee_flame *flame);
/* Moves on to the next lighter call whose name holds @search, zooming if it is too narrow to see. */
bool bee_flame_find_next(struct bee_flame *flame, const char *search);
/* The share of the tree that lies in those calls. */
double bee_flame_matched_share(const struct bee_flame *flame, const char *search);
void bee_flame_draw(struct bee_flame *flame, struct bee_area area, const char *search);

#endif
