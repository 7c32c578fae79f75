// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/views/weigher.h"

#include "analysis/timeline/waits.h"
#include "base/cgroup_name.h"

void bee_weigher_free(struct bee_weigher *weigher)
{
	bee_vec_free(&weigher->threads);
	bee_vec_free(&weigher->met);
	bee_vec_free(&weigher->has_met);
	bee_intern_free(&weigher->waits);
	bee_vec_free(&weigher->waiters);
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

static uint32_t meet(struct bee_weigher *weigher, const struct bee_profile_thread *thread)
{
	uint32_t id = bee_profile_add_thread(weigher->profile, thread);

	if (!*bee_vec_slot(&weigher->has_met, id))
		bee_vec_push(&weigher->met, id);
	weigher->has_met.at[id] = true;
	return id;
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
	if (known->id && known->name == info->name && known->tid == info->tid &&
	    known->cpu == cpu && known->cgroup == process->cgroup)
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
	*known = (struct bee_projected_thread){ .id = meet(weigher, &made),
						.name = info->name,
						.tid = info->tid,
						.cpu = cpu,
						.cgroup = process->cgroup };
	return known->id;
}

uint32_t bee_weigher_label_wait(struct bee_weigher *weigher, uint32_t thread, const char *kind,
				const char *wait)
{
	struct bee_profile *profile = weigher->profile;
	struct bee_profile_thread made = *bee_profile_thread(profile, thread);
	struct bee_buf group = { 0 };

	made.wait_kind = bee_profile_add_text(profile, kind);
	made.wait = bee_profile_add_text(profile, wait);
	if (weigher->timeline->filter->group_by_wait) {
		bee_buf_add_text(&group, bee_profile_text(profile, made.group));
		add_part(&group, bee_strdup(wait));
		made.group = bee_profile_add_text(profile, bee_buf_text(&group));
	}
	bee_vec_free(&group);
	return meet(weigher, &made);
}

static uint32_t add_waiter(struct bee_weigher *weigher, uint32_t thread,
			   const struct bee_interval *interval)
{
	struct bee_timeline *timeline = weigher->timeline;
	enum bee_wait_kind kind = bee_wait_kind_at(timeline, interval->wait, interval->stack);
	struct bee_buf text = { 0 };

	bee_wait_add_text(&text, timeline, interval->wait, interval->stack);
	thread = bee_weigher_label_wait(weigher, thread, bee_wait_kind_name(kind),
					bee_buf_text(&text));
	bee_vec_free(&text);
	return thread;
}

uint32_t bee_weigher_waiter(struct bee_weigher *weigher, const struct bee_interval *interval)
{
	uint32_t thread = bee_weigher_thread(weigher, interval->thread, interval->cpu);

	if (!interval->wait ||
	    !(weigher->timeline->filter->group_by_wait || weigher->profile->labels_waits))
		return thread;

	const uint32_t key[] = { thread, interval->wait, interval->stack };
	uint32_t id = bee_intern(&weigher->waits, key, sizeof(key));
	uint32_t *waiter = bee_vec_slot(&weigher->waiters, id);

	if (!*waiter)
		*waiter = add_waiter(weigher, thread, interval);
	return *waiter;
}
