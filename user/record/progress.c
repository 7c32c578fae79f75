// SPDX-License-Identifier: GPL-2.0-or-later
/* What the terminal shows while a recording runs. */
#include "record/progress.h"

#include <beeprof/abi.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/error.h"
#include "record/config/features.h"

static double seconds(uint64_t ns)
{
	return (double)ns / (double)BEE_NS_PER_S;
}

static char *describe_end(const struct bee_record_config *config)
{
	if (config->duration_ns)
		return bee_format("for %g s", seconds(config->duration_ns));
	return bee_strdup(config->command || config->pid ? "until it ends" : "until Ctrl-C");
}

void bee_announce(const struct bee_record_config *config)
{
	char *whom = config->command ? bee_format("%s and its descendants", config->command[0]) :
		     config->pid     ? bee_format("process %u and its descendants", config->pid) :
				       bee_strdup("the whole machine");
	char *end = describe_end(config);
	struct bee_buf what = { 0 };

	bee_features_describe(config, &what);
	bee_say("recording %s %s: %s; through %s", whom, end, bee_buf_text(&what),
		config->from == BEE_FROM_PERF ? "perf (the module would add " BEE_MODULE_ADDS ")" :
						"the module");
	if (config->windows.keep_ns || config->windows.keep_bytes)
		bee_say("keeping only the last window; 'kill -USR1 %d' writes it, and so does the end",
			(int)getpid());
	free(what.at);
	free(whom);
	free(end);
}

bool bee_stderr_is_ready(void)
{
	return poll(&(struct pollfd){ .fd = STDERR_FILENO, .events = POLLOUT }, 1, 0) > 0;
}

void bee_progress_show(const struct bee_record_config *config, uint64_t elapsed_ns,
		       uint64_t samples, uint64_t events, uint64_t lost)
{
	char total[32] = "";

	if (!isatty(STDERR_FILENO) || tcgetpgrp(STDERR_FILENO) != getpgrp() ||
	    !bee_stderr_is_ready())
		return;
	if (config->duration_ns)
		snprintf(total, sizeof(total), " of %g", seconds(config->duration_ns));
	/* The cursor goes back to the start, so that what the command prints overwrites this. */
	fprintf(stderr,
		"%.1f%s s, %" PRIu64 " samples, %" PRIu64 " events, %" PRIu64 " lost\033[K\r",
		seconds(elapsed_ns), total, samples, events, lost);
}

void bee_progress_clear(void)
{
	if (isatty(STDERR_FILENO) && bee_stderr_is_ready())
		fputs("\033[K", stderr);
}
