/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the outputs are made from, once bee_outputs_check(), in replay.h, has settled their formats. */
#ifndef BEE_CLI_OUTPUTS_H
#define BEE_CLI_OUTPUTS_H

#include "cli/options.h"

#define BEE_NOTHING_TO_NORMALIZE "--normalize scales a base; add --base FILE"

/* What at least one of the outputs is made from. */
struct bee_output_wants {
	bool timeline, profile, report, all_views, labels;
	bool stacks; /* for a format that has nothing else to show */
};

struct bee_output_wants bee_outputs_want(const struct bee_options *options);

#endif
