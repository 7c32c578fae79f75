/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Writing one output. bee_outputs_check(), in replay.h, has settled its format. */
#ifndef BEE_CLI_OUTPUTS_H
#define BEE_CLI_OUTPUTS_H

#include "cli/options.h"

#define BEE_NOTHING_TO_NORMALIZE "--normalize scales a base; add --base FILE"

/* What at least one of the outputs is made from. */
struct bee_output_wants {
	bool timeline, profile, report, all_views;
	bool stacks; /* for a format that has nothing else to show */
};

struct bee_output_wants bee_outputs_want(const struct bee_options *options);

/* The format takes either @profile or @timeline. If it fails, an earlier file stays as it was. */
int bee_output_write(const struct bee_output *output, const struct bee_profile *profile,
		     struct bee_timeline *timeline, struct bee_error *err);

#endif
