// SPDX-License-Identifier: GPL-2.0-or-later
/* Adds up a profile's CPU and off-CPU views by thread or by cgroup. */
#include "top/owners.h"

#include "analysis/views/views.h"
#include "base/cgroup_name.h"

struct owner {
	uint64_t key;
	uint32_t thread; /* one of its */
	double weight; /* in the view in focus */
	double cpu, runnable_ns, blocked_ns, throttled_ns;
	bool has_waits; /* those of the recorder, and of threads that it did not follow, are not weighed */
	double rank;
};

struct tally {
	const struct bee_owner_query *query;
	int cpu_view, off_cpu_view; /* or -1 */
	BEE_VEC(struct owner) owners;
	struct bee_map numbers; /* from 1, by key */
	double weight;
};

double bee_busy_cpus(const struct bee_profile *profile, uint32_t view, double weight)
{
	uint64_t period_ns = profile->views.at[view].period_ns;

	if (!period_ns || !profile->duration_ns)
		return NAN;
	return weight * (double)period_ns / (double)profile->duration_ns;
}

static struct owner *owner_of(struct tally *tally, uint32_t thread)
{
	uint64_t key = bee_owner_key(tally->query->profile, tally->query->kind, thread);

	if (!bee_map_get(&tally->numbers, key)) {
		bee_vec_push(&tally->owners, (struct owner){ .key = key, .thread = thread });
		bee_map_put(&tally->numbers, key, tally->owners.len);
	}
	return &tally->owners.at[bee_map_get(&tally->numbers, key) - 1];
}

static void add_wait(struct owner *owner, const char *marker, double ns)
{
	owner->has_waits = true;
	if (!strcmp(marker, "[runnable]") || !strcmp(marker, "[preempted]"))
		owner->runnable_ns += ns;
	else if (!strcmp(marker, "[throttled]"))
		owner->throttled_ns += ns;
	else if (strcmp(marker, "[unknown]") != 0)
		owner->blocked_ns += ns;
}

static void add_sample(struct tally *tally, const struct bee_profile_sample *sample)
{
	const struct bee_owner_query *query = tally->query;
	struct owner *owner;

	/* A cgroup in focus narrows the threads. Nothing narrows its own list. */
	if (bee_sample_is_idle(query->profile, sample) ||
	    (query->focus->owner_kind > query->kind &&
	     !bee_focus_holds(query->focus, query->profile, sample->thread)))
		return;
	owner = owner_of(tally, sample->thread);
	if (sample->view == query->focus->view) {
		owner->weight += sample->weight;
		tally->weight += sample->weight;
	}
	if ((int)sample->view == tally->cpu_view)
		owner->cpu += sample->weight;
	if ((int)sample->view == tally->off_cpu_view)
		add_wait(owner, bee_marker_of(query->profile, sample->stack), sample->weight);
}

static int compare_owners(const void *left, const void *right)
{
	const struct owner *a = left, *b = right;

	return BEE_COMPARE(b->rank, a->rank)			   ?:
		       BEE_COMPARE(b->runnable_ns, a->runnable_ns) ?:
								     BEE_COMPARE(a->key, b->key);
}

/* A container's path is mostly its id, so a short name goes before it. */
static const char *label_of(const char *path, struct bee_buf *label)
{
	struct bee_cgroup_name name = bee_cgroup_name(path);

	bee_buf_add_text(label, name.text);
	bee_buf_add_text(label, label->len ? "  " : "");
	bee_buf_add_text(label, *path ? path : BEE_NO_CGROUP);
	return bee_buf_text(label);
}

static void add_row(const struct tally *tally, const struct owner *owner, struct bee_list *list)
{
	const struct bee_profile *profile = tally->query->profile;
	const struct bee_profile_thread *thread = bee_profile_thread(profile, owner->thread);
	const char *cgroup = bee_cgroup_of(profile, owner->thread);
	bool has_waits = owner->has_waits, is_thread = tally->query->kind == BEE_OWNER_THREAD;
	struct bee_buf label = { 0 };
	struct bee_cell cells[] = {
		BEE_NUMBER(owner->weight / tally->weight),
		BEE_NUMBER(tally->cpu_view < 0 ?
				   NAN :
				   bee_busy_cpus(profile, (uint32_t)tally->cpu_view, owner->cpu)),
		BEE_NUMBER(has_waits ? owner->runnable_ns + (is_thread ? owner->throttled_ns : 0) :
				       NAN),
		BEE_NUMBER(has_waits ? owner->blocked_ns : NAN),
		BEE_NUMBER(thread->tid ? (double)thread->tid : NAN),
		BEE_NUMBER(thread->pid ? (double)thread->pid : NAN),
		BEE_TEXT(bee_profile_text(profile, thread->process_name)),
		BEE_TEXT(thread->name ? bee_profile_text(profile, thread->name) : "[no thread]"),
	};

	if (!is_thread) {
		cells[4] = (struct bee_cell)BEE_NUMBER(has_waits ? owner->throttled_ns : NAN);
		cells[5] = (struct bee_cell)BEE_TEXT(label_of(cgroup, &label));
	}
	bee_list_add(list, (struct bee_row){ .key = owner->key }, cells, tally->query->search);
	bee_vec_free(&label);
}

/* clang-format off */
#define COMMON_COLUMNS { "share", "Share", BEE_UNIT_SHARE, BEE_COLUMN_BAR }, \
	{ "cpu", "CPU", BEE_UNIT_SHARE }, { "runnable", "Runnable", BEE_UNIT_NS }, \
	{ "blocked", "Blocked", BEE_UNIT_NS }
/* clang-format on */

void bee_list_owners(const struct bee_owner_query *query, struct bee_list *list)
{
	static const struct bee_column of_threads[] = {
		COMMON_COLUMNS,
		{ "tid", "TID", BEE_UNIT_ID },
		{ "pid", "PID", BEE_UNIT_ID, BEE_COLUMN_DETAIL },
		{ "process", "Process", BEE_UNIT_TEXT, BEE_COLUMN_DETAIL },
		{ "thread", "Thread", BEE_UNIT_TEXT },
	};
	static const struct bee_column of_cgroups[] = {
		COMMON_COLUMNS,
		{ "throttled", "Throttled", BEE_UNIT_NS },
		{ "cgroup", "Cgroup", BEE_UNIT_TEXT },
	};
	struct tally tally = {
		.query = query,
		.cpu_view = bee_find_view(query->profile, bee_view_name(BEE_VIEW_CPU)),
		.off_cpu_view = bee_find_view(query->profile, bee_view_name(BEE_VIEW_OFF_CPU)),
	};

	bee_vec_for_each(sample, &query->profile->samples)
		add_sample(&tally, sample);
	bee_vec_for_each(owner, &tally.owners)
		owner->rank = query->sorts_by_runnable ? owner->runnable_ns + owner->throttled_ns :
							 owner->weight;
	bee_vec_sort(&tally.owners, compare_owners);
	if (query->kind == BEE_OWNER_THREAD)
		bee_list_begin(list, of_threads, BEE_ARRAY_LEN(of_threads));
	else
		bee_list_begin(list, of_cgroups, BEE_ARRAY_LEN(of_cgroups));
	bee_vec_for_each(owner, &tally.owners)
		add_row(&tally, owner, list);
	bee_vec_free(&tally.owners);
	bee_map_free(&tally.numbers);
}
