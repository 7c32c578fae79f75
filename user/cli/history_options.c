// SPDX-License-Identifier: GPL-2.0-or-later
/* The options that keep a history, and those that ask for a time by the clock. */
#include "cli/history_options.h"

#include "base/clock.h"
#include "cli/options.h"
#include "cli/values.h"

#define MIN_KEEP_NS (60 * BEE_NS_PER_S)
#define MIN_KEEP_BYTES (256 * BEE_KIB)
#define MAX_KEEP_BYTES (1024 * BEE_KIB * BEE_MIB)

static int set_history(struct bee_options *options, const char *value, struct bee_error *err)
{
	options->history.config.path = value;
	return *value ? 0 : bee_fail_usage(err, "give a folder, such as /var/lib/beeprof");
}

static int set_limit(struct bee_history_config *config, const char *word, struct bee_error *err)
{
	/* 5m is minutes, and 5M megabytes. */
	if (strpbrk(word, "bBMgG") || (strpbrk(word, "kK") && !strpbrk(word, "wW")))
		return bee_parse_size(word, MIN_KEEP_BYTES, MAX_KEEP_BYTES, err,
				      &config->keep_bytes);
	if (!word[strspn(word, "0123456789.")] || bee_parse_time(word, err, &config->keep_ns) < 0)
		return bee_fail_usage(err,
				      "give an age such as 7d, a size such as 200MB, or 7d,200MB");
	return config->keep_ns >= MIN_KEEP_NS ? 0 : bee_fail_usage(err, "give at least 1min");
}

static int set_keep(struct bee_options *options, const char *value, struct bee_error *err)
{
	for (size_t size;; value += size + 1) {
		value += strspn(value, " ");
		size = strcspn(value, ",");
		if (set_limit(&options->history.config,
			      bee_intern_get(&options->words,
					     bee_intern(&options->words, value, size)),
			      err) < 0)
			return -1;
		if (!value[size])
			return 0;
	}
}

static int set_step(struct bee_options *options, const char *value, struct bee_error *err)
{
	uint64_t *step_ns = &options->history.config.step_ns;

	if (bee_parse_time(value, err, step_ns) < 0)
		return -1;
	if (!*step_ns || *step_ns % BEE_NS_PER_S || BEE_MAX_STEP_NS % *step_ns)
		return bee_fail_usage(err, "give 1s, 2s, 5s or 10s");
	return 0;
}

#define DEFINE_TIME(setter, parse, member)                                                       \
	static int setter(struct bee_options *options, const char *value, struct bee_error *err) \
	{                                                                                        \
		return parse(value, err, &options->history.member);                              \
	}

DEFINE_TIME(set_since, bee_typed_start_parse, window.since)
DEFINE_TIME(set_until, bee_typed_time_parse, window.until)
DEFINE_TIME(set_base_since, bee_typed_start_parse, base_window.since)
DEFINE_TIME(set_base_until, bee_typed_time_parse, base_window.until)

static const struct bee_option table[] = {
	{ "history", 0, "DIR", "record without end into DIR, which -i DIR reads", set_history },
	{ "keep", 0, "LIMIT", "the most that it keeps: an age, a size or both (7d,200MB)",
	  set_keep },
	{ "step", 0, "TIME", "the length of its steps: 1s, 2s, 5s or 10s (10s)", set_step },
	{ "since", 0, "WHEN",
	  "read a history or a capture from this time on: 14:00, '2026-12-22 14:00', yesterday, '2h ago', boot",
	  set_since },
	{ "until", 0, "WHEN", "and up to this time, or with +10m, for so long", set_until },
	{ "base-since", 0, "WHEN", "show what changed since as long a window from this time on",
	  set_base_since },
	{ "base-until", 0, "WHEN", "end that base at this time instead", set_base_until },
	{ 0 },
};

const struct bee_option_group bee_history_options = { "History", table };

static const char *clashing_option(const struct bee_options *options)
{
	const struct bee_timeline_filter *filter = &options->filter;

	if (options->output.files.len || options->output.format || options->capture_path ||
	    options->output.bases.len || options->output.table || options->output.metric)
		return "outputs or a capture";
	if (options->describe || options->top)
		return options->top ? "--top" : "-I";
	if (bee_has_windows(&options->record.windows))
		return "--flight-record or --flush-interval";
	if (options->record.nr_samplers || options->record.defers_unwinding)
		return options->record.nr_samplers ? "-e" : "--defer-unwind";
	if (filter->has_view || filter->group_by_cpu || filter->group_by_process ||
	    filter->group_by_cgroup || filter->group_by_wait || filter->cpus.len ||
	    filter->skip_idle || filter->no_kthread || filter->min_block_ns ||
	    filter->max_block_ns || filter->start_ns || filter->end_ns)
		return "a view, a grouping or that filter";
	return NULL;
}

static int settle_recording(struct bee_options *options, struct bee_error *err)
{
	struct bee_history_config *config = &options->history.config;

	if (options->inputs.len && !options->describe)
		return bee_fail_usage(err, "--history records, and -i reads; give one");
	if (clashing_option(options) && !config->path)
		return bee_fail_usage(err, "--push does not go with %s; leave one out",
				      clashing_option(options));
	if (clashing_option(options))
		return bee_fail_usage(
			err, "--history does not go with %s; ask the history with 'beeread -i %s'",
			clashing_option(options), config->path);
	config->step_ns = config->step_ns ?: BEE_MAX_STEP_NS;
	config->has_trigger = bee_has_trigger(&options->record.windows);
	config->filter = &options->filter;
	options->record.period_ns = config->step_ns;
	options->record.sample_hz = options->record.sample_hz ?: BEE_HISTORY_SAMPLE_HZ;
	return 0;
}

int bee_history_options_settle(struct bee_options *options, struct bee_error *err)
{
	struct bee_history_options *history = &options->history;
	const struct bee_history_config *config = &history->config;

	history->now_ns = (int64_t)bee_clock_ns(CLOCK_REALTIME);
	if ((!config->path && (config->keep_ns || config->keep_bytes)) ||
	    (config->step_ns && !bee_records_steps(options)))
		return bee_fail_usage(err,
				      "--keep and --step are for a history; add --history DIR");
	if (bee_is_typed(&history->window) && !options->inputs.len)
		return bee_fail_usage(
			err,
			"--since and --until apply to what has been recorded; add -i DIR, -i FILE or -R");
	if (bee_is_typed(&history->window) && (options->filter.start_ns || options->filter.end_ns))
		return bee_fail_usage(
			err,
			"--since and --until replace --replay-start and --replay-end; give one kind");
	if (history->window.until.kind && options->duration_ns)
		return bee_fail_usage(err,
				      "--until and -d both say where the window ends; give one");
	if (history->base_window.until.kind && !history->base_window.since.kind)
		return bee_fail_usage(err, "--base-until ends a base; add --base-since");
	if (history->base_window.since.kind && !options->output.bases.len) {
		if (options->inputs.len != 1 || !strcmp(options->inputs.at[0], "-"))
			return bee_fail_usage(err,
					      "--base-since needs to know of what; add --base DIR");
		bee_vec_push(&options->output.bases, { .path = options->inputs.at[0], .fd = -1 });
	}
	return bee_records_steps(options) ? settle_recording(options, err) : 0;
}
