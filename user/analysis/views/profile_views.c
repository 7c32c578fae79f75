// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/views/profile_views.h"

#include "analysis/timeline/arguments.h"
#include "analysis/timeline/coverage.h"
#include "analysis/views/health.h"
#include "analysis/views/source_notes.h"
#include "analysis/views/weigher.h"

struct profile_views {
	struct bee_projection projection;
	struct bee_weigher weighers[BEE_NR_VIEWS]; /* the chosen one first */
	size_t nr_weighers;
	bool wants_all;
	uint32_t nr_earlier_threads; /* the profile's, from other inputs */
};

/* The followed command, or else the host. The timeline must be at its end. */
static void add_title(struct bee_timeline *timeline, struct bee_profile *profile)
{
	const struct bee_capture *capture = timeline->capture;
	uint32_t followed_pid = capture->machine.followed_pid;
	struct bee_buf scratch = { 0 };
	const char *title = "";

	for (uint32_t id = 1; followed_pid && !*title && id < capture->processes.len; id++)
		if (capture->processes.at[id].pid == followed_pid)
			title = bee_join_words(bee_shown_arguments(timeline, id,
								   &profile->is_title_private),
					       &scratch);
	profile->title = bee_profile_add_text(
		profile, *title ? title : bee_capture_text(capture, capture->machine.hostname));
	bee_vec_free(&scratch);
}

static void add_facts(struct bee_timeline *timeline, struct bee_report *report)
{
	const struct bee_capture *capture = timeline->capture;
	const struct bee_machine *machine = &capture->machine;
	const struct bee_health *health = timeline->health;

	bee_report_text(report, "host", "Host", bee_capture_text(capture, machine->hostname));
	bee_report_text(report, "kernel", "Kernel", bee_capture_text(capture, machine->release));
	if (machine->source)
		bee_report_text(report, "source", "Source", bee_source_name(machine));
	bee_report_number(report, "duration", "Duration", BEE_UNIT_NS,
			  (double)(timeline->end_ns - timeline->start_ns));
	if ((machine->recorded & BEE_RECORDED_SAMPLES) && machine->sample_hz)
		bee_report_number(report, "sample_hz", "Rate (Hz)", BEE_UNIT_COUNT,
				  machine->sample_hz);
	if (health->late_ns)
		bee_report_number(report, "sampled_late", "Sampled late", BEE_UNIT_NS,
				  (double)health->late_ns);
	if (health->user_stacks)
		bee_report_number(report, "whole_stacks", "Whole stacks", BEE_UNIT_SHARE,
				  bee_health_whole_share(health));
}

/* Of several captures, one that is shorter than the window is whole, and so does not speak for all. */
static void add_coverage(const struct bee_timeline *timeline, struct bee_profile *profile)
{
	struct bee_buf text = { 0 };

	if (!profile->window || (timeline->ends_early && !profile->nr_base_inputs))
		profile->window = bee_profile_add_text(profile, bee_window_text(timeline, &text));
	profile->filters = bee_profile_add_text(profile, bee_filters_text(timeline, &text));
	bee_vec_free(&text);
}

static void describe(struct bee_timeline *timeline, struct bee_profile *profile)
{
	const struct bee_machine *machine = &timeline->capture->machine;

	bee_health_add_notes(timeline, &profile->report);
	add_coverage(timeline, profile);
	if (profile->report.facts.len)
		return;
	profile->start_realtime_ns =
		machine->start_realtime_ns + (timeline->start_ns - machine->start_ns);
	add_title(timeline, profile);
	add_facts(timeline, &profile->report);
}

/* View by view, so that the chosen view's threads have the same ids with or without the extras. */
static void number_threads(const struct profile_views *all)
{
	struct bee_profile *profile = all->projection.profile;
	uint32_t *new_ids = bee_alloc(bee_intern_last(&profile->threads) + 1, sizeof(*new_ids));
	uint32_t last = 0;

	while (last < all->nr_earlier_threads) {
		last++;
		new_ids[last] = last;
	}
	for (size_t i = 0; i < all->nr_weighers; i++)
		bee_vec_for_each(thread, &all->weighers[i].met)
			if (!new_ids[*thread])
				new_ids[*thread] = ++last;
	bee_profile_renumber_threads(profile, new_ids);
	free(new_ids);
}

static void finish(void *self)
{
	struct profile_views *all = self;

	if (all->nr_weighers > 1)
		number_threads(all);
	describe(all->projection.timeline, all->projection.profile);
	for (size_t i = 0; i < all->nr_weighers; i++)
		bee_weigher_free(&all->weighers[i]);
	bee_projection_free(&all->projection);
	free(all);
}

static struct bee_view begin_view(struct profile_views *all, enum bee_view_kind kind)
{
	struct bee_weigher *weigher = &all->weighers[all->nr_weighers++];

	*weigher = (struct bee_weigher){ .kind = kind,
					 .is_wanted_as_extra = all->wants_all,
					 .timeline = all->projection.timeline,
					 .profile = all->projection.profile,
					 .projection = &all->projection };
	return bee_view_begin(weigher);
}

void bee_profile_views_begin(struct bee_timeline *timeline, struct bee_profile *profile,
			     bool wants_all, struct bee_views *views)
{
	struct profile_views *all = bee_new(struct profile_views);
	enum bee_view_kind chosen = bee_view_chosen(timeline);

	profile->origin_ns = timeline->start_ns - timeline->capture->start_ns;
	all->projection = bee_projection_of(timeline, profile);
	all->wants_all = wants_all;
	all->nr_earlier_threads = bee_intern_last(&profile->threads);
	bee_vec_push(views, begin_view(all, chosen));
	for (enum bee_view_kind kind = 0; kind < BEE_NR_VIEWS; kind++)
		if (kind != chosen && bee_view_may_be_wanted(timeline, kind, wants_all))
			bee_vec_push(views, begin_view(all, kind));
	bee_vec_push(views, (struct bee_view){ .self = all, .finish = finish });
}

void bee_profile_weigh(struct bee_timeline *timeline, struct bee_profile *profile, bool wants_all,
		       const struct bee_view *also)
{
	struct bee_views views = { 0 };

	profile->nr_inputs = 1;
	profile->duration_ns = timeline->end_ns - timeline->start_ns;
	bee_vec_push(&views, bee_health_begin(timeline));
	bee_profile_views_begin(timeline, profile, wants_all, &views);
	if (also)
		bee_vec_push(&views, *also);
	bee_views_replay(&views, timeline);
}
