/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What can be recorded: each feature's names, and what a kernel needs for it. */
#ifndef BEE_RECORD_CONFIG_FEATURES_H
#define BEE_RECORD_CONFIG_FEATURES_H

#include "base/buf.h"
#include "record/config/config.h"

#define BEE_STACK_FEATURES (BEE_SOURCE_SAMPLES | BEE_SOURCE_OFFCPU_STACKS | BEE_SOURCE_WAKER_STACKS)
#define BEE_FEATURES_WITHOUT_SCHED (BEE_SOURCE_SAMPLES | BEE_SOURCE_TASKS)

struct bee_feature {
	uint32_t bit; /* enum bee_source */
	uint32_t recorded; /* enum bee_recorded */
	const char *word; /* for -S or -f, or NULL */
	const char *title;
	const char *requirement;
};

/* Ends with a zeroed one. Several may share a word. */
extern const struct bee_feature bee_features[];

uint32_t bee_features_recorded(uint32_t features);
uint32_t bee_features_for(uint32_t recorded);
/* Takes from @config what the kernel lacks, with one note for each thing that is missing. */
void bee_features_limit(struct bee_record_config *config, uint32_t available);

/* These append to @out. */
void bee_features_name_samplers(const struct bee_record_config *config, struct bee_buf *out);
void bee_features_describe(const struct bee_record_config *config, struct bee_buf *out);

#endif
