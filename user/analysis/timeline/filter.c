// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/timeline/filter.h"

#include <fnmatch.h>

#include "analysis/timeline/timeline.h"
#include "base/cgroup_name.h"

/* A capture can claim that processes are each other's parents. */
#define MAX_ANCESTORS 1024

static uint32_t parent_of(struct bee_timeline *timeline, uint32_t process)
{
	uint32_t *parent = bee_vec_slot(&timeline->filter_cache.parents, process);

	if (!*parent)
		*parent =
			(uint32_t)bee_map_get(&timeline->filter_cache.process_by_pid,
					      timeline->capture->processes.at[process].parent_pid);
	return *parent;
}

void bee_filter_cache_add_process(struct bee_timeline *timeline, uint32_t process)
{
	bee_map_put(&timeline->filter_cache.process_by_pid,
		    timeline->capture->processes.at[process].pid, process);
	parent_of(timeline, process);
	timeline->filter_cache.generation++;
}

bool bee_descends_from(struct bee_timeline *timeline, uint32_t process, uint32_t pid)
{
	for (size_t steps = 0; process && steps < MAX_ANCESTORS; steps++) {
		const struct bee_process_info *info = &timeline->capture->processes.at[process];

		if (info->pid == pid || info->parent_pid == pid)
			return true;
		process = parent_of(timeline, process);
	}
	return false;
}

static bool meets(struct bee_timeline *timeline, uint32_t thread,
		  const struct bee_thread_rule *rule)
{
	const struct bee_thread_info *info = &timeline->capture->threads.at[thread];

	switch (rule->kind) {
	case BEE_BY_PID:
		return bee_descends_from(timeline, info->process, rule->number);
	case BEE_BY_TID:
		return info->tid == rule->number;
	case BEE_BY_CGROUP:
		return bee_cgroup_matches(bee_timeline_cgroup(timeline, thread), rule->glob);
	case BEE_BY_PROCESS_NAME:
		return thread &&
		       !fnmatch(rule->glob, bee_timeline_process_name(timeline, info->process), 0);
	default:
		return thread &&
		       !fnmatch(rule->glob, bee_timeline_thread_name(timeline, thread), 0);
	}
}

static bool judge(struct bee_timeline *timeline, uint32_t thread)
{
	const struct bee_timeline_filter *filter = timeline->filter;
	unsigned int wanted = 0, met = 0;

	if (filter->skip_idle && !thread)
		return false;
	if (filter->no_kthread &&
	    (bee_timeline_process_of(timeline, thread)->flags & BEE_PROCESS_KERNEL))
		return false;
	bee_vec_for_each(rule, &filter->rules) {
		bool is_met = meets(timeline, thread, rule);

		if (rule->excludes && is_met)
			return false;
		wanted |= (unsigned int)!rule->excludes << rule->kind;
		met |= (unsigned int)is_met << rule->kind;
	}
	return met == wanted;
}

bool bee_filter_cache_passes(struct bee_timeline *timeline, uint32_t thread)
{
	struct bee_thread_verdict *verdict = bee_vec_slot(&timeline->filter_cache.verdicts, thread);

	if (verdict->generation != timeline->filter_cache.generation + 1)
		*verdict = (struct bee_thread_verdict){ timeline->filter_cache.generation + 1,
							judge(timeline, thread) };
	return verdict->is_shown;
}

void bee_filter_cache_free(struct bee_filter_cache *cache)
{
	bee_vec_free(&cache->verdicts);
	bee_map_free(&cache->process_by_pid);
	bee_vec_free(&cache->parents);
}
