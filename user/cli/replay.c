// SPDX-License-Identifier: GPL-2.0-or-later
#include "cli/replay.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "analysis/top.h"
#include "analysis/views.h"
#include "cli/outputs.h"
#include "cli/summary.h"
#include "export/describe.h"

struct replay {
	const struct bee_options *options;
	struct bee_profile *profile; /* NULL if no output needs it, or it could not be made */
	struct bee_timeline *timeline; /* the latest input's */
	BEE_VEC(const char *) written;
	struct bee_error *err;
	bool has_failed;
};

static struct replay start_replay(const struct bee_options *options, struct bee_error *err)
{
	struct replay replay = { .options = options, .err = err };

	bee_vec_for_each(output, &options->output.files)
		if (output->format->write_profile && !replay.profile)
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

	if (bee_output_write(output, replay->profile, replay->timeline, &failure) < 0)
		note_failure(replay, &failure);
	else
		bee_vec_push(&replay->written, output->path);
}

static void close_timeline(struct replay *replay)
{
	struct bee_capture *capture;

	if (!replay->timeline)
		return;
	capture = replay->timeline->capture;
	bee_summarize_timeline(replay->timeline);
	bee_timeline_destroy(replay->timeline);
	bee_capture_close(capture);
	replay->timeline = NULL;
}

static void read_capture(struct replay *replay, int fd, const char *path)
{
	static const struct bee_format description = { .write_timeline = bee_write_description };
	const struct bee_options *options = replay->options;
	struct bee_capture *capture;
	struct bee_error failure;

	if (bee_capture_open(fd, path, &failure, &capture) < 0) {
		give_up_profile(replay, &failure);
		return;
	}
	replay->timeline = bee_timeline_create(capture, &options->filter, &options->naming);
	if (options->describe)
		write_output(replay, &(struct bee_output){ "-", &description });
	if (replay->profile &&
	    bee_view_fill(replay->timeline, BEE_VIEW_CPU, replay->profile, &failure) < 0)
		give_up_profile(replay, &failure);
}

static int finish_replay(struct replay *replay)
{
	bool shows_report = false;

	bee_vec_for_each(output, &replay->options->output.files)
		shows_report |= output->format->shows_report;
	if (replay->profile && shows_report)
		bee_report_functions(replay->profile);
	bee_vec_for_each(output, &replay->options->output.files)
		if (output->format->write_profile ? !!replay->profile : !!replay->timeline)
			write_output(replay, output);
	close_timeline(replay);
	bee_summarize_files(replay->written.at, replay->written.len);
	bee_vec_free(&replay->written);
	bee_profile_destroy(replay->profile);
	return replay->has_failed ? -1 : 0;
}

static int open_input(const char *path, struct bee_error *err)
{
	int fd = open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC), code = errno;

	if (fd >= 0)
		return fd;
	return bee_fail(err, code, "cannot read %s: %s; %s", path, strerror(code),
			code == EACCES ?
				"a capture is private to its owner, so ask them or use sudo" :
				"check the path, or record a capture first");
}

int bee_replay_inputs(const struct bee_options *options, struct bee_error *err)
{
	struct replay replay = start_replay(options, err);
	struct bee_error failure;
	int fd = -1, result;

	/* One input is open at a time, so that any number of them can be merged. */
	for (size_t i = 0; i < options->inputs.len && !replay.has_failed; i++) {
		close_timeline(&replay);
		if (fd >= 0)
			close(fd);
		fd = open_input(options->inputs.at[i], &failure);
		if (fd < 0)
			give_up_profile(&replay, &failure);
		else
			read_capture(&replay, fd, options->inputs.at[i]);
	}
	result = finish_replay(&replay);
	if (fd >= 0)
		close(fd);
	return result;
}

int bee_replay_recording(const struct bee_options *options, int fd, const char *path,
			 struct bee_error *err)
{
	struct replay replay = start_replay(options, err);

	read_capture(&replay, fd, path);
	return finish_replay(&replay);
}
