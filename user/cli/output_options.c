// SPDX-License-Identifier: GPL-2.0-or-later
#include "cli/output_options.h"

#include "base/buf.h"
#include "cli/options.h"

static int add_file(struct bee_options *options, const char *path, const char *format,
		    struct bee_error *err)
{
	struct bee_output output = { path, format ? bee_format_by_name(format) : NULL };

	if (!*path)
		return bee_fail_usage(err, "the file name is empty; give one such as out.svg");
	if (bee_has_extension(path, ".bee"))
		return bee_fail_usage(err, "%s is a capture's name; use one such as out.pb", path);
	bee_vec_push(&options->output.files, output);
	return 0;
}

static int set_output(struct bee_options *options, const char *value, struct bee_error *err)
{
	if (!bee_has_extension(value, ".bee"))
		return add_file(options, value, NULL, err);
	if (options->capture_path && strcmp(options->capture_path, value) != 0)
		return bee_fail_usage(err, "the capture already goes to %s; name only one",
				      options->capture_path);
	options->capture_path = value;
	options->output.capture = value;
	return 0;
}

static int set_trace(struct bee_options *options, const char *value, struct bee_error *err)
{
	return add_file(options, value, "perfetto", err);
}

static int set_event_log(struct bee_options *options, const char *value, struct bee_error *err)
{
	return add_file(options, value, "ndjson", err);
}

static int set_format(struct bee_options *options, const char *value, struct bee_error *err)
{
	struct bee_buf names = { 0 };

	options->output.format = bee_format_by_name(value);
	if (options->output.format)
		return 0;
	for (const struct bee_format *format = bee_formats; format->name; format++) {
		bee_buf_add_text(&names, " ");
		bee_buf_add_text(&names, format->name);
	}
	bee_error_set(err, 0, true, "no format is called '%s'; use one of:%s", value,
		      bee_buf_text(&names));
	bee_vec_free(&names);
	return -1;
}

static int add_base(struct bee_options *options, const char *value, struct bee_error *err)
{
	(void)err;
	bee_vec_push(&options->output.bases, (struct bee_base){ value, -1 });
	return 0;
}

static int set_metric(struct bee_options *options, const char *value, struct bee_error *err)
{
	(void)err;
	options->output.metric = value;
	return 0;
}

static int set_table(struct bee_options *options, const char *value, struct bee_error *err)
{
	(void)err;
	options->output.table = value;
	return 0;
}

BEE_DEFINE_FLAG(set_normalize, output.normalize)
BEE_DEFINE_FLAG(set_source_text, output.source_text)
BEE_DEFINE_FLAG(set_all_arguments, filter.all_arguments)

static const struct bee_option output_options[] = {
	{ "output", 'o', "FILE",
	  "write FILE (repeatable): .pb (Perfetto), .html, .svg, .folded, .pprof, .json (d3), .dot, "
	  ".txt, .csv, .stats.json, .xml, .ndjson, .xplane.pb, .bee",
	  set_output },
	{ "format", 0, "NAME", "the format of -o -, or of a file whose extension does not tell",
	  set_format },
	{ "trace", 'T', "FILE", "write a Perfetto trace, whatever the extension", set_trace },
	{ "base", 0, "FILE", "show what changed since this profile (repeatable)", add_base },
	{ "normalize", 0, NULL, "scale the base to the same total, for runs of different length",
	  set_normalize },
	{ "metric", 0, "NAME", "what to weigh in a heap or pprof profile, such as alloc_space",
	  set_metric },
	{ "table", 0, "NAME", "report only this table, in full, such as functions", set_table },
	{ "with-source", 0, NULL, "put the text of the sampled source lines into an HTML report",
	  set_source_text },
	{ "event-log", 'J', "FILE", "write the events as NDJSON, whatever the extension",
	  set_event_log },
	{ "all-arguments", 0, NULL,
	  "write every process's arguments into the outputs, not only the followed ones'",
	  set_all_arguments },
	{ 0 },
};

const struct bee_option_group bee_output_options = { "Outputs", output_options };
