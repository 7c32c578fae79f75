/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads a history as an input, and narrows any input to a window by the clock. */
#ifndef BEE_CLI_HISTORY_INPUT_H
#define BEE_CLI_HISTORY_INPUT_H

#include "cli/inputs.h"

/*
 * Adds the window's steps to @profile, which may be NULL, and answers -I. If an output is a timeline,
 * it opens the incident that lies in the window as @input's timeline.
 */
int bee_history_input_read(const struct bee_options *options, int fd, struct bee_profile *profile,
			   struct bee_error *err, struct bee_input *input);

/* Sets the start and the end in @input's filter, as --since and --until have them for @capture. */
int bee_narrow_by_clock(const struct bee_options *options, const struct bee_capture *capture,
			struct bee_error *err, struct bee_input *input);

/* The options for reading a base: with its own window, by default as long as @first's. */
struct bee_options bee_options_for_base(const struct bee_options *options,
					const struct bee_input *first);

#endif
