/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads the chosen steps of a history: their weights into a profile, and all else into a tally. */
#ifndef BEE_HISTORY_QUERY_H
#define BEE_HISTORY_QUERY_H

#include "analysis/profile/profile.h"
#include "analysis/timeline/filter.h"
#include "capture/event.h"
#include "history/survey.h"

#define BEE_MAX_TALLIED_NOTES 16
#define BEE_MAX_TALLIED_TRIGGERS 100000

/* Texts are the tally's. */
struct bee_tallied_trigger {
	int64_t realtime_ns;
	uint64_t waited_ns;
	uint32_t pid, tid;
	const char *thread, *what;
};

/* A zeroed one is empty. */
struct bee_history_tally {
	struct bee_intern texts;
	struct bee_history_machine machine; /* the latest; with ids in @texts */
	uint64_t view_ns[BEE_NR_HISTORY_VIEWS]; /* the time in which each was recorded */
	double samples;
	uint64_t user_stacks, whole_stacks;
	uint64_t losses[BEE_NR_LOSSES];
	bool has_loss[BEE_NR_LOSSES]; /* also one that went uncounted */
	struct bee_intern notes, causes; /* the first note for each cause */
	bool has_more_notes;
	BEE_VEC(struct bee_tallied_trigger) triggers;
	size_t nr_damaged; /* files, beyond those that the survey found */
	bool shows_any_thread;
};

struct bee_history_query {
	const struct bee_survey *survey;
	const struct bee_timeline_filter *filter;
	struct bee_profile *profile; /* or NULL; its duration and buckets must be set */
	enum bee_history_view view;
	bool wants_all_views; /* the others as extras */
};

/* Fails only if the profile grows past its limits. */
int bee_history_read(const struct bee_history_query *query, struct bee_error *err,
		     struct bee_history_tally *out);
void bee_history_tally_free(struct bee_history_tally *tally);

#endif
