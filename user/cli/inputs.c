// SPDX-License-Identifier: GPL-2.0-or-later
#include "cli/inputs.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "analysis/profile/metrics.h"
#include "analysis/stalls/stalls.h"
#include "analysis/views/cgroup_report.h"
#include "analysis/views/profile_views.h"
#include "analysis/views/sched_report.h"
#include "analysis/views/scope_views.h"
#include "analysis/views/views.h"
#include "analysis/views/wait_report.h"
#include "base/io.h"
#include "base/syscalls.h"
#include "cli/history_input.h"
#include "cli/outputs.h"
#include "cli/summary.h"
#include "cli/perf_input.h"
#include "import/import.h"
#include "import/perf/convert.h"

/* For the strip of activity. Shorter buckets would hold too few samples to mean anything. */
#define MAX_BUCKETS 200
#define LEAST_BUCKET_NS (20 * BEE_NS_PER_MS)

int bee_input_open(const char *path, struct bee_error *err)
{
	int fd = strcmp(path, "-") != 0 ? open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC) :
					  fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
	int code = errno;

	if (fd >= 0)
		return fd;
	return bee_fail(err, code, "cannot read %s: %s; %s", path, strerror(code),
			code == EACCES ?
				"a capture is private to its owner, so ask them or use sudo" :
				"check the path, or record a capture first");
}

static bool is_first(const struct bee_profile *profile)
{
	return profile->nr_inputs + profile->nr_base_inputs == 1;
}

static int fail_no_metric(const struct bee_profile *profile, const char *path, const char *wanted,
			  struct bee_error *err)
{
	struct bee_buf names = { 0 };

	bee_vec_for_each(view, &profile->views) {
		if (view->is_base || view->is_extra)
			continue;
		bee_buf_add_text(&names, " ");
		bee_buf_add_text(&names, bee_metric_of_view(view));
	}
	bee_error_set(err, ENODATA, false, "%s has no '%s'; use --metric with one of:%s", path,
		      wanted, bee_buf_text(&names));
	bee_vec_free(&names);
	return -1;
}

static int choose_view(struct bee_profile *profile, const char *path, const char *name,
		       bool is_metric, struct bee_error *err)
{
	for (int by_metric = is_metric; by_metric >= 0; by_metric--) {
		for (uint32_t i = 0; i < profile->views.len; i++) {
			const struct bee_profile_view *view = &profile->views.at[i];

			if (!view->is_extra &&
			    !strcmp(name, by_metric ? bee_metric_of_view(view) : view->name)) {
				profile->shown_view = i;
				return 0;
			}
		}
	}
	return fail_no_metric(profile, path, name, err);
}

int bee_input_settle_view(const struct bee_options *options, struct bee_profile *profile,
			  const char *path, struct bee_error *err)
{
	const struct bee_profile_view *shown = bee_profile_shown(profile);
	const struct bee_profile_view *added =
		profile->nr_base_inputs ? bee_profile_base(profile, profile->shown_view) : shown;

	if (is_first(profile) && options->output.metric)
		return choose_view(profile, path, options->output.metric, true, err);
	if (added && added->last_asking_input == profile->nr_inputs + profile->nr_base_inputs)
		return 0;
	return bee_fail(err, EINVAL,
			"%s does not weigh what the first input does (%s); choose inputs of one "
			"kind, or a --view or --metric that all of them have",
			path, bee_metric_of_view(shown));
}

static bool has_filter(const struct bee_options *options)
{
	static const struct bee_timeline_filter none;
	struct bee_timeline_filter filter;

	memcpy(&filter, &options->filter, sizeof(filter));
	filter.view = none.view;
	filter.has_view = none.has_view;
	filter.weighs_bare_waits = none.weighs_bare_waits;
	filter.all_arguments = none.all_arguments;
	/* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): options start out all zero. */
	return memcmp(&filter, &none, sizeof(filter)) != 0;
}

static int import_profile(const struct bee_options *options, struct bee_import *import)
{
	struct bee_profile *profile = import->profile;
	bool is_base = profile && profile->nr_base_inputs;

	if (!profile || (!is_base && (options->describe || bee_outputs_want(options).timeline)))
		return bee_import_fail(import,
				       "is not a capture, so it has no timeline to write or "
				       "describe; choose an output such as .html or .txt");
	if ((has_filter(options) && !is_base) || bee_is_typed(&options->history.window))
		return bee_import_fail(import, "is not a capture, so it cannot be narrowed or "
					       "grouped; leave out -d and the filters");

	/* Asked now, since a comparison counts as a base too. */
	bool chooses_view = is_first(profile);
	const char *name = options->output.metric ?: import->view;

	if (bee_import(import) < 0)
		return -1;
	if (!chooses_view)
		return bee_input_settle_view(options, profile, import->path, import->err);
	profile->shown_view = import->default_view;
	return name ? choose_view(profile, import->path, name, options->output.metric,
				  import->err) :
		      0;
}

int bee_input_open_timeline(const struct bee_options *options, struct bee_capture *capture,
			    struct bee_error *err, struct bee_input *input)
{
	struct bee_timeline *timeline =
		bee_timeline_create(capture, &input->filter, &options->naming);

	if (bee_timeline_check(timeline, err) < 0) {
		bee_timeline_destroy(timeline);
		bee_capture_close(capture);
		return -1;
	}
	input->timeline = timeline;
	input->window_ns = input->window_ns ?: timeline->end_ns - timeline->start_ns;
	return 0;
}

static int open_timeline(const struct bee_options *options, int fd, struct bee_error *err,
			 struct bee_input *input)
{
	struct bee_capture *capture;

