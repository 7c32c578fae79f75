/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A stack as a list of functions, from which to pick those that tell where a thread was. */
#ifndef BEE_ANALYSIS_STALLS_PATH_H
#define BEE_ANALYSIS_STALLS_PATH_H

#include "analysis/views/stack_text.h"

struct bee_path_function {
	const char *name; /* lasts as long as the timeline, and may hold any bytes */
	enum bee_code_rank rank;
	bool is_unknown;
};

/* Innermost first. A zeroed one is empty; bee_vec_free() frees it. */
struct bee_path {
	struct bee_path_function *at;
	size_t len, cap;
};

struct bee_path bee_path_of(struct bee_timeline *timeline, uint32_t stack);
/*
 * The longest path from the root that two thirds of the samples share. @samples has weights by
 * stack. Sets @share to the part of them that it has.
 */
struct bee_path bee_path_of_most(struct bee_timeline *timeline, const struct bee_map *samples,
				 double *share);

/*
 * The index of the innermost function of the highest rank, from @first on. One that has a name goes
 * before one that has none. It is the path's length if there is no function.
 */
size_t bee_path_own(const struct bee_path *path, size_t first);

/* These append clean names with " < " between them. */
void bee_path_add_text(struct bee_buf *text, const struct bee_path *path);
/* At most @most from @first on, without those that say less than the first. */
void bee_path_add_gist(struct bee_buf *text, const struct bee_path *path, size_t first,
		       size_t most);

/* These go by the words of a name, however it is spelt: WaitOnLock, wait_on_lock, Mutex::lock. */
bool bee_name_has_word(const char *name, const char *word);
bool bee_name_takes_lock(const char *name);

#endif
