/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Decides what to record: what the outputs need, unless -S or -f says otherwise. */
#ifndef BEE_CLI_PLAN_H
#define BEE_CLI_PLAN_H

#include "base/error.h"
#include "record/config/config.h"

/* As enum bee_source. */
struct bee_feature_choice {
	bool has_stacks; /* -S was given */
	uint32_t stacks;
	uint32_t added, dropped; /* by -f */
};

struct bee_options;
struct bee_output_needs;

int bee_plan_recording(const struct bee_options *options, const struct bee_output_needs *needs,
		       struct bee_error *err, struct bee_record_config *out);

#endif
