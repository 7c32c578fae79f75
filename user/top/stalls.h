/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The latest stalls, kept in words so that they outlast the periods in which they were found. */
#ifndef BEE_TOP_STALLS_H
#define BEE_TOP_STALLS_H

#include "analysis/profile/finding.h"
#include "base/buf.h"
#include "top/list.h"

struct bee_listed_stall {
	uint64_t key;
	enum bee_finding_kind kind;
	uint32_t tid;
	uint64_t start_ns, end_ns; /* on a clock that never steps */
	uint64_t start_realtime_ns;
	uint64_t told_ns; /* the part of that which the story is about */
	bool lacks_start, lacks_end;
	char *thread, *cause;
	char *story; /* several lines */
};

/* A zeroed one is empty. */
struct bee_stall_list {
	struct bee_listed_stall *at;
	size_t len, cap;
};

/* The time in which findings were looked for. */
struct bee_searched_time {
	uint64_t zero_ns; /* what their own times count from */
	uint64_t start_ns;
	uint64_t to_realtime_ns; /* to be added to any of them */
};

/* A stall that an earlier search has found, in whole or in part, is listed once. */
void bee_stall_list_add(struct bee_stall_list *list, const struct bee_finding_list *findings,
			struct bee_searched_time searched);
struct bee_stall_list bee_stall_list_copy(const struct bee_stall_list *list);
void bee_stall_list_free(struct bee_stall_list *list);

/* The latest first, or the longest. */
void bee_list_stalls(const struct bee_stall_list *stalls, bool sorts_by_length, const char *search,
		     struct bee_list *list);
/* Appends all that is known of the stall in the row with @key. */
void bee_tell_stall(const struct bee_stall_list *stalls, uint64_t key, struct bee_buf *text);

#endif
