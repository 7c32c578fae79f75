// SPDX-License-Identifier: GPL-2.0-or-later
#include "cli/outputs.h"

#include <libgen.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/outfile.h"
#include "cli/inputs.h"
#include "cli/replay.h"

static int fail_unknown_extension(const char *path, struct bee_error *err)
{
	struct bee_buf known = { 0 };

	if (bee_is_standard_output(path))
		return bee_fail_usage(err,
				      "-o %s does not tell the format; add one, as in "
				      "--format folded",
				      path);
	for (const struct bee_format *format = bee_formats; format->name; format++) {
		bee_buf_add_text(&known, format->extensions[0]);
		bee_buf_add_text(&known, " ");
	}
	bee_error_set(err, 0, true,
		      "%s has an unknown extension; use one of %s.bee, or add --format", path,
		      bee_buf_text(&known));
	bee_vec_free(&known);
	return -1;
}

/* --format is for the files whose names do not tell. If there is only one file, it always wins. */
static int settle_formats(struct bee_output_options *options, struct bee_error *err)
{
	bool is_format_used = false;

	bee_vec_for_each(output, &options->files) {
		if (!output->format && !(options->format && options->files.len == 1))
			output->format = bee_format_by_path(output->path);
		if (!output->format)
			output->format = options->format;
		if (!output->format)
			return fail_unknown_extension(output->path, err);
		is_format_used |= output->format == options->format;
	}
	if (options->format && !is_format_used)
		return bee_fail_usage(err, "--format %s applies to no output; add -o - or drop it",
				      options->format->name);
	return 0;
}

static bool is_same_inode(const char *left, const char *right, mode_t type)
{
	struct stat a, b;

	return !stat(left, &a) && !stat(right, &b) && (a.st_mode & S_IFMT) == type &&
	       a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

/* Also for files that do not exist yet. A device may be named any number of times. */
static bool is_same_file(const char *left, const char *right)
{
	char *copies[] = { bee_strdup(left), bee_strdup(right), bee_strdup(left),
			   bee_strdup(right) };
	bool is_same =
		access(left, F_OK) == 0 ?
			is_same_inode(left, right, S_IFREG) :
			!strcmp(basename(copies[0]), basename(copies[1])) &&
				is_same_inode(dirname(copies[2]), dirname(copies[3]), S_IFDIR);

	for (size_t i = 0; i < BEE_ARRAY_LEN(copies); i++)
		free(copies[i]);
	return is_same;
}

static int check_standard_output(const struct bee_output *output, struct bee_error *err,
				 struct bee_output_needs *needs)
{
	if (needs->standard_output)
		return bee_fail_usage(err, "two outputs would share standard output; "
					   "send one of them to a file");
	if (output->format->is_binary && isatty(STDOUT_FILENO))
		return bee_fail_usage(err,
				      "%s is binary, and standard output is a terminal; "
				      "redirect it, or name a file",
				      output->format->name);
	needs->standard_output = true;
	return 0;
}

static int check_clashes(const struct bee_options *options, const struct bee_output *output,
			 struct bee_error *err)
{
	const char *path = output->path;

	bee_vec_for_each(input, &options->inputs)
		if (is_same_file(path, *input))
			return bee_fail_usage(
				err, "%s is also an input; give the output another name", path);
	bee_vec_for_each(base, &options->output.bases)
		if (is_same_file(path, base->path))
			return bee_fail_usage(
				err, "%s is also the base; give the output another name", path);
	if (options->capture_path && is_same_file(path, options->capture_path))
		return bee_fail_usage(err, "%s is also the capture; give the output another name",
				      path);
	for (const struct bee_output *other = options->output.files.at; other < output; other++)
		if (is_same_file(path, other->path))
			return bee_fail_usage(err, "%s is named as an output twice; drop one",
					      path);
	return 0;
}

static int check_output(const struct bee_options *options, const struct bee_output *output,
			struct bee_error *err, struct bee_output_needs *needs)
{
	if (output->format->begin_timeline && options->inputs.len > 1)
		return bee_fail_usage(err, "%s shows one capture's timeline; give only one -i",
				      output->path);
	if (bee_is_standard_output(output->path) ? check_standard_output(output, err, needs) < 0 :
						   check_clashes(options, output, err) < 0)
		return -1;
	needs->timeline |= output->format->begin_timeline || output->format->shows_report;
	return bee_outfile_check(output->path, err);
}

struct bee_output_wants bee_outputs_want(const struct bee_options *options)
{
	struct bee_output_wants wants = { .profile = options->top,
					  .report = options->top,
					  .all_views = options->top };

	bee_vec_for_each(output, &options->output.files) {
		wants.timeline |= !!output->format->begin_timeline;
		wants.profile |= !!output->format->write_profile;
		wants.stacks |= output->format->write_profile && !output->format->shows_report;
		wants.report |= output->format->shows_report;
		wants.labels |= output->format->has_labels;
		wants.all_views |= output->format->shows_all_views;
	}
	return wants;
}

static int check_profile_options(struct bee_options *options, struct bee_error *err)
{
	struct bee_output_wants wants = bee_outputs_want(options);
	struct bee_output_options *outputs = &options->output;

	/* A lone input may turn out to hold its own base. */
	if (outputs->normalize && !outputs->bases.len &&
	    (options->inputs.len != 1 || !wants.profile))
		return bee_fail_usage(err, BEE_NOTHING_TO_NORMALIZE);
	if ((outputs->bases.len || outputs->metric) && !wants.profile)
		return bee_fail_usage(err, "--%s applies to no output; add one such as -o out.html",
				      outputs->metric ? "metric" : "base");
	if (outputs->source_text && !wants.all_views)
		return bee_fail_usage(err, "--with-source applies to no output; add -o out.html");
	if (outputs->source_text && outputs->bases.len)
		return bee_fail_usage(err,
				      "a comparison has no source lines, as they move from one "
				      "build to the next; leave out --with-source or --base");
	if (outputs->table && !wants.report)
		return bee_fail_usage(err,
				      "--table applies to no output; add one such as -o out.csv");
	bee_vec_for_each(base, &outputs->bases)
		if (!options->inputs.len && (base->fd = bee_input_open(base->path, err)) < 0)
			return -1;
	return 0;
}

int bee_outputs_check(struct bee_options *options, struct bee_error *err,
		      struct bee_output_needs *needs)
{
	struct bee_output_options *outputs = &options->output;

	if (outputs->capture && (options->inputs.len > 1 || options->replay))
		return bee_fail_usage(err,
				      "-o %s: only a recording or one perf.data makes a capture; "
				      "copy the file, or choose another format",
				      outputs->capture);
	if (outputs->capture && options->inputs.len &&
	    is_same_file(outputs->capture, options->inputs.at[0]))
		return bee_fail_usage(err, "%s is also the input; give the output another name",
				      outputs->capture);
	if (!outputs->files.len && (outputs->format || !(options->describe || outputs->capture))) {
		const struct bee_format *format = outputs->format ?: bee_format_by_name("text");

		bee_vec_push(&outputs->files, (struct bee_output){ "-", format });
	}
	/* A capture that the user names is meant for later, when any output may be asked of it. */
	*needs = (struct bee_output_needs){ .timeline = options->describe || options->capture_path,
					    .standard_output = options->describe };
	if (settle_formats(outputs, err) < 0)
		return -1;
	bee_vec_for_each(output, &outputs->files)
		if (check_output(options, output, err, needs) < 0)
			return -1;
	return check_profile_options(options, err);
}
