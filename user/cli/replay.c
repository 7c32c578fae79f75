// SPDX-License-Identifier: GPL-2.0-or-later
#include "cli/replay.h"

#include <errno.h>
#include <unistd.h>

#include "analysis/profile/combine.h"
#include "analysis/profile/source_text.h"
#include "analysis/profile/top.h"
#include "analysis/views/health.h"
#include "cli/history_input.h"
#include "cli/inputs.h"
#include "cli/output_file.h"
#include "cli/outputs.h"
#include "cli/summary.h"
#include "export/events/describe.h"

/* An output that is written while the events are read. */
struct timeline_output {
	struct bee_output_file *file; /* until they end */
	int result;
	struct bee_error failure;
};

struct replay {
	const struct bee_options *options;
	struct bee_profile *profile; /* NULL if no output needs it, or it could not be made */
	struct bee_moment *moment; /* takes the profile in the end; or NULL */
	struct bee_input input; /* the latest, other than a base */
	struct timeline_output *exports; /* by output; only those of timelines are used */
	BEE_VEC(const char *) written;
	struct bee_error *err;
	bool has_failed;
	const char *cut_path; /* of an input that ends before what was asked of it */
};

static struct replay start_replay(const struct bee_options *options, struct bee_error *err)
{
	struct replay replay = { .options = options, .err = err };

	replay.exports = bee_alloc(options->output.files.len + 1, sizeof(*replay.exports));
	if (bee_outputs_want(options).profile)
		replay.profile = bee_profile_create();
	return replay;
}

/* The caller prints only the last failure, so each earlier one is printed when the next comes. */
static void note_failure(struct replay *replay, const struct bee_error *failure)
{
	if (replay->has_failed)
		bee_say("%s", replay->err->text);
	*replay->err = *failure;
	replay->has_failed = true;
}

/* A profile that lacks one of its inputs would mislead, so none is written. */
static void give_up_profile(struct replay *replay, const struct bee_error *failure)
{
	note_failure(replay, failure);
	bee_profile_destroy(replay->profile);
	replay->profile = NULL;
}

static void note_outcome(struct replay *replay, const struct bee_output *output, int result,
			 const struct bee_error *failure)
{
	if (result < 0)
		note_failure(replay, failure);
	else
		bee_vec_push(&replay->written, output->path);
}

static void begin_export(struct timeline_output *exported, const struct bee_output *output,
			 struct bee_timeline *timeline, struct bee_views *views)
{
	exported->file = bee_output_open(output, &exported->failure);
	exported->result = exported->file ? 0 : -1;
	if (exported->file)
		bee_vec_push(views, output->format->begin_timeline(
					    timeline, bee_output_export(exported->file)));
}

static void end_export(struct timeline_output *exported)
{
	if (exported->file)
		exported->result = bee_output_close(exported->file, &exported->failure);
	exported->file = NULL;
}

/* Makes all that is wanted of a capture in one pass: its health, its weights and its timelines. */
static void replay_capture(struct replay *replay, const struct bee_input *input, bool is_base)
{
	static const struct bee_format format = { .begin_timeline = bee_description_begin };
	static const struct bee_output description = { .path = "-", .format = &format };
	const struct bee_options *options = replay->options;
	const struct bee_output *outputs = options->output.files.at;
	size_t nr_outputs = is_base ? 0 : options->output.files.len;
	bool describes = options->describe && !is_base && !input->is_incident;
	struct bee_timeline *timeline = input->timeline;
	struct timeline_output described = { 0 };
	struct bee_views views = { 0 };

	bee_vec_push(&views, bee_health_begin(timeline));
	if (replay->profile && !input->is_incident)
		bee_input_begin_weighing(options, input, replay->profile, &views);
	for (size_t i = 0; i < nr_outputs; i++)
		if (outputs[i].format->begin_timeline)
			begin_export(&replay->exports[i], &outputs[i], timeline, &views);
	if (describes)
		begin_export(&described, &description, timeline, &views);
	if (replay->moment && !is_base)
		bee_vec_push(&views, bee_moment_view_begin(timeline, replay->moment));
	bee_views_replay(&views, timeline);
	end_export(&described);
	for (size_t i = nr_outputs; i--;)
		end_export(&replay->exports[i]);
	if (describes)
		note_outcome(replay, &description, described.result, &described.failure);
}

static void read_input(struct replay *replay, int fd, const char *path, struct bee_input *input)
{
	const struct bee_options *options = replay->options;
	struct bee_profile *profile = replay->profile;
	bool is_base = input != &replay->input;
	struct bee_set_aside aside = { 0 };
	struct bee_error failure;
	int result;

	if (profile)
		aside = bee_combine_begin(profile, is_base, options->inputs.len > 1);
	result = bee_input_read(options, fd, path, profile, &failure, input);
	if (result == 0 && input->timeline) {
		if (input->timeline->capture->is_cut && !input->timeline->ends_early)
			replay->cut_path = input->path;
		replay_capture(replay, input, is_base);
		if (profile && !input->is_incident)
			result = bee_input_check_weighing(options, input, profile, &failure);
	}
	if (profile)
		bee_combine_end(profile, &aside);
	if (result < 0)
		give_up_profile(replay, &failure);
}

