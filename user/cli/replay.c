// SPDX-License-Identifier: GPL-2.0-or-later
#include "cli/replay.h"

#include <errno.h>
#include <unistd.h>

#include "analysis/profile/combine.h"
#include "analysis/profile/top.h"
#include "cli/inputs.h"
#include "cli/outputs.h"
#include "cli/summary.h"
#include "export/events/describe.h"

struct replay {
	const struct bee_options *options;
	struct bee_profile *profile; /* NULL if no output needs it, or it could not be made */
	struct bee_input input; /* the latest, other than a base */
	BEE_VEC(const char *) written;
	struct bee_error *err;
	bool has_failed;
	const char *cut_path; /* of an input that ends before what was asked of it */
};

static struct replay start_replay(const struct bee_options *options, struct bee_error *err)
{
	struct replay replay = { .options = options, .err = err };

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

static void write_output(struct replay *replay, const struct bee_output *output)
{
	struct bee_error failure;

	if (bee_output_write(output, replay->profile, replay->input.timeline, &failure) < 0)
		note_failure(replay, &failure);
	else
		bee_vec_push(&replay->written, output->path);
}

static void read_input(struct replay *replay, int fd, const char *path, struct bee_input *input)
{
	static const struct bee_format description = { .write_timeline = bee_write_description };
	const struct bee_options *options = replay->options;
	struct bee_profile *profile = replay->profile;
	bool is_base = input != &replay->input;
	struct bee_set_aside aside = { 0 };
	struct bee_error failure;
	int result;

	if (profile)
		aside = bee_combine_begin(profile, is_base, options->inputs.len > 1);
	result = bee_input_read(options, fd, path, profile, &failure, input);
	if (result == 0 && input->timeline && input->timeline->capture->is_cut &&
	    !input->timeline->ends_early)
		replay->cut_path = input->path;
	if (result == 0 && options->describe && !is_base)
		write_output(replay, &(struct bee_output){ "-", &description });
	if (result == 0 && profile)
		result = bee_input_weigh(options, input, profile, &failure);
	if (profile)
		bee_combine_end(profile, &aside);
	if (result < 0)
		give_up_profile(replay, &failure);
}

static void read_base(struct replay *replay, const struct bee_base *base)
{
	struct bee_error failure;
	int fd = base->fd >= 0 ? base->fd : bee_input_open(base->path, &failure);
	struct bee_input input;

	if (fd < 0) {
		give_up_profile(replay, &failure);
		return;
	}
	read_input(replay, fd, base->path, &input);
	bee_input_close(&input);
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
	if (output->table)
		keep_one_table(replay, output->table);
}

/* @capture is the path of one that was just recorded, or NULL. */
static int finish_replay(struct replay *replay, const char *capture)
{
	finish_profile(replay);
	bee_vec_for_each(output, &replay->options->output.files)
		if (output->format->write_profile ? !!replay->profile : !!replay->input.timeline)
			write_output(replay, output);
	bee_input_close(&replay->input);
	if (capture)
		bee_vec_push(&replay->written, capture);
	bee_summarize_files(replay->written.at, replay->written.len);
	bee_vec_free(&replay->written);
	bee_profile_destroy(replay->profile);
	return replay->has_failed ? -1 : 0;
}

int bee_replay_inputs(const struct bee_options *options, struct bee_error *err)
{
	struct replay replay = start_replay(options, err);
	struct bee_error failure;
	int fd = -1, result;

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
	result = finish_replay(&replay, NULL);
	if (fd >= 0)
		close(fd);
	if (result == 0 && replay.cut_path)
		return bee_fail(err, ENODATA, "%s is incomplete, so what was made from it is too",
				replay.cut_path);
	return result;
}

int bee_replay_recording(const struct bee_options *options, int fd, const char *path,
			 struct bee_error *err)
{
	struct replay replay = start_replay(options, err);

	read_input(&replay, fd, path, &replay.input);
	return finish_replay(&replay, path);
}
