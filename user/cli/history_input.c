// SPDX-License-Identifier: GPL-2.0-or-later
/* Joins a history's survey, query and report to the command line's options and outputs. */
#include "cli/history_input.h"

#include <errno.h>

#include "analysis/timeline/coverage.h"
#include "analysis/views/views.h"
#include "base/io.h"
#include "cli/outputs.h"
#include "history/report.h"

/* For the strip of activity. */
#define MAX_BUCKETS 200
/* Two windows whose recorded times differ by less than this share compare well enough. */
#define LIKE_LENGTHS 0.02

struct bee_options bee_options_for_base(const struct bee_options *options,
					const struct bee_input *first)
{
	struct bee_options made = *options;
	struct bee_typed_window *window = &made.history.window;

	*window = options->history.base_window;
	if (!window->since.kind)
		return made;
	made.filter.start_ns = made.filter.end_ns = made.filter.duration_ns = 0;
	if (!window->until.kind && first->window_ns)
		window->until = (struct bee_typed_time){ .text = "its end",
							 .kind = BEE_TYPED_LATER,
							 .ns = (int64_t)first->window_ns };
	return made;
}

static int settle_window(const struct bee_options *options, int64_t end_ns, struct bee_error *err,
			 struct bee_clock_window *out)
{
	const struct bee_history_options *history = &options->history;

	return bee_clock_window_settle(&history->window.since, &history->window.until,
				       history->now_ns, end_ns, err, out);
}

static int64_t start_on_clock(const struct bee_capture *capture, bool is_from_boot)
{
	const struct bee_machine *machine = &capture->machine;
	uint64_t start_ns =
		(is_from_boot ? machine->start_boottime_ns : machine->start_realtime_ns) +
		(capture->start_ns - machine->start_ns);

	/* A damaged file may claim any time. */
	return (int64_t)BEE_MIN(start_ns, INT64_MAX / 4 * 3);
}

static int64_t length_of(const struct bee_capture *capture)
{
	return (int64_t)BEE_MIN(capture->end_ns - BEE_MIN(capture->start_ns, capture->end_ns),
				INT64_MAX / 8);
}

static int narrow(const struct bee_capture *capture, const struct bee_clock_window *window,
		  struct bee_error *err, struct bee_timeline_filter *filter)
{
	int64_t start_ns = start_on_clock(capture, false), from_ns = 0, until_ns = INT64_MAX;

	if (window->since.is_set)
		from_ns = window->since.ns - start_on_clock(capture, window->since.is_from_boot);
	if (window->until.is_set)
		until_ns = window->until.ns - start_on_clock(capture, window->until.is_from_boot);
	from_ns = BEE_MAX(from_ns, 0);
	if (from_ns >= BEE_MIN(until_ns, length_of(capture)))
		return bee_fail(err, ERANGE, "%s has no record of that time; it is from %s",
				capture->path,
				bee_date_range_text(start_ns, start_ns + length_of(capture)).text);
	filter->start_ns = (uint64_t)from_ns;
	filter->end_ns = window->until.is_set ? (uint64_t)until_ns : 0;
	filter->is_by_clock = true;
	return 0;
}

int bee_narrow_by_clock(const struct bee_options *options, const struct bee_capture *capture,
			struct bee_error *err, struct bee_input *input)
{
	struct bee_clock_window window;

	if (!bee_is_typed(&options->history.window))
		return 0;
	if (!capture->machine.start_realtime_ns)
		return bee_fail(
			err, ENODATA,
			"%s does not say when it was recorded; use --replay-start and --replay-end",
			capture->path);
	if (settle_window(options, start_on_clock(capture, false) + length_of(capture), err,
			  &window) < 0)
		return -1;
	return narrow(capture, &window, err, &input->filter);
}

static const char *unkept_detail(const struct bee_options *options)
{
	const struct bee_timeline_filter *filter = &options->filter;

	bee_vec_for_each(rule, &filter->rules)
		if (rule->kind == BEE_BY_TID)
			return "threads' ids";
	if (filter->cpus.len || filter->group_by_cpu)
		return "CPU numbers";
	if (filter->min_block_ns || filter->max_block_ns)
		return "single waits";
	if (options->naming.shows_lines || options->output.source_text)
		return "source lines";
	return filter->view == BEE_VIEW_CPU || filter->view == BEE_VIEW_OFF_CPU ? NULL :
										  "that view";
}

static int check_options(const struct bee_options *options, const char *path, bool has_profile,
			 struct bee_error *err)
{
	if (options->filter.start_ns || options->filter.end_ns)
		return bee_fail_usage(
			err, "%s is a history; give its window with --since and --until", path);
	if (options->output.capture && options->inputs.len)
		return bee_fail_usage(
			err,
			"%s is a history; its incidents are captures already, and -I lists them",
			path);
	if (has_profile && unkept_detail(options))
		return bee_fail_usage(
			err,
			"%s is a history, which keeps CPU and off-CPU profiles, but not %s; its incidents have all, and -I lists them",
			path, unkept_detail(options));
	return 0;
}

