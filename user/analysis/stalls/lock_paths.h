/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the names in a stack tell of a lock. The report and the trigger both go by these. */
#ifndef BEE_ANALYSIS_STALLS_LOCK_PATHS_H
#define BEE_ANALYSIS_STALLS_LOCK_PATHS_H

#include "analysis/stalls/path.h"
#include "capture/wait.h"

static inline bool bee_kind_is_lock(enum bee_wait_kind kind)
{
	return kind == BEE_WAIT_FILE_LOCK || kind == BEE_WAIT_MUTEX || kind == BEE_WAIT_RWLOCK;
}

/* Of the ways to sleep, a program builds its own locks on these. */
static inline bool bee_kind_may_hide_lock(enum bee_wait_kind kind)
{
	return kind == BEE_WAIT_OTHER || kind == BEE_WAIT_POLL || kind == BEE_WAIT_SEMAPHORE ||
	       kind == BEE_WAIT_FUTEX || kind == BEE_WAIT_CONDITION;
}

/* A signal, a timer or a child is not what threads take turns to wait for. */
static inline bool bee_kind_may_bring_work(enum bee_wait_kind kind)
{
	return kind != BEE_WAIT_TIMER && kind != BEE_WAIT_SIGNAL && kind != BEE_WAIT_CHILD &&
	       kind != BEE_WAIT_THREAD;
}

/* The index after the outermost function that takes the lock that @path sleeps for, or 0. */
size_t bee_path_past_lock_takers(const struct bee_path *path);

/*
 * Whether threads at these two paths are the same loop's: one waits for the lock under which the
 * other waits for work. Thread pools and forking servers take turns like that.
 */
bool bee_paths_take_turns(const struct bee_path *locking, const struct bee_path *working);

#endif
