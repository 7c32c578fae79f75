/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Makes a finding of a chain: its causes, its threads' intervals, and its sentences. */
#ifndef BEE_ANALYSIS_STALLS_TELLING_H
#define BEE_ANALYSIS_STALLS_TELLING_H

#include "analysis/stalls/chain.h"

/* A request's time on one thread. */
struct bee_holding {
	uint32_t thread;
	uint64_t start_ns, end_ns;
};

struct bee_holdings {
	struct bee_holding *at;
	size_t len, cap;
};

/* What a chain explains. Times are the events'. */
struct bee_subject {
	enum bee_finding_kind kind;
	uint32_t thread;
	uint64_t start_ns, end_ns, earlier_ns;
	bool is_clipped, is_unended;
	uint32_t stack; /* where a stall began */

	/* A request's. */
	uint32_t request_kind; /* text */
	uint64_t request_id, queued_ns;
	const struct bee_holdings *holdings;
};

/* @chain must be complete, and not empty. */
struct bee_finding *bee_tell(const struct bee_chain *chain, const struct bee_subject *subject);

/* The finding's own, for bee_tell(). */
void bee_tell_sentences(struct bee_finding *finding, const struct bee_chain *chain,
			const struct bee_subject *subject);

/* Keeps the text with the finding, and empties @text. */
const char *bee_finding_keep(struct bee_finding *finding, struct bee_buf *text);

#endif
