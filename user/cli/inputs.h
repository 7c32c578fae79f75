/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads inputs of any kind, one at a time, into the one profile that the outputs show. */
#ifndef BEE_CLI_INPUTS_H
#define BEE_CLI_INPUTS_H

#include "analysis/profile/profile.h"
#include "analysis/views/view.h"
#include "cli/options.h"

/* A zeroed one is closed. */
struct bee_input {
	const char *path;
	struct bee_timeline *timeline; /* if it is a capture */
	struct bee_timeline_filter
		filter; /* the timeline's: the options', with the window settled */
	uint64_t window_ns; /* how long that is; 0 if it is no capture or history */
	bool is_incident; /* the timeline is a history's, and only for outputs that are timelines */
	bool is_one_of_several;
	int copy_fd; /* of a capture that came gzipped, through a pipe or from perf.data; or 0 */
};

/* Gives a descriptor, or -1. "-" is standard input. */
int bee_input_open(const char *path, struct bee_error *err);

/*
 * Opens a capture as a timeline, or adds any other file to @profile, which may be NULL. @fd stays
 * the caller's, and must outlive @out.
 */
int bee_input_read(const struct bee_options *options, int fd, const char *path,
		   struct bee_profile *profile, struct bee_error *err, struct bee_input *out);
/* Takes over @capture, also when it fails. @input's filter must be set. */
int bee_input_open_timeline(const struct bee_options *options, struct bee_capture *capture,
			    struct bee_error *err, struct bee_input *input);
/* The first input settles what is shown, and all the others must weigh the same thing. */
int bee_input_settle_view(const struct bee_options *options, struct bee_profile *profile,
			  const char *path, struct bee_error *err);
/* For a capture: appends the views that add it to @profile. Check once they have finished. */
void bee_input_begin_weighing(const struct bee_options *options, const struct bee_input *input,
			      struct bee_profile *profile, struct bee_views *views);
int bee_input_check_weighing(const struct bee_options *options, const struct bee_input *input,
			     struct bee_profile *profile, struct bee_error *err);
/* Prints a capture's summary. */
void bee_input_close(struct bee_input *input);

#endif
