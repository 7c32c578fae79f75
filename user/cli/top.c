// SPDX-License-Identifier: GPL-2.0-or-later
/* Checks the options of --top, and browses files. */
#include "cli/top.h"

#include <errno.h>
#include <signal.h>

#include "analysis/views/views.h"
#include "base/children.h"
#include "base/outfile.h"
#include "cli/replay.h"
#include "cli/top_live.h"
#include "cli/top_save.h"
#include "found.h"
#include "top/terminal.h"

/* Without ncurses, nothing refers to the screen, and so it is not linked. */
#if BEE_HAS_NCURSES

#define DEFAULT_REPORT "top.html"

static const char *clashing_option(const struct bee_options *options)
{
	const struct bee_window_config *windows = &options->record.windows;

	if (options->describe)
		return "-I";
	if (options->output.table)
		return "--table";
	if (options->output.capture || (options->capture_path && !options->replay))
		return "a capture to write";
	if (options->history.config.path)
		return "--history, though it reads one with -i";
	if (options->inputs.len)
		return NULL;
	if (options->filter.view == BEE_VIEW_HEAP)
		return "--view heap, unless it reads a file";
	if (options->output.bases.len || options->output.metric)
		return "--base or --metric, unless it reads a file";
	if (options->filter.start_ns || options->filter.end_ns)
		return "a window, unless it reads a file";
	if (windows->keep_ns || windows->keep_bytes || windows->every_ns)
		return "--flight-record or --flush-interval";
	return NULL;
}

static int check_options(struct bee_options *options, struct bee_error *err)
{
	struct bee_output_options *outputs = &options->output;

	if (clashing_option(options))
		return bee_fail_usage(err, "--top does not go with %s; leave one out",
				      clashing_option(options));
	if (outputs->files.len) {
		if (bee_outputs_check(options, err, &(struct bee_output_needs){ 0 }) < 0)
			return -1;
	} else if (outputs->format) {
		return bee_fail_usage(err, "--format applies to no output; add -o FILE or drop it");
	} else {
		/* Unchecked, since one may well look around from a folder that cannot be written. */
		bee_vec_push(&outputs->files,
			     (struct bee_output){ .path = DEFAULT_REPORT,
						  .format = bee_format_by_path(DEFAULT_REPORT) });
	}
	bee_vec_for_each(output, &outputs->files)
		if (bee_is_stream(output->path) ||
		    (options->inputs.len && !output->format->write_profile))
			return bee_fail_usage(
				err, "--top cannot save to %s; name a file such as out.html",
				output->path);
	options->filter.weighs_bare_waits = true;
	return bee_terminal_check(err);
}

static int browse(const struct bee_options *options, struct bee_browser *browser,
		  struct bee_error *err)
{
	enum bee_wish wish;
	int ending_signal;

	if (bee_terminal_open(0, err) < 0)
		return -1;
	while ((wish = bee_browser_step(browser, -1)) != BEE_WISH_QUIT)
		if (wish == BEE_WISH_SAVE)
			bee_top_save(options, browser, -1);
	ending_signal = bee_terminal_close();
	if (ending_signal)
		raise(ending_signal);
	return 0;
}

static void list_findings(struct bee_moment *moment)
{
	const struct bee_profile *profile = moment->profile;
	const struct bee_searched_time searched = {
		.zero_ns = profile->start_realtime_ns - profile->origin_ns,
		.start_ns = profile->start_realtime_ns,
	};

	bee_stall_list_add(&moment->stalls, &profile->report.findings, searched);
}

/* A capture that is cut short is shown for as far as it goes, and is still a failure. */
static int browse_files(const struct bee_options *options, struct bee_error *err)
{
	struct bee_browser browser = { 0 };
	struct bee_moment moment = { 0 };
	int result;

	bee_offer_to_oom_killer();
	result = bee_replay_into(options, &moment, err);
	if (!moment.profile)
		return -1;
	list_findings(&moment);
	bee_browser_show(&browser, moment);
	if (browse(options, &browser, err) < 0)
		result = -1;
	bee_browser_free(&browser);
	return result;
}

int bee_run_top(struct bee_options *options, struct bee_error *err, int *command_status)
{
	if (check_options(options, err) < 0)
		return -1;
	return options->inputs.len ? browse_files(options, err) :
				     bee_top_record(options, err, command_status);
}

#else

int bee_run_top(struct bee_options *options, struct bee_error *err, int *command_status)
{
	(void)options;
	(void)command_status;
	return bee_fail(
		err, ENOTSUP,
		"this beeread was built without ncurses, which --top needs; install "
		"libncurses-dev (apt), ncurses-devel (dnf) or ncurses-dev (apk), and build it afresh");
}

#endif
