// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/views/weigher.h"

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

static uint32_t add_group(struct bee_weigher *weigher, const struct bee_profile_thread *thread,
			  uint32_t cpu)
{
	const struct bee_timeline_filter *filter = weigher->timeline->filter;
	const char *name = bee_profile_text(weigher->profile, thread->process_name);
	bool by_process = filter->group_by_process && *name;
	uint32_t text;
	char *group;

	if (by_process && filter->group_by_cpu)
		group = bee_format("CPU %u, %s (%u)", cpu, name, thread->pid);
	else if (by_process)
		group = bee_format("%s (%u)", name, thread->pid);
	else if (filter->group_by_cpu)
		group = bee_format("CPU %u", cpu);
	else
		return 0;
	text = bee_profile_add_text(weigher->profile, group);
	free(group);
	return text;
}

uint32_t bee_weigher_thread(struct bee_weigher *weigher, uint32_t thread, uint32_t cpu)
{
	const struct bee_timeline *timeline = weigher->timeline;
	const struct bee_thread_info *info = &timeline->capture->threads.at[thread];
	struct bee_projected_thread *known = bee_vec_slot(&weigher->threads, thread);
	struct bee_profile *profile = weigher->profile;
	struct bee_profile_thread made = { .tid = info->tid };

	if (!timeline->filter->group_by_cpu) {
		if (!thread)
			return 0;
		cpu = 0;
	}
	if (known->id && known->name == info->name && known->tid == info->tid && known->cpu == cpu)
		return known->id;
	if (thread) {
		made.pid = bee_timeline_process_of(timeline, thread)->pid;
		made.name =
			bee_profile_add_text(profile, bee_timeline_thread_name(timeline, thread));
		made.process_name = bee_profile_add_text(
			profile, bee_timeline_process_name(timeline, info->process));
	}
	made.group = add_group(weigher, &made, cpu);
	*known = (struct bee_projected_thread){ .id = bee_profile_add_thread(profile, &made),
						.name = info->name,
						.tid = info->tid,
						.cpu = cpu };
	if (!*bee_vec_slot(&weigher->has_met, known->id))
		bee_vec_push(&weigher->met, known->id);
	weigher->has_met.at[known->id] = true;
	return known->id;
}
