/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Splits a stretch of a thread's time by what it did, and each wait by what ended it. */
#ifndef BEE_ANALYSIS_STALLS_CHAIN_H
#define BEE_ANALYSIS_STALLS_CHAIN_H

#include "analysis/stalls/past.h"

/* All of one thread's steps of one kind and place, within the link above. */
struct bee_link {
	uint32_t thread; /* 0 for none, or for an idle CPU */
	bool is_pooled; /* it is the sum for many threads, each of which had little of the time */
	uint32_t depth; /* the root's is 0 */
	uint64_t ns;
	struct bee_step step; /* the longest */
	struct bee_site site; /* when blocked */
	struct bee_map samples; /* weights by stack, when running */
	BEE_VEC(struct bee_link *) causes; /* once complete, they add up to @ns, or are none */
};

/* Set the first two fields, and zero the rest. */
struct bee_chain {
	struct bee_past *past;
	bool is_shallow; /* no wait is followed */
	struct bee_link root;
	size_t nr_links, nr_steps;
};

void bee_chain_add(struct bee_chain *chain, uint32_t thread, uint64_t start_ns, uint64_t end_ns);
/* Time of no thread's, of @kind. */
void bee_chain_add_rest(struct bee_chain *chain, enum bee_cause_kind kind, uint64_t ns);
/* Sorts each link's causes, the longest first, and makes them add up. */
void bee_chain_complete(struct bee_chain *chain);
void bee_chain_free(struct bee_chain *chain);

/* Or NULL. */
static inline const struct bee_link *bee_link_main_cause(const struct bee_link *link)
{
	return link->causes.len ? link->causes.at[0] : NULL;
}

/*
 * What tells one finding from another: its largest cause, but on a busy machine that is a wait for a
 * CPU whatever the thread was doing, so then the next if it is more than a trifle.
 */
const struct bee_link *bee_chain_gist(const struct bee_chain *chain);

static inline bool bee_link_is_lock(const struct bee_link *link)
{
	return link->site.role == BEE_ROLE_LOCK;
}

#endif