	if (bee_capture_open(fd, input->path, err, &capture) < 0)
		return -1;
	input->filter = options->filter;
	if (bee_narrow_by_clock(options, capture, err, input) == 0)
		return bee_input_open_timeline(options, capture, err, input);
	bee_capture_close(capture);
	return -1;
}

static int open_copy(const struct bee_options *options, const struct bee_buf *bytes,
		     struct bee_error *err, struct bee_input *input)
{
	input->copy_fd = bee_memfd_create("capture", MFD_CLOEXEC);
	if (input->copy_fd < 0 || bee_write_all(input->copy_fd, bytes->at, bytes->len) < 0)
		return bee_fail(err, errno, "cannot hold %s in memory: %s; save it as a plain file",
				input->path, strerror(errno));
	return open_timeline(options, input->copy_fd, err, input);
}

/* @fd is -1 if the import holds the bytes. */
static int open_perf_data(const struct bee_options *options, const struct bee_import *import,
			  int fd, const char *saved_path, struct bee_input *input)
{
	input->copy_fd = bee_perf_input_convert(import, fd);
	if (input->copy_fd < 0 ||
	    (saved_path && bee_perf_input_save(input->copy_fd, saved_path, import->err) < 0))
		return -1;
	return open_timeline(options, input->copy_fd, import->err, input);
}

static int read_by_content(const struct bee_options *options, struct bee_import *import, int fd,
			   struct bee_input *input)
{
	bool is_base = import->profile && import->profile->nr_base_inputs;
	const char *saved_path = options->inputs.len && !is_base ? options->output.capture : NULL;
	const struct bee_buf *bytes = &import->bytes;
	char start[8] = "";

	if (bee_is_history(fd))
		return bee_history_input_read(options, fd, import->profile, import->err, input);
	bee_read_at(fd, start, sizeof(start), 0);
	if (bee_is_capture(start, sizeof(start)) && !saved_path)
		return open_timeline(options, fd, import->err, input);
	if (bee_is_perf_data(start, sizeof(start)) || bee_is_perf_folder(fd))
		return open_perf_data(options, import, fd, saved_path, input);
	if (!bee_is_capture(start, sizeof(start)) && bee_import_read(import, fd) < 0)
		return -1;
	if (bee_is_perf_data(bytes->at, bytes->len))
		return open_perf_data(options, import, -1, saved_path, input);
	if (saved_path)
		return bee_fail_usage(import->err,
				      "-o %s: only a recording or perf.data makes a capture; "
				      "copy the file, or choose another format",
				      saved_path);
	return bee_is_capture(bytes->at, bytes->len) ?
		       open_copy(options, bytes, import->err, input) :
		       import_profile(options, import);
}

int bee_input_read(const struct bee_options *options, int fd, const char *path,
		   struct bee_profile *profile, struct bee_error *err, struct bee_input *out)
{
	struct bee_import import = {
		.path = strcmp(path, "-") != 0 ? path : "standard input",
		.view = options->filter.has_view ? bee_view_name(options->filter.view) : NULL,
		.is_alone = options->inputs.len <= 1 && !options->output.bases.len,
		.naming = &options->naming,
		.profile = profile,
		.err = err,
	};
	int result;

	*out = (struct bee_input){ import.path, .is_one_of_several = !import.is_alone };
	result = read_by_content(options, &import, fd, out);
	bee_vec_free(&import.bytes);
	return result;
}

void bee_input_begin_weighing(const struct bee_options *options, const struct bee_input *input,
			      struct bee_profile *profile, struct bee_views *views)
{
	struct bee_output_wants wants = bee_outputs_want(options);
	struct bee_timeline *timeline = input->timeline;
	bool is_alone = !input->is_one_of_several;

	profile->duration_ns += timeline->end_ns - timeline->start_ns;
	if (wants.all_views && is_alone)
		profile->nr_buckets =
			(uint32_t)BEE_MIN(profile->duration_ns / LEAST_BUCKET_NS, MAX_BUCKETS) ?: 1;
	profile->labels_waits = wants.labels;
	bee_profile_views_begin(timeline, profile, wants.all_views, views);
	if (wants.report && is_alone) {
		bee_vec_push(views, bee_stalls_report_begin(timeline, &profile->report));
		bee_vec_push(views, bee_marks_report_begin(timeline, &profile->report));
		bee_vec_push(views, bee_wait_report_begin(timeline, &profile->report));
		bee_vec_push(views, bee_cgroup_report_begin(timeline, &profile->report));
		bee_sched_report_begin(timeline, &profile->report, views);
	}
}

int bee_input_check_weighing(const struct bee_options *options, const struct bee_input *input,
			     struct bee_profile *profile, struct bee_error *err)
{
	/* A report of one capture has its tables on scheduling to show, even with no stacks. */
	bool needs_stacks = bee_outputs_want(options).stacks || options->filter.has_view ||
			    input->is_one_of_several;

	if (needs_stacks && bee_view_check_chosen(input->timeline, err) < 0)
		return -1;
	return bee_input_settle_view(options, profile, input->path, err);
}

void bee_input_close(struct bee_input *input)
{
	if (input->timeline) {
		struct bee_capture *capture = input->timeline->capture;

		if (input->is_one_of_several)
			bee_say("%s:", input->path);
		bee_summarize_timeline(input->timeline);
		bee_timeline_destroy(input->timeline);
		bee_capture_close(capture);
	}
	if (input->copy_fd > 0)
		close(input->copy_fd);
	*input = (struct bee_input){ 0 };
}
