// SPDX-License-Identifier: GPL-2.0-or-later
/* Weighs a period, parts its samples, and labels the parts. */
#include "push/series.h"

#include "analysis/views/profile_views.h"
#include "analysis/views/views.h"
#include "base/cgroup_name.h"
#include "base/text.h"
#include "export/format.h"

/* Service, host, process and cgroup, as each protocol's users know them. */
static const char *const own_keys[BEE_NR_PROTOCOLS][BEE_NR_OWN_LABELS] = {
	[BEE_PYROSCOPE] = { "service_name", "host", "process", "cgroup" },
	[BEE_OTLP] = { "service.name", "host.name", "process.executable.name",
		       "process.linux.cgroup" },
};

/* No pid, which would give a store a new series for each short process. */
struct series_key {
	uint32_t view, process_name, cgroup, is_kernel;
};

static void add_label(struct bee_series *series, const char *key, const char *value)
{
	struct bee_buf clean = { 0 };

	for (size_t i = 0; i < series->nr_labels; i++)
		if (bee_label_keys_match(series->labels[i].key, key))
			return;
	if (!*value)
		return;
	bee_text_clean(&clean, value);
	if (clean.len > BEE_MAX_LABEL_BYTES) {
		clean.len = BEE_MAX_LABEL_BYTES;
		while ((clean.at[clean.len] & 0xc0) == 0x80)
			clean.len--;
	}
	series->labels[series->nr_labels++] = (struct bee_label){ key, bee_buf_text(&clean) };
}

/* One of our own keys is understood in either protocol's spelling. */
static const char *spell(const struct bee_push_config *config, const char *key)
{
	for (size_t protocol = 0; protocol < BEE_NR_PROTOCOLS; protocol++)
		for (size_t i = 0; i < BEE_NR_OWN_LABELS; i++)
			if (bee_label_keys_match(key, own_keys[protocol][i]))
				return own_keys[config->protocol][i];
	return key;
}

/* The user's labels come first, and so replace ours. */
static void add_labels(const struct bee_push_config *config, const struct bee_capture *capture,
		       const struct series_key *key, struct bee_series *series)
{
	const char *process = bee_profile_text(&series->profile, key->process_name);
	const char *cgroup = bee_profile_text(&series->profile, key->cgroup);
	struct bee_cgroup_name unit = bee_cgroup_name(cgroup);
	const char *service = bee_has_extension(unit.text, ".service") ? unit.text : process;
	const char *values[BEE_NR_OWN_LABELS] = {
		key->is_kernel ? "kernel" : (*service ? service : "unknown"),
		bee_capture_text(capture, capture->machine.hostname),
		key->is_kernel ? "kernel" : process,
		cgroup,
	};

	for (size_t i = 0; i < config->nr_labels; i++)
		add_label(series, spell(config, config->labels[i].key), config->labels[i].value);
	for (size_t i = 0; i < BEE_NR_OWN_LABELS; i++)
		add_label(series, own_keys[config->protocol][i], values[i]);
}

static struct bee_series begin_series(const struct bee_profile *whole, uint32_t view)
{
	struct bee_series series = { .profile = *whole,
				     .is_off_cpu = whole->views.at[view].unit == BEE_UNIT_NS };
	struct bee_profile_view only = whole->views.at[view];

	only.is_extra = false;
	/* Pyroscope refuses a hyphen there. */
	only.name = series.is_off_cpu ? "off_cpu" : only.name;
	series.profile.shown_view = 0;
	memset(&series.profile.views, 0, sizeof(series.profile.views));
	memset(&series.profile.samples, 0, sizeof(series.profile.samples));
	bee_vec_push(&series.profile.views, only);
	return series;
}

static bool is_pushed(const struct bee_profile *profile, const struct bee_profile_sample *sample)
{
	const char *name = profile->views.at[sample->view].name;

	/* Thread 0 is an idle CPU. */
	return sample->thread && (!strcmp(name, bee_view_name(BEE_VIEW_CPU)) ||
				  !strcmp(name, bee_view_name(BEE_VIEW_OFF_CPU)));
}

void bee_series_list_make(const struct bee_push_config *config, struct bee_timeline *timeline,
			  struct bee_series_list *out)
{
	const struct bee_capture *capture = timeline->capture;
	struct bee_intern keys = { 0 };
	struct bee_map kernel_pids = { 0 };

	*out = (struct bee_series_list){ .profile = bee_profile_create() };
	bee_profile_weigh(timeline, out->profile, false, NULL);
	bee_vec_for_each(process, &capture->processes)
		if (process->flags & BEE_PROCESS_KERNEL && process->pid)
			bee_map_put(&kernel_pids, process->pid, 1);
	bee_vec_for_each(sample, &out->profile->samples) {
		if (!is_pushed(out->profile, sample))
			continue;

		const struct bee_profile_thread *thread =
			bee_profile_thread(out->profile, sample->thread);
		bool is_kernel = thread->pid && bee_map_get(&kernel_pids, thread->pid);
		struct series_key key = { .view = sample->view,
					  .process_name = is_kernel ? 0 : thread->process_name,
					  .cgroup = thread->cgroup,
					  .is_kernel = is_kernel };
		size_t index = bee_intern(&keys, &key, sizeof(key)) - 1;
		struct bee_profile_sample own = *sample;

		if (index == out->all.len) {
			bee_vec_push(&out->all, begin_series(out->profile, sample->view));
			add_labels(config, capture, &key, &out->all.at[index]);
		}
		own.view = 0;
		bee_vec_push(&out->all.at[index].profile.samples, own);
	}
	bee_intern_free(&keys);
	bee_map_free(&kernel_pids);
}

void bee_series_list_free(struct bee_series_list *list)
{
	bee_vec_for_each(series, &list->all) {
		for (size_t i = 0; i < series->nr_labels; i++)
			free((char *)series->labels[i].value);
		bee_vec_free(&series->profile.views);
		bee_vec_free(&series->profile.samples);
	}
	bee_vec_free(&list->all);
	bee_profile_destroy(list->profile);
}
