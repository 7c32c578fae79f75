// SPDX-License-Identifier: GPL-2.0-or-later
#include <beeprof/abi.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>

#include "cli/replay.h"
#include "record/recorder.h"

#define DEFAULT_DURATION_NS (10 * BEE_NS_PER_S)

enum exit_status { EXIT_USAGE = 2, EXIT_OURS_WITH_COMMAND = 125, EXIT_CANNOT_RUN, EXIT_NOT_FOUND };

/* Unless told otherwise, a run records what its outputs need. */
static struct bee_record_config plan_recording(const struct bee_options *options,
					       const struct bee_output_needs *needs)
{
	struct bee_record_config config = options->record;

	config.sources = BEE_SOURCE_SAMPLES | BEE_SOURCE_TASKS;
	if (needs->timeline)
		config.sources |= BEE_SOURCE_SCHED;
	if (!config.sample_hz)
		config.sample_hz = BEE_DEFAULT_SAMPLE_HZ;
	if (!config.stack_bytes)
		config.stack_bytes = BEE_DEFAULT_STACK_BYTES;
	if (!config.duration_ns && !config.command && !config.pid)
		config.duration_ns = DEFAULT_DURATION_NS;
	config.command_output_to_stderr = needs->standard_output;
	return config;
}

static void say_own_cost(void)
{
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	bee_say("used %.2f s of CPU and %.1f MB of memory",
		(double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
			(double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6,
		(double)usage.ru_maxrss * 1024 / 1e6);
}

static int record(const struct bee_options *options, const struct bee_output_needs *needs,
		  struct bee_error *err, int *command_status)
{
	struct bee_record_config config = plan_recording(options, needs);
	struct bee_recording recording;
	int result = bee_record(&config, options->capture_path, &options->naming, err, &recording);

	if (result == 0 && !recording.capture.is_stream)
		result = bee_replay_recording(options, recording.capture.fd, recording.capture.path,
					      err);
	if (result == 0)
		say_own_cost();
	bee_outfile_close(&recording.capture);
	*command_status = recording.command_status;
	return result;
}

static int run(struct bee_options *options, struct bee_error *err, int *command_status)
{
	struct bee_output_needs needs = { 0 };

	if (options->help) {
		bee_options_print_help();
		return 0;
	}
	if (options->version) {
		puts("beeread " BEE_VERSION);
		return 0;
	}
	if (bee_outputs_check(options, err, &needs) < 0)
		return -1;
	if (options->inputs.len)
		return bee_replay_inputs(options, err);
	return record(options, &needs, err, command_status);
}

static void do_nothing(int number)
{
	(void)number;
}

/* A closed pipe or a size limit then shows as a failed write. Unlike SIG_IGN, exec undoes this. */
static void survive(int number)
{
	if (signal(number, do_nothing) == SIG_IGN)
		signal(number, SIG_IGN);
}

int main(int argc, char **argv)
{
	static struct bee_options options;
	struct bee_error err;
	int status = EXIT_SUCCESS;

	survive(SIGPIPE);
	survive(SIGXFSZ);
	if (bee_options_parse(argc, argv, &err, &options) == 0 && run(&options, &err, &status) == 0)
		return status;
	bee_say("%s", err.text);
	if (!options.record.command)
		return err.is_usage ? EXIT_USAGE : EXIT_FAILURE;
	return status == EXIT_CANNOT_RUN || status == EXIT_NOT_FOUND ? status :
								       EXIT_OURS_WITH_COMMAND;
}
