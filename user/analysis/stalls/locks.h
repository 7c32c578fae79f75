/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Follows each contended lock: how long it was waited for, who holds it, and who released it. */
#ifndef BEE_ANALYSIS_STALLS_LOCKS_H
#define BEE_ANALYSIS_STALLS_LOCKS_H

#include "analysis/stalls/sites.h"

#define BEE_LOCK_STACKS 4

struct bee_release {
	uint64_t time_ns;
	uint32_t thread;
};

struct bee_lock_stack {
	uint32_t stack;
	uint64_t ns;
};

struct bee_lock {
	uint32_t wait; /* one of those on it */
	uint32_t waiter; /* thread: the first */
	struct bee_site site;
	uint32_t holder; /* thread, or 0 */
	uint64_t holder_seen_ns;
	BEE_VEC(struct bee_release) releases; /* that woke a waiter; in order, and not all */

	/* Of the threads that are shown. */
	uint64_t waited_ns, nr_waits, worst_ns, worst_start_ns;
	uint32_t worst_holder;
	struct bee_map waiters;
	struct bee_lock_stack waited_in[BEE_LOCK_STACKS], released_in[BEE_LOCK_STACKS];
};

/* Set @sites, and zero the rest. */
struct bee_locks {
	struct bee_sites *sites;
	struct bee_map by_key;
	uint64_t nr_dropped, dropped_ns; /* the least contended, once there were too many */
};

/* The lock that @thread waits for at @site. It is valid until the next call. */
struct bee_lock *bee_lock_at(struct bee_locks *locks, uint32_t thread, uint32_t wait,
			     const struct bee_site *site);
/* NULL unless it is known, and is one object: the locks that one function takes count as one. */
const struct bee_lock *bee_lock_find(const struct bee_locks *locks, uint32_t wait);

/* @thread has woken @woken. */
void bee_lock_release(struct bee_lock *lock, uint32_t thread, uint32_t woken, uint64_t time_ns);
/*
 * @holder released it, at the waker's stack, or still holds it; or is 0. If @wait goes on
 * after a timeout, @tried_ns is what has been counted of it.
 */
void bee_lock_count(struct bee_lock *lock, const struct bee_interval *wait, uint32_t holder,
		    uint64_t tried_ns);

void bee_locks_report(struct bee_locks *locks, struct bee_report *report);
void bee_locks_free(struct bee_locks *locks);

#endif
