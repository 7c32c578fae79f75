/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Tells what a wait is on, in words. Functions that take @text append to it. */
#ifndef BEE_ANALYSIS_TIMELINE_WAITS_H
#define BEE_ANALYSIS_TIMELINE_WAITS_H

#include "analysis/timeline/timeline.h"

/* As recorded, except that @stack may tell what a futex is, as by pthread_cond_wait. */
enum bee_wait_kind bee_wait_kind_at(struct bee_timeline *timeline, uint32_t wait, uint32_t stack);

/* Such as "file", "file lock" or "condition variable". */
const char *bee_wait_kind_name(enum bee_wait_kind kind);

/* Such as "/data/journal" or "cache_lock", which may hold any bytes; "" if it has no name. */
const char *bee_wait_name(struct bee_timeline *timeline, uint32_t id);
/* The same, cleaned. */
void bee_wait_add_name(struct bee_buf *text, struct bee_timeline *timeline, uint32_t wait);

/* Such as "fsync of /data/journal", "mutex cache_lock" or "epoll_wait"; nothing for wait 0. */
void bee_wait_add_text(struct bee_buf *text, struct bee_timeline *timeline, uint32_t wait,
		       uint32_t stack);

#endif
