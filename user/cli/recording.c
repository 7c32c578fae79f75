// SPDX-License-Identifier: GPL-2.0-or-later
/* Runs a recording for the command line, and makes the outputs of each capture that it gives. */
#include "cli/recording.h"

#include <unistd.h>

#include "base/children.h"
#include "base/proxy.h"
#include "cli/history_recording.h"
#include "cli/numbered_outputs.h"
#include "cli/replay.h"
#include "push/pusher.h"
#include "record/recorder.h"
#include "record/windows.h"

#define MAX_SUBSCRIBERS 2

static int replay(const struct bee_options *plain, const struct bee_finished_capture *capture,
		  struct bee_error *err)
{
	struct bee_options options = bee_number_outputs(plain, capture->number);
	int result = bee_replay_recording(&options, capture->fd, capture->path, err);

	bee_free_numbered_outputs(&options);
	return result;
}

/* Outputs are made by reading the capture back, which a stream does not allow. */
static int check_stream(const struct bee_options *options, struct bee_error *err,
			struct bee_output_needs *needs)
{
	const char *path = options->capture_path;

	*needs = (struct bee_output_needs){ .timeline = true,
					    .standard_output = bee_is_standard_output(path) };
	if (options->output.files.len || options->output.format || options->describe ||
	    bee_has_windows(&options->record.windows))
		return bee_fail_usage(
			err,
			"-D %s is a stream, from which nothing else can be made here; keep the capture in a file, or read it afterwards with -i",
			path);
	if (needs->standard_output && isatty(STDOUT_FILENO))
		return bee_fail_usage(
			err,
			"a capture is binary, and standard output is a terminal; redirect it, or name a file");
	return 0;
}

static void say_own_cost(void)
{
	struct bee_cost cost = bee_cost_so_far();

	bee_say("used %.2f s of CPU and %.1f MB of memory", (double)cost.cpu_ns / 1e9,
		(double)cost.peak_bytes / 1e6);
}

int bee_record_request(const struct bee_options *options, const struct bee_record_request *request,
		       struct bee_error *err, int *command_status)
{
	struct bee_recorder *recorder = bee_recorder_create(request);
	struct bee_finished_capture capture;
	struct bee_error failure;
	bool has_failed = bee_recorder_run(recorder, &capture) &&
			  replay(options, &capture, &failure) < 0;
	int result =
		bee_recorder_finish(recorder, has_failed ? &failure : NULL, err, command_status);

	bee_vec_for_each(subscriber, &request->subscribers) {
		if (bee_subscriber_finish(*subscriber, &failure) == 0)
			continue;
		if (result < 0)
			bee_say("%s", err->text);
		*err = failure;
		result = -1;
	}
	return result;
}

/* Starts those that follow the recording. @subscribers has room for each kind. */
static int subscribe(const struct bee_options *options, struct bee_subscriber *subscribers,
		     struct bee_error *err, struct bee_record_request *request)
{
	/* First, so that it does not inherit the history's lock. */
	if (options->push.url) {
		if (bee_push_subscribe(&options->push, err, subscribers) < 0)
			return -1;
		bee_vec_push(&request->subscribers, subscribers++);
	}
	if (options->history.config.path) {
		if (bee_history_subscribe(options, err, subscribers) < 0)
			return -1;
		bee_vec_push(&request->subscribers, subscribers++);
	}
	return 0;
}

int bee_run_recording(struct bee_options *options, struct bee_error *err, int *command_status)
{
	struct bee_record_request request = { .capture_path = options->capture_path,
					      .naming = &options->naming,
					      .keeps_no_capture = bee_records_steps(options) };
	bool is_stream = options->capture_path && bee_is_stream(options->capture_path);
	struct bee_subscriber subscribers[MAX_SUBSCRIBERS];
	struct bee_output_needs needs = { 0 };

	if ((!request.keeps_no_capture &&
	     (is_stream ? check_stream(options, err, &needs) :
			  bee_outputs_check(options, err, &needs)) < 0) ||
	    bee_plan_recording(options, &needs, err, &request.config) < 0)
		return -1;
	if (bee_has_windows(&options->record.windows))
		request.last_number = bee_last_output_number(options);

	int result = subscribe(options, subscribers, err, &request) ?:
			     bee_record_request(options, &request, err, command_status);

	bee_vec_free(&request.subscribers);
	if (result < 0)
		return -1;
	bee_proxy_stop();
	say_own_cost();
	return 0;
}
