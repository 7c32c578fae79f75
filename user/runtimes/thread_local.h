/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Finds how each thread gets to its own state. Neither keys, nor the numbers of files, nor the C
 * library's layouts are exported, so this looks near one thread's pointer for that thread's state.
 */
#ifndef BEE_RUNTIMES_THREAD_LOCAL_H
#define BEE_RUNTIMES_THREAD_LOCAL_H

#include "runtimes/runtime.h"

struct bee_state_search {
	struct bee_target *target;
	const struct bee_arch *arch;
	uint64_t pointer; /* the thread's */
	/* Whether @value, which is aligned and not null, is the state of that thread. */
	bool (*is_state)(const struct bee_state_search *search, uint64_t value);
	const void *context;
};

/* Whether @ident is the pthread_t of the thread with this @pointer. */
bool bee_is_thread_ident(uint64_t ident, uint64_t pointer);

/* These set the base and root of @walk. This one is for a variable at @offset in its file's block. */
bool bee_thread_local_find(const struct bee_state_search *search, uint64_t offset,
			   struct bee_frame_walk *walk);
/* For the value of a pthread key. Only if it @tries_hard does it find those of glibc's later keys. */
bool bee_thread_key_find(const struct bee_state_search *search, bool tries_hard,
			 struct bee_frame_walk *walk);

#endif
