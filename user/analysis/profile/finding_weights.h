/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What stacks weigh in each finding's own time and threads. Buckets are too coarse to tell. */
#ifndef BEE_ANALYSIS_PROFILE_FINDING_WEIGHTS_H
#define BEE_ANALYSIS_PROFILE_FINDING_WEIGHTS_H

#include "analysis/profile/finding.h"
#include "base/map.h"

/* A part of one sample's weight. */
struct bee_finding_weight {
	uint32_t finding, sample; /* indexes */
	double weight;
};

/* A zeroed one is empty. */
struct bee_finding_weights {
	BEE_VEC(struct bee_finding_weight) rows;
	struct bee_map row_ids; /* by finding and sample */
	struct bee_map members; /* by finding and tid */
};

/* Weight that has gone to a sample. Times count from the capture's start, and may be equal. */
struct bee_timed_weight {
	uint32_t sample, tid;
	uint64_t start_ns, end_ns;
	double weight;
};

/* @findings must be the same at each call. */
void bee_finding_weights_add(struct bee_finding_weights *weights,
			     const struct bee_finding_list *findings,
			     const struct bee_timed_weight *added);
void bee_finding_weights_free(struct bee_finding_weights *weights);

#endif