static void read_base(struct replay *replay, const struct bee_base *base)
{
	struct bee_error failure;
	int fd = base->fd >= 0 ? base->fd : bee_input_open(base->path, &failure);
	const struct bee_options *options = replay->options;
	struct bee_options for_base = bee_options_for_base(options, &replay->input);
	struct bee_input input;

	if (fd < 0) {
		give_up_profile(replay, &failure);
		return;
	}
	replay->options = &for_base;
	read_input(replay, fd, base->path, &input);
	bee_input_close(&input);
	replay->options = options;
	if (base->fd < 0)
		close(fd);
}

static void keep_one_table(struct replay *replay, const char *key)
{
	struct bee_buf keys = { 0 };
	struct bee_error failure;

	if (bee_report_keep_table(&replay->profile->report, key))
		return;
	bee_vec_for_each(table, &replay->profile->report.tables) {
		bee_buf_add_text(&keys, " ");
		bee_buf_add_text(&keys, (*table)->key);
	}
	bee_error_set(&failure, ENODATA, false, "the report has no table '%s'; use one of:%s", key,
		      bee_buf_text(&keys));
	bee_vec_free(&keys);
	give_up_profile(replay, &failure);
}

static void finish_profile(struct replay *replay)
{
	const struct bee_output_options *output = &replay->options->output;

	for (size_t i = 0; i < output->bases.len && replay->profile; i++)
		read_base(replay, &output->bases.at[i]);
	if (replay->profile && output->normalize && !replay->profile->nr_base_inputs) {
		struct bee_error failure;

		bee_error_set(&failure, 0, true, BEE_NOTHING_TO_NORMALIZE);
		give_up_profile(replay, &failure);
	}
	if (!replay->profile)
		return;
	bee_combine_finish(replay->profile, output->normalize);
	if (bee_outputs_want(replay->options).report) {
		bee_report_functions(replay->profile);
		bee_report_unnamed_files(replay->profile);
	}
	if (output->source_text)
		bee_profile_read_sources(replay->profile, replay->options->naming.symfs);
	if (output->table)
		keep_one_table(replay, output->table);
}

/* Writes the profile's outputs, and tells how each output went, in the order that they were named. */
static void finish_outputs(struct replay *replay, bool had_timeline)
{
	for (size_t i = 0; i < replay->options->output.files.len; i++) {
		const struct bee_output *output = &replay->options->output.files.at[i];
		const struct timeline_output *exported = &replay->exports[i];
		struct bee_error failure;

		if (output->format->begin_timeline && had_timeline)
			note_outcome(replay, output, exported->result, &exported->failure);
		else if (output->format->write_profile && replay->profile)
			note_outcome(replay, output,
				     bee_output_write_profile(output, replay->profile, &failure),
				     &failure);
	}
}

static bool has_stream(const struct bee_output_options *outputs)
{
	bee_vec_for_each(output, &outputs->files)
		if (bee_is_stream(output->path))
			return true;
	return false;
}

/* @capture is the path of one that was just recorded, or NULL. */
static int finish_replay(struct replay *replay, const char *capture)
{
	bool had_timeline = replay->input.timeline;

	finish_profile(replay);
	/* The outputs can then have its memory. But on a terminal, its summary is to come last. */
	if (!has_stream(&replay->options->output))
		bee_input_close(&replay->input);
	finish_outputs(replay, had_timeline);
	bee_input_close(&replay->input);
	if (capture)
		bee_vec_push(&replay->written, capture);
	bee_summarize_files(replay->written.at, replay->written.len);
	bee_vec_free(&replay->written);
	free(replay->exports);
	if (replay->moment)
		replay->moment->profile = replay->profile;
	else
		bee_profile_destroy(replay->profile);
	return replay->has_failed ? -1 : 0;
}

static int replay_inputs(const struct bee_options *options, struct bee_moment *moment,
			 struct bee_error *err)
{
	struct replay replay = start_replay(options, err);
	struct bee_error failure;
	int fd = -1, result;

	replay.moment = moment;
	/* One input is open at a time, so that any number of them can be merged. */
	for (size_t i = 0; i < options->inputs.len && !replay.has_failed; i++) {
		bee_input_close(&replay.input);
		if (fd >= 0)
			close(fd);
		fd = bee_input_open(options->inputs.at[i], &failure);
		if (fd < 0)
			give_up_profile(&replay, &failure);
		else
			read_input(&replay, fd, options->inputs.at[i], &replay.input);
	}
	result = finish_replay(&replay, replay.input.timeline ? options->output.capture : NULL);
	if (fd >= 0)
		close(fd);
	if (result == 0 && replay.cut_path)
		return bee_fail(err, ENODATA, "%s is incomplete, so what was made from it is too",
				replay.cut_path);
	return result;
}

int bee_replay_inputs(const struct bee_options *options, struct bee_error *err)
{
	return replay_inputs(options, NULL, err);
}

int bee_replay_into(const struct bee_options *options, struct bee_moment *moment,
		    struct bee_error *err)
{
	struct bee_options without_outputs = *options;

	without_outputs.output.files.len = 0;
	return replay_inputs(&without_outputs, moment, err);
}

int bee_replay_unnamed(const struct bee_options *options, int fd, struct bee_error *err)
{
	struct replay replay = start_replay(options, err);

	read_input(&replay, fd, "the recording", &replay.input);
	return finish_replay(&replay, NULL);
}

int bee_replay_recording(const struct bee_options *options, int fd, const char *path,
			 struct bee_error *err)
{
	struct replay replay = start_replay(options, err);

	read_input(&replay, fd, path, &replay.input);
	return finish_replay(&replay, path);
}
