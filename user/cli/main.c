// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "base/budget.h"
#include "base/children.h"
#include "cli/check.h"
#include "cli/recording.h"
#include "cli/replay.h"
#include "cli/top.h"
#include "record/perf/probes.h"

enum exit_status { EXIT_USAGE = 2, EXIT_OURS_WITH_COMMAND = 125, EXIT_CANNOT_RUN, EXIT_NOT_FOUND };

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
	if (options->check)
		return bee_check(options->record.from, err);
	if (options->probed_file)
		return bee_probes_list(options->probed_file, stdout, err);
	if (options->top)
		return bee_run_top(options, err, command_status);
	if (!options->inputs.len)
		return bee_run_recording(options, err, command_status);
	bee_offer_to_oom_killer();
	return bee_outputs_check(options, err, &needs) < 0 ? -1 : bee_replay_inputs(options, err);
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

/*
 * A file that took a closed stream's number would get our messages. The stand-ins can be neither
 * read nor written, and a command does not inherit them.
 */
static void reserve_closed_streams(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0)
			open("/", O_PATH | O_CLOEXEC);
}

/* From the words themselves, since a mistake among them may have ended the parsing. */
static bool has_command(int argc, char **argv)
{
	for (int i = 1; i + 1 < argc; i++)
		if (strcmp(argv[i], "--") == 0)
			return true;
	return false;
}

int main(int argc, char **argv)
{
	static struct bee_options options;
	struct bee_error err;
	int status = EXIT_SUCCESS;

	reserve_closed_streams();
	survive(SIGPIPE);
	survive(SIGXFSZ);
	bee_budget_start(has_command(argc, argv) ? EXIT_OURS_WITH_COMMAND : EXIT_FAILURE);
	if (bee_options_parse(argc, argv, &err, &options) == 0 && run(&options, &err, &status) == 0)
		return status;
	bee_say("%s", err.text);
	if (!has_command(argc, argv))
		return err.is_usage ? EXIT_USAGE : EXIT_FAILURE;
	return status == EXIT_CANNOT_RUN || status == EXIT_NOT_FOUND ? status :
								       EXIT_OURS_WITH_COMMAND;
}
