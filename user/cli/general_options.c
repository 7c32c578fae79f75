// SPDX-License-Identifier: GPL-2.0-or-later
#include "cli/options.h"
#include "cli/values.h"

static int set_duration(struct bee_options *options, const char *value, struct bee_error *err)
{
	if (bee_parse_time(value, err, &options->duration_ns) < 0)
		return -1;
	return options->duration_ns ? 0 : bee_fail_usage(err, "give a time above zero");
}

static int set_pid(struct bee_options *options, const char *value, struct bee_error *err)
{
	uint64_t pid;

	if (options->record.pid)
		return bee_fail_usage(err, "one process can be followed; name their common parent");
	if (bee_parse_number(value, 1, INT32_MAX, err, &pid) < 0)
		return -1;
	options->record.pid = (uint32_t)pid;
	return 0;
}

static int set_capture(struct bee_options *options, const char *value, struct bee_error *err)
{
	if (options->capture_path)
		return bee_fail_usage(err, "the capture already goes to %s; name it once",
				      options->capture_path);
	options->capture_path = value;
	return 0;
}

static int add_input(struct bee_options *options, const char *value, struct bee_error *err)
{
	(void)err;
	bee_vec_push(&options->inputs, value);
	return 0;
}

BEE_DEFINE_FLAG(set_replay, replay)
BEE_DEFINE_FLAG(set_describe, describe)
BEE_DEFINE_FLAG(set_top, top)
BEE_DEFINE_FLAG(set_check, check)
BEE_DEFINE_FLAG(set_help, help)
BEE_DEFINE_FLAG(set_version, version)

static const struct bee_option table[] = {
	{ "duration", 'd', "TIME",
	  "how long to record or replay: 500ms, 2s, 5m (10s, or until the followed process ends)",
	  set_duration },
	{ "pid", 'p', "PID", "take or show stacks only of this process and its descendants",
	  set_pid },
	{ "capture", 'D', "FILE",
	  "where the capture is kept (" BEE_DEFAULT_CAPTURE "); - streams it to standard output",
	  set_capture },
	{ "input", 'i', "FILE",
	  "read this capture, or a perf.data, perf script, folded, pprof or jemalloc file, instead of recording; repeat it to merge",
	  add_input },
	{ "replay", 'R', NULL, "read the -D file instead of recording", set_replay },
	{ "describe", 'I', NULL, "list a capture's machine, losses and processes", set_describe },
	{ "top", 0, NULL, "watch a recording live in the terminal, or browse the -i files",
	  set_top },
	{ "check", 0, NULL, "say what this kernel can give, and what would change that",
	  set_check },
	{ "help", 'h', NULL, "show this help", set_help },
	{ "version", 'V', NULL, "show the version", set_version },
	{ 0 },
};

const struct bee_option_group bee_general_options = { "General", table };
