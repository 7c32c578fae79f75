/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Turns the inputs, or a capture that was just recorded, into the outputs. */
#ifndef BEE_CLI_REPLAY_H
#define BEE_CLI_REPLAY_H

#include "cli/options.h"
#include "top/moment.h"

/* What the outputs ask of a recording. */
struct bee_output_needs {
	bool timeline;
	bool standard_output;
};

/* Settles each output's format and finds out that it can be written, before any work is done. */
int bee_outputs_check(struct bee_options *options, struct bee_error *err,
		      struct bee_output_needs *needs);

/* Both write every output, and then the summary. One output that fails does not stop the rest. */
int bee_replay_inputs(const struct bee_options *options, struct bee_error *err);
int bee_replay_recording(const struct bee_options *options, int fd, const char *path,
			 struct bee_error *err);
/* The same for a capture that has no name, and is not kept. */
int bee_replay_unnamed(const struct bee_options *options, int fd, struct bee_error *err);
/* Writes nothing, and fills in @moment for --top. It may get a profile in spite of a failure. */
int bee_replay_into(const struct bee_options *options, struct bee_moment *moment,
		    struct bee_error *err);

#endif