static int choose_steps(const struct bee_options *options, struct bee_survey *survey,
			struct bee_error *err)
{
	struct bee_clock_window window;

	if (settle_window(options, survey->end.realtime_ns, err, &window) < 0)
		return -1;
	if (options->filter.duration_ns) {
		window.until = window.since;
		if (!window.since.is_set && bee_survey_choose(survey, &window, err) < 0)
			return -1;
		if (!window.since.is_set)
			window.until = (struct bee_bound){ .ns = survey->first_ns, .is_set = true };
		window.until.ns += (int64_t)options->filter.duration_ns;
	}
	return bee_survey_choose(survey, &window, err);
}

static bool has_one_clock(const struct bee_survey *survey)
{
	for (size_t i = 1; i < survey->stretches.len; i++)
		if (bee_break_between(&survey->stretches.at[i - 1], &survey->stretches.at[i])
			    .shift_ns)
			return false;
	return true;
}

/* With a strip of activity, the duration takes in the gaps, so that they show there. */
static void set_duration(const struct bee_survey *survey, bool wants_strip,
			 struct bee_profile *profile)
{
	uint64_t span_ns = (uint64_t)(survey->last_ns - survey->first_ns), nr_steps = 0;

	if (!wants_strip || !has_one_clock(survey)) {
		profile->duration_ns += survey->recorded_ns;
		return;
	}
	bee_vec_for_each(chosen, &survey->chosen)
		nr_steps += chosen->count;

	/* A whole number of steps to each bucket, or the strip would show stripes that mean nothing. */
	double span_steps = (double)span_ns / (double)survey->recorded_ns * (double)nr_steps;

	profile->duration_ns = span_ns;
	profile->is_by_clock = true;
	profile->nr_buckets = (uint32_t)(span_steps / ceil(span_steps / MAX_BUCKETS) + 0.5) ?: 1;
}

static void set_coverage(const struct bee_options *options, const struct bee_survey *survey,
			 const struct bee_history_tally *tally, struct bee_profile *profile)
{
	char *window =
		bee_format("from %s", bee_date_range_text(survey->first_ns, survey->last_ns).text);
	struct bee_buf filters = { 0 };

	if (profile->nr_base_inputs) {
		bee_report_note(&profile->report, "it is %s", window);
	} else {
		profile->window = bee_profile_add_text(profile, window);
		profile->title = bee_profile_add_text(
			profile, bee_intern_get(&tally->texts, tally->machine.hostname));
		profile->start_realtime_ns = ((uint64_t)survey->first_ns + BEE_NS_PER_MS / 2) /
					     BEE_NS_PER_MS * BEE_NS_PER_MS;
		bee_history_add_facts(survey, tally, &profile->report);
	}
	profile->filters = bee_profile_add_text(
		profile,
		bee_filters_text(&(struct bee_timeline){ .filter = &options->filter }, &filters));
	bee_history_add_notes(survey, tally, &profile->report);
	free(filters.at);
	free(window);
}

static void summarize(const struct bee_options *options, const struct bee_survey *survey,
		      const struct bee_history_tally *tally)
{
	struct bee_report report = { 0 };

	bee_say("%s samples in %s, from %s", bee_amount(BEE_UNIT_COUNT, tally->samples).text,
		bee_length_text(survey->recorded_ns).text,
		bee_date_range_text(survey->first_ns, survey->last_ns).text);
	if (options->filter.rules.len && !tally->shows_any_thread)
		bee_say("no thread passes the filters; --group-by-process without them shows the processes");
	bee_history_add_notes(survey, tally, &report);
	bee_vec_for_each(note, &report.notes)
		bee_say("%s", *note);
	bee_report_free(&report);
}

static void note_unlike_base(const struct bee_options *options, uint64_t base_ns,
			     uint64_t others_ns, struct bee_profile *profile)
{
	char *note;

	if (!profile->nr_base_inputs || options->output.normalize ||
	    options->output.bases.len > 1 || !others_ns ||
	    fabs((double)base_ns - (double)others_ns) <= LIKE_LENGTHS * (double)others_ns)
		return;
	note = bee_format(
		"it has records of %s, and is compared with %s; add --normalize to compare shares",
		bee_length_text(base_ns).text, bee_length_text(others_ns).text);
	bee_report_note(&profile->report, "%s", note);
	bee_say("base: %s", note);
	free(note);
}

