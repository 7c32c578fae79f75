/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Parts a period's profiles into series: one for each view, process name and cgroup. */
#ifndef BEE_PUSH_SERIES_H
#define BEE_PUSH_SERIES_H

#include "analysis/profile/profile.h"
#include "push/config.h"

#define BEE_NR_OWN_LABELS 4

struct bee_series {
	/* It shares its tables with the period's other series, and has the one view. */
	struct bee_profile profile;
	bool is_off_cpu; /* in nanoseconds; otherwise it is the CPU's samples */
	struct bee_label labels[BEE_NR_OWN_LABELS + BEE_MAX_LABELS]; /* clean, and never empty */
	size_t nr_labels;
};

struct bee_series_list {
	BEE_VEC(struct bee_series) all;
	struct bee_profile *profile;
};

/* Replays @timeline, which must have been opened with bee_period_filter(). */
void bee_series_list_make(const struct bee_push_config *config, struct bee_timeline *timeline,
			  struct bee_series_list *out);
void bee_series_list_free(struct bee_series_list *list);

/* These append the body of a request. */
void bee_encode_pyroscope(const struct bee_series_list *list, struct bee_buf *out);
void bee_encode_otlp(const struct bee_series_list *list, struct bee_buf *out); /* gzipped */
/* How many profiles an OTLP server's answer says that it rejected, and why. */
uint64_t bee_otlp_rejected(const struct bee_buf *answer, struct bee_buf *reason);
/* A collector's failure is a google.rpc.Status; leaves only its message. Plain text stays. */
void bee_otlp_unwrap_failure(struct bee_buf *answer);

#endif
