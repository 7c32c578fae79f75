/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The lists of threads and of cgroups: what each weighs, and how long it ran and waited. */
#ifndef BEE_TOP_OWNERS_H
#define BEE_TOP_OWNERS_H

#include "top/focus.h"
#include "top/list.h"

struct bee_owner_query {
	const struct bee_profile *profile;
	const struct bee_focus *focus;
	enum bee_owner_kind kind;
	bool sorts_by_runnable;
	const char *search;
};

/* The rows' keys are those of bee_owner_key(). */
void bee_list_owners(const struct bee_owner_query *query, struct bee_list *list);

/* How many CPUs the weight of a view kept busy on average; NAN if it weighs something else. */
double bee_busy_cpus(const struct bee_profile *profile, uint32_t view, double weight);

#endif
