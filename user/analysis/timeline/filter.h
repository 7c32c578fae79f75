/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the user asks of a timeline, and which threads and CPUs that leaves. */
#ifndef BEE_ANALYSIS_TIMELINE_FILTER_H
#define BEE_ANALYSIS_TIMELINE_FILTER_H

#include "base/map.h"
#include "base/vec.h"

enum bee_thread_rule_kind {
	BEE_BY_PID, /* a process and its descendants */
	BEE_BY_TID,
	BEE_BY_PROCESS_NAME,
	BEE_BY_THREAD_NAME,
	BEE_BY_CGROUP,
};

struct bee_thread_rule {
	enum bee_thread_rule_kind kind;
	bool excludes;
	uint32_t number;
	const char *glob;
};

/* Zeroed, it lets everything through. */
struct bee_timeline_filter {
	uint64_t start_ns, end_ns; /* from the capture's start; an end of 0 is none */
	uint64_t duration_ns; /* from @start_ns; 0 for all */
	bool is_by_clock; /* the user gave those as times of day, and is told of them so */
	/* A thread must meet one including rule of each kind that has any, and no excluding one. */
	BEE_VEC(struct bee_thread_rule) rules;
	BEE_VEC(bool) cpus; /* empty for all */
	bool skip_idle, no_kthread;
	bool all_arguments;

	/* For profiles. */
	uint32_t view; /* enum bee_view_kind */
	bool has_view; /* the user chose it */
	bool weighs_bare_waits; /* the off-CPU view is an extra even where waits have no stacks */
	uint64_t min_block_ns, max_block_ns; /* 0 for no limit */
	bool group_by_cpu, group_by_process, group_by_cgroup, group_by_wait;
};

struct bee_thread_verdict {
	uint32_t generation; /* plus 1 */
	bool is_shown;
};

/* What a pass over a timeline has found out about the threads. A zeroed one knows nothing. */
struct bee_filter_cache {
	uint32_t generation; /* counts the events that can change a verdict */
	BEE_VEC(struct bee_thread_verdict) verdicts;
	struct bee_map process_by_pid;
	BEE_VEC(uint32_t) parents; /* by process, once known: a pid would not outlast its reuse */
};

struct bee_timeline;

void bee_filter_cache_add_process(struct bee_timeline *timeline, uint32_t process);
/* Whether it is the process @pid, or a descendant. Only for a filter that has rules. */
bool bee_descends_from(struct bee_timeline *timeline, uint32_t process, uint32_t pid);
bool bee_filter_cache_passes(struct bee_timeline *timeline, uint32_t thread);
void bee_filter_cache_free(struct bee_filter_cache *cache);

#endif