static int weigh(const struct bee_options *options, const struct bee_survey *survey,
		 const struct bee_input *input, struct bee_profile *profile, struct bee_error *err,
		 struct bee_history_tally *tally)
{
	bool is_off_cpu = options->filter.view == BEE_VIEW_OFF_CPU;
	struct bee_history_query query = { .survey = survey,
					   .filter = &options->filter,
					   .profile = profile,
					   .view = is_off_cpu ? BEE_HISTORY_OFF_CPU :
								BEE_HISTORY_CPU,
					   .wants_all_views = bee_outputs_want(options).all_views };
	uint64_t others_ns = profile ? profile->duration_ns : 0;

	if (profile) {
		profile->labels_waits = bee_outputs_want(options).labels;
		set_duration(survey, query.wants_all_views && !input->is_one_of_several, profile);
	}
	if (bee_history_read(&query, err, tally) < 0)
		return -1;
	if (!profile)
		return 0;
	if (!tally->view_ns[query.view])
		return bee_fail(err, ENODATA, "%s has no %s of that time; %s", input->path,
				is_off_cpu ? "waits" : "samples",
				is_off_cpu ? "they need a recording with the scheduler's events" :
					     "try --off-cpu");
	/* The first file may have had only the other view. */
	for (uint32_t i = 0;
	     profile->nr_inputs + profile->nr_base_inputs == 1 && i < profile->views.len; i++)
		if (!profile->views.at[i].is_extra)
			profile->shown_view = i;
	if (input->is_one_of_several)
		bee_say("%s%s:", input->path, profile->nr_base_inputs ? ", as the base" : "");
	summarize(options, survey, tally);
	set_coverage(options, survey, tally, profile);
	note_unlike_base(options, survey->recorded_ns, others_ns, profile);
	return bee_input_settle_view(options, profile, input->path, err);
}

static int open_incident(const struct bee_options *options, const struct bee_survey *survey,
			 struct bee_error *err, struct bee_input *input)
{
	struct bee_clock_window window = survey->window;
	size_t nr_found = 0;
	const struct bee_history_file *file =
		bee_survey_incident(survey, survey->first_ns, survey->last_ns, &nr_found);

	if (!file)
		return bee_fail(
			err, ENODATA,
			"%s has no timeline of that time, only profiles; one is kept where a trigger trips, and -I lists those",
			input->path);
	if (nr_found > 1)
		bee_say("%zu incidents lie in that time, and the timeline is that of %s; -I lists them",
			nr_found, file->name);
	input->copy_fd = bee_open_regular(survey->folder.fd, file->name);
	if (input->copy_fd < 0)
		return bee_fail(err, errno, "cannot read %s/%s: %s; ask again", input->path,
				file->name, strerror(errno));

	struct bee_capture *capture;

	if (bee_capture_open(input->copy_fd, file->name, err, &capture) < 0)
		return -1;
	input->filter = options->filter;
	input->filter.duration_ns = 0;
	input->is_incident = true;
	if (narrow(capture, &window, err, &input->filter) == 0)
		return bee_input_open_timeline(options, capture, err, input);
	bee_capture_close(capture);
	return -1;
}

static int read_steps(const struct bee_options *options, const struct bee_survey *survey,
		      struct bee_profile *profile, struct bee_error *err, struct bee_input *input)
{
	const struct bee_bound *since = &survey->window.since;
	bool describes = options->describe && !(profile && profile->nr_base_inputs);
	struct bee_history_tally tally = { 0 };
	int result = profile || describes ? weigh(options, survey, input, profile, err, &tally) : 0;

	if (result == 0 && describes) {
		bee_history_describe(survey, &tally, stdout);
		if (fflush(stdout) != 0)
			result = bee_fail_write(err, "-", errno);
		if (!profile && survey->nr_damaged + tally.nr_damaged)
			bee_warn("some of %s is damaged, and is left out", input->path);
	}
	/* Up to the last step, from where the user began: so that today compares with yesterday. */
	input->window_ns =
		(uint64_t)(survey->last_ns - (since->is_set && !since->is_from_boot ?
						      BEE_MIN(since->ns, survey->last_ns - 1) :
						      survey->first_ns));
	bee_history_tally_free(&tally);
	return result;
}

int bee_history_input_read(const struct bee_options *options, int fd, struct bee_profile *profile,
			   struct bee_error *err, struct bee_input *input)
{
	bool wants_timeline = bee_outputs_want(options).timeline &&
			      !(profile && profile->nr_base_inputs);
	struct bee_survey survey;

	if (check_options(options, input->path, profile, err) < 0)
		return -1;

	bool has_failed = bee_survey_open(fd, input->path, err, &survey) < 0 ||
			  choose_steps(options, &survey, err) < 0 ||
			  read_steps(options, &survey, profile, err, input) < 0 ||
			  (wants_timeline && open_incident(options, &survey, err, input) < 0);

	bee_survey_close(&survey);
	return has_failed ? -1 : 0;
}
