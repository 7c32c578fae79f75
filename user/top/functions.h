/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The lists of functions: all of them by cost, and the callers and callees of one. */
#ifndef BEE_TOP_FUNCTIONS_H
#define BEE_TOP_FUNCTIONS_H

#include "analysis/profile/calltree.h"
#include "top/list.h"

struct bee_function_query {
	const struct bee_calltree *tree;
	enum bee_unit unit;
	bool has_folded; /* the outermost frames may be functions as well as threads */
	bool sorts_by_total;
	const char *search;
};

/* The rows' keys are those of bee_call_frame_key(). */
void bee_list_functions(const struct bee_function_query *query, struct bee_list *list);
/* A row's key is its function's, plus one of these. */
enum bee_relation { BEE_ITSELF, BEE_CALLER, BEE_CALLEE, BEE_NR_RELATIONS };
void bee_list_calls(const struct bee_function_query *query, uint64_t function,
		    struct bee_list *list);

/* NULL if the tree has none with that key. */
const struct bee_call_frame *bee_find_frame(const struct bee_calltree *tree, uint64_t key);

#endif
