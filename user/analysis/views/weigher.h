/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What each of a profile's views is given to weigh stacks with. */
#ifndef BEE_ANALYSIS_VIEWS_WEIGHER_H
#define BEE_ANALYSIS_VIEWS_WEIGHER_H

#include "analysis/views/projection.h"
#include "analysis/views/views.h"

struct bee_projected_thread {
	uint32_t id;
	uint32_t name, tid, cpu, cgroup; /* that it was made for */
};

/* Set the first five fields, and zero the rest. */
struct bee_weigher {
	enum bee_view_kind kind;
	bool is_wanted_as_extra;
	struct bee_timeline *timeline;
	struct bee_profile *profile;
	struct bee_projection *projection; /* shared with the other views */
	BEE_VEC(struct bee_projected_thread) threads; /* by the capture's id */
	BEE_VEC(uint32_t) met; /* the profile's threads, in the order in which this view met them */
	BEE_VEC(bool) has_met; /* by the profile's id */
	struct bee_intern waits; /* each is a thread of the profile, a wait and a stack */
	BEE_VEC(uint32_t) waiters; /* the profile's threads, by the id there */
};

void bee_weigher_free(struct bee_weigher *weigher);

/*
 * Whether the profile is to have this view. For those of marks that depends on the events, so they
 * add their view only once this is true.
 */
bool bee_weigher_is_wanted(const struct bee_weigher *weigher);
/* Gives the index of the profile's view. It is an extra one, unless this is the chosen kind. */
uint32_t bee_weigher_add_view(struct bee_weigher *weigher, struct bee_profile_view about);
/* The profile's thread: under the name that it has now, and in the group that the filter asks for. */
uint32_t bee_weigher_thread(struct bee_weigher *weigher, uint32_t thread, uint32_t cpu);
/* Gives a profile's @thread as it waits on something, such as "file" and "fsync of /data/journal". */
uint32_t bee_weigher_label_wait(struct bee_weigher *weigher, uint32_t thread, const char *kind,
				const char *wait);
/* As the two above, for the thread of @interval, and apart for each wait if the filter or profile asks so. */
uint32_t bee_weigher_waiter(struct bee_weigher *weigher, const struct bee_interval *interval);

#endif
