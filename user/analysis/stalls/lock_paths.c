// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds the functions that take a lock, and the loop that they are called from. */
#include "analysis/stalls/lock_paths.h"

/* A program's own lock sleeps within so many functions of the one that takes it. */
#define LOCK_DEPTH 6
#define TURN_DEPTH 3

size_t bee_path_past_lock_takers(const struct bee_path *path)
{
	size_t past = 0, distance = 0;

	for (size_t i = 0; i < path->len && distance < LOCK_DEPTH; i++) {
		if (path->at[i].rank <= BEE_CODE_KERNEL)
			continue;
		distance += path->at[i].rank == BEE_CODE_OWN;
		if (bee_name_takes_lock(path->at[i].name)) {
			past = i + 1;
			distance = LOCK_DEPTH - 2;
		}
	}
	return past;
}

static bool is_near_top(const struct bee_path *path, const char *name)
{
	size_t first = bee_path_own(path, 0);

	for (size_t i = first; i < path->len && i < first + TURN_DEPTH; i++)
		if (!strcmp(path->at[i].name, name))
			return true;
	return false;
}

bool bee_paths_take_turns(const struct bee_path *locking, const struct bee_path *working)
{
	size_t first = bee_path_own(locking, bee_path_past_lock_takers(locking));

	/* Of the function that asks for the lock, and its caller, unless all code runs under that. */
	for (size_t i = first; i < locking->len && i < first + 2; i++)
		if (locking->at[i].rank == BEE_CODE_OWN &&
		    (i == first || strcmp(locking->at[i].name, "main")) &&
		    is_near_top(working, locking->at[i].name))
			return true;
	return false;
}
