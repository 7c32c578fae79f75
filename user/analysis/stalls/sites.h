/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a wait means to its thread, as told by its object and by its stack. */
#ifndef BEE_ANALYSIS_STALLS_SITES_H
#define BEE_ANALYSIS_STALLS_SITES_H

#include "analysis/stalls/lock_paths.h"

enum bee_wait_role {
	BEE_ROLE_ORDINARY, /* for work, or for time to pass */
	BEE_ROLE_POLL, /* an ordinary one in which an event loop may sleep */
	BEE_ROLE_LOCK,
	BEE_ROLE_HELD_UP, /* by anything but a lock */
};

/* The texts are those of the cache, and clean. */
struct bee_site {
	uint8_t role; /* enum bee_wait_role */
	uint8_t kind; /* enum bee_wait_kind */
	uint32_t function; /* text: the program's own, above any that take the lock */
	uint32_t taker; /* text: the function that takes the lock, if only its name tells of one */
	uint32_t callers; /* a hash of the user functions, or if there are none, of the kernel's */
};

/* Set @timeline, and zero the rest. */
struct bee_sites {
	struct bee_timeline *timeline;
	struct bee_map numbers; /* by wait and stack */
	BEE_VEC(struct bee_site) known;
	struct bee_intern texts;
};

/* @state is of enum bee_thread_state. */
struct bee_site bee_site_of(struct bee_sites *sites, uint32_t state, uint32_t wait, uint32_t stack);
void bee_sites_free(struct bee_sites *sites);

/* The index in @path of the site's function, or the path's length. */
size_t bee_site_function(const struct bee_path *path, const struct bee_site *site);

/* See bee_paths_take_turns(). */
bool bee_sites_take_turns(struct bee_sites *sites, uint32_t lock_stack, uint32_t work_stack);

/* Whether a waker at @stack sends a signal, and so has released nothing. */
bool bee_stack_sends_signal(struct bee_sites *sites, uint32_t stack);

static inline bool bee_site_is_ordinary(const struct bee_site *site)
{
	return site->role <= BEE_ROLE_POLL;
}

#endif
