// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/profile/combine.h"

#include <time.h>

#include "analysis/profile/metrics.h"

struct bee_set_aside bee_combine_begin(struct bee_profile *profile, bool is_base,
				       bool is_one_of_several)
{
	struct bee_set_aside aside = { profile->report, profile->title, profile->start_realtime_ns,
				       profile->duration_ns, is_base || is_one_of_several };

	++*(is_base ? &profile->nr_base_inputs : &profile->nr_inputs);
	if (aside.is_in_use)
		profile->report = (struct bee_report){ 0 };
	return aside;
}

/* One input's facts are not true of the whole. Its notes are kept, and say whose they are. */
void bee_combine_end(struct bee_profile *profile, struct bee_set_aside *aside)
{
	struct bee_report own = profile->report;
	bool is_base = profile->nr_base_inputs;

	if (!aside->is_in_use)
		return;
	profile->report = aside->report;
	bee_vec_for_each(note, &own.notes)
		bee_report_note(&profile->report, "%s %u: %s", is_base ? "base" : "input",
				is_base ? profile->nr_base_inputs : profile->nr_inputs, *note);
	bee_report_free(&own);
	if (is_base) {
		profile->title = aside->title;
		profile->duration_ns = aside->duration_ns;
	}
	if (is_base || aside->start_realtime_ns)
		profile->start_realtime_ns = aside->start_realtime_ns;
}

static void note_mixed_rates(struct bee_profile *profile, const struct bee_profile_view *view)
{
	if (view->has_mixed_rates)
		bee_report_note(&profile->report,
				"the inputs were sampled at different rates, and are weighed by "
				"time: each sample here stands for %s",
				bee_amount(BEE_UNIT_NS, (double)view->finest_period_ns).text);
}

static void scale_base(struct bee_profile *profile, uint32_t index, bool normalize)
{
	const struct bee_profile_view *view = &profile->views.at[index];
	const struct bee_profile_view *base = bee_profile_base(profile, index);
	double factor = 1;

	if (normalize && base->total > 0 && view->total > 0)
		factor = view->total / base->total;
	else if (view->finest_period_ns && base->finest_period_ns)
		factor = (double)base->finest_period_ns / (double)view->finest_period_ns;
	if (factor == 1)
		return;
	bee_profile_scale_view(profile, (uint32_t)(base - profile->views.at), factor);
	if (index == profile->shown_view)
		bee_report_note(&profile->report, "the base is scaled by %.4g, %s", factor,
				normalize ? "to the same total" :
					    "as it was sampled at another rate");
}

static void add_start(struct bee_profile *profile)
{
	time_t seconds = (time_t)(profile->start_realtime_ns / BEE_NS_PER_S);
	char text[32];
	struct tm utc;

	if (seconds && gmtime_r(&seconds, &utc) && strftime(text, sizeof(text), "%F %T UTC", &utc))
		bee_report_text(&profile->report, "started", "Started", text);
}

void bee_combine_finish(struct bee_profile *profile, bool normalize)
{
	struct bee_report *report = &profile->report;

	if (profile->nr_inputs > 1) {
		char *title = bee_format("%u inputs", profile->nr_inputs);

		profile->title = bee_profile_add_text(profile, title);
		free(title);
	}
	if (!report->facts.len && profile->duration_ns)
		bee_report_number(report, "duration", "Duration", BEE_UNIT_NS,
				  (double)profile->duration_ns);
	if (profile->nr_inputs == 1)
		add_start(profile);
	if (profile->window)
		bee_report_text(report, "window", "Window",
				bee_profile_text(profile, profile->window));
	if (profile->filters)
		bee_report_text(report, "filters", "Filters",
				bee_profile_text(profile, profile->filters));
	for (uint32_t i = 0; i < profile->views.len; i++) {
		const struct bee_profile_view *view = &profile->views.at[i];

		if (!bee_profile_view_is_whole(profile, i))
			continue;
		if (i == profile->shown_view)
			note_mixed_rates(profile, view);
		if (profile->nr_base_inputs)
			scale_base(profile, i, normalize);
		if (i != profile->shown_view && !view->is_extra)
			bee_report_number(report, bee_metric_of_view(view), view->title, view->unit,
					  view->total);
	}
}
