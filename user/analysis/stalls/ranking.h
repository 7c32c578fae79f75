/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Keeps a bounded number of findings, one for all that are alike. */
#ifndef BEE_ANALYSIS_STALLS_RANKING_H
#define BEE_ANALYSIS_STALLS_RANKING_H

#include "analysis/stalls/stalls.h"

struct bee_ranked {
	uint64_t key; /* the same for findings that are alike */
	uint64_t merit;
	struct bee_finding *finding;
};

/* Set @order, and zero the rest. */
struct bee_ranking {
	enum bee_stall_order order;
	BEE_VEC(struct bee_ranked) kept;
};

/* What ranks a finding of @kind between these times. */
uint64_t bee_ranking_merit(const struct bee_ranking *ranking, enum bee_finding_kind kind,
			   uint64_t start_ns, uint64_t end_ns);
/* Whether such a finding would be kept. */
bool bee_ranking_wants(const struct bee_ranking *ranking, const struct bee_ranked *entry);
/* Counts it. If it is wanted it must have a finding, which becomes the ranking's. */
void bee_ranking_add(struct bee_ranking *ranking, struct bee_ranked entry, uint64_t length_ns);
void bee_ranking_clear(struct bee_ranking *ranking);

/* Fills @out with the best of both, which stay theirs, and marks those that are repeated. */
void bee_ranking_list(const struct bee_ranking *one, const struct bee_ranking *other,
		      struct bee_finding_list *out);
/* Gives up the findings of @list, and destroys the rest. */
void bee_ranking_hand_over(struct bee_ranking *ranking, const struct bee_finding_list *list);

#endif
