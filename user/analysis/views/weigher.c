// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/views/weigher.h"

#include "base/cgroup_name.h"

void bee_weigher_free(struct bee_weigher *weigher)
{
	bee_vec_free(&weigher->threads);
	bee_vec_free(&weigher->met);
	bee_vec_free(&weigher->has_met);
}

bool bee_weigher_is_wanted(const struct bee_weigher *weigher)
{
	return weigher->kind == bee_view_chosen(weigher->timeline) ||
	       (weigher->is_wanted_as_extra && bee_view_is_held(weigher->timeline, weigher->kind));
}

uint32_t bee_weigher_add_view(struct bee_weigher *weigher, struct bee_profile_view about)
{
	about.is_extra = weigher->kind != bee_view_chosen(weigher->timeline);
	return bee_profile_add_view(weigher->profile, &about);
}

static char *cgroup_label(const char *path)
{
	struct bee_cgroup_name name = bee_cgroup_name(path);
	const char *last = strrchr(path, '/');

	if (!*name.text)
		return bee_strdup(*path ? path : BEE_NO_CGROUP);
	/* A path that ends in its unit's name needs no second one. */
	return strcmp(last ? last + 1 : path, name.text) ? bee_format("%s: %s", name.text, path) :
							   bee_strdup(path);
}

static void add_part(struct bee_buf *group, char *part)
{
	bee_buf_add_text(group, group->len ? ", " : "");
	bee_buf_add_text(group, part);
	free(part);
}

static uint32_t add_group(struct bee_weigher *weigher, uint32_t thread, uint32_t cpu)
{
	struct bee_timeline *timeline = weigher->timeline;
	const struct bee_timeline_filter *filter = timeline->filter;
	uint32_t process = timeline->capture->threads.at[thread].process;
	uint32_t pid = timeline->capture->processes.at[process].pid;
	const char *name = bee_timeline_process_name(timeline, process);
	struct bee_buf group = { 0 };
	uint32_t text;

	if (filter->group_by_cpu)
		add_part(&group, bee_format("CPU %u", cpu));
	if (filter->group_by_cgroup && thread)
		add_part(&group, cgroup_label(bee_timeline_cgroup(timeline, thread)));
	/* A history keeps no id for processes that came and went. */
	if (filter->group_by_process && thread)
		add_part(&group, pid ? bee_format("%s (%u)", name, pid) : bee_strdup(name));
	text = group.len ? bee_profile_add_text(weigher->profile, bee_buf_text(&group)) : 0;
	bee_vec_free(&group);
	return text;
}

uint32_t bee_weigher_thread(struct bee_weigher *weigher, uint32_t thread, uint32_t cpu)
{
	const struct bee_timeline *timeline = weigher->timeline;
	const struct bee_thread_info *info = &timeline->capture->threads.at[thread];
	const struct bee_process_info *process = bee_timeline_process_of(timeline, thread);
	struct bee_projected_thread *known = bee_vec_slot(&weigher->threads, thread);
	struct bee_profile *profile = weigher->profile;
	struct bee_profile_thread made = { .tid = info->tid };

	if (!timeline->filter->group_by_cpu) {
		if (!thread)
			return 0;
		cpu = 0;
	}
	if (known->id && known->name == info->name && known->tid == info->tid && known->cpu == cpu &&
	    known->cgroup == process->cgroup)
		return known->id;
	if (thread) {
		made.pid = process->pid;
		made.name =
			bee_profile_add_text(profile, bee_timeline_thread_name(timeline, thread));
		made.process_name = bee_profile_add_text(
			profile, bee_timeline_process_name(timeline, info->process));
		made.cgroup = bee_profile_add_text(profile, bee_timeline_cgroup(timeline, thread));
	}
	made.group = add_group(weigher, thread, cpu);
	*known = (struct bee_projected_thread){ .id = bee_profile_add_thread(profile, &made),
						.name = info->name,
						.tid = info->tid,
						.cpu = cpu, .cgroup = process->cgroup };
	if (!*bee_vec_slot(&weigher->has_met, known->id))
		bee_vec_push(&weigher->met, known->id);
	weigher->has_met.at[known->id] = true;
	return known->id;
}
