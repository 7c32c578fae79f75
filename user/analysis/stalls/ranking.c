// SPDX-License-Identifier: GPL-2.0-or-later
/* Ranks findings by their length or their time. */
#include "analysis/stalls/ranking.h"

#define MOST_FINDINGS 64
#define MOMENT_NS (100 * BEE_NS_PER_MS)
#define LENGTH_BITS 24
#define REPEATED_SHARE 0.75
#define NEARLY_ALL 0.9

uint64_t bee_ranking_merit(const struct bee_ranking *ranking, enum bee_finding_kind kind,
			   uint64_t start_ns, uint64_t end_ns)
{
	/* Within a moment the longest wins, so that a flood of stalls is not explained one by one. */
	if (ranking->order == BEE_LATEST_FIRST)
		return (end_ns / MOMENT_NS) << LENGTH_BITS |
		       BEE_MIN((end_ns - start_ns) / BEE_NS_PER_MS, (1U << LENGTH_BITS) - 1);
	return (end_ns - start_ns) | (uint64_t)(kind == BEE_FOUND_DEADLOCK) << 63;
}

/* The one that @entry competes with, or NULL if there is room. */
static struct bee_ranked *rival_of(const struct bee_ranking *ranking,
				   const struct bee_ranked *entry)
{
	struct bee_ranked *least = ranking->kept.at;

	bee_vec_for_each(kept, &ranking->kept) {
		if (kept->key == entry->key)
			return kept;
		if (kept->merit < least->merit)
			least = kept;
	}
	return ranking->kept.len == MOST_FINDINGS ? least : NULL;
}

bool bee_ranking_wants(const struct bee_ranking *ranking, const struct bee_ranked *entry)
{
	const struct bee_ranked *rival = rival_of(ranking, entry);

	return !rival || entry->merit > rival->merit;
}

void bee_ranking_add(struct bee_ranking *ranking, struct bee_ranked entry, uint64_t length_ns)
{
	struct bee_ranked *rival = rival_of(ranking, &entry);
	uint64_t nr_alike = 1, alike_ns = length_ns;

	if (rival && rival->key == entry.key) {
		nr_alike = ++rival->finding->nr_alike;
		alike_ns = rival->finding->alike_ns += length_ns;
	}
	if (!entry.finding)
		return;
	entry.finding->nr_alike = nr_alike;
	entry.finding->alike_ns = alike_ns;
	if (rival) {
		bee_finding_destroy(rival->finding);
		*rival = entry;
	} else {
		bee_vec_push(&ranking->kept, entry);
	}
}

void bee_ranking_clear(struct bee_ranking *ranking)
{
	bee_vec_for_each(kept, &ranking->kept)
		bee_finding_destroy(kept->finding);
	bee_vec_free(&ranking->kept);
}

static bool has_cause_like(const struct bee_finding *finding, const struct bee_cause *wanted,
			   double least_ns)
{
	bee_vec_for_each(cause, &finding->causes)
		if (cause->tid == wanted->tid && cause->kind == wanted->kind &&
		    (double)cause->ns >= least_ns && !strcmp(cause->object, wanted->object))
			return true;
	return false;
}

static bool is_nearly_all(const struct bee_finding *stall, const struct bee_finding *loop)
{
	return stall->tid == loop->tid &&
	       (double)(stall->end_ns - stall->start_ns) >=
		       NEARLY_ALL * (double)(loop->end_ns - loop->start_ns);
}

/* A stall may be a part of any other finding, but says it better than a turn that it fills. */
static bool may_tell_of(const struct bee_finding *teller, const struct bee_finding *told)
{
	if (told->kind == BEE_FOUND_STALL)
		return teller->kind != BEE_FOUND_BUSY_LOOP || !is_nearly_all(told, teller);
	return told->kind == BEE_FOUND_BUSY_LOOP &&
	       (teller->kind == BEE_FOUND_REQUEST ||
		(teller->kind == BEE_FOUND_STALL && is_nearly_all(teller, told)));
}

static bool tells_of(const struct bee_finding *teller, const struct bee_finding *told)
{
	uint64_t start_ns = BEE_MAX(teller->start_ns, told->start_ns);
	uint64_t end_ns = BEE_MIN(teller->end_ns, told->end_ns);
	double least_ns = REPEATED_SHARE * (double)told->causes.at->ns;

	if (teller == told || teller->is_repeated || start_ns >= end_ns ||
	    !may_tell_of(teller, told))
		return false;
	if (teller->kind == BEE_FOUND_DEADLOCK)
		least_ns = 0;
	return (double)(end_ns - start_ns) >= least_ns &&
	       has_cause_like(teller, told->causes.at, least_ns);
}

static int compare_merits(const void *left, const void *right)
{
	const struct bee_ranked *a = left, *b = right;
	int order = BEE_COMPARE(b->merit, a->merit);

	order = order ? order : BEE_COMPARE(a->finding->start_ns, b->finding->start_ns);
	order = order ? order : BEE_COMPARE(b->finding->kind, a->finding->kind);
	return order ? order : BEE_COMPARE(a->finding->tid, b->finding->tid);
}

void bee_ranking_list(const struct bee_ranking *one, const struct bee_ranking *other,
		      struct bee_finding_list *out)
{
	BEE_VEC(struct bee_ranked) all = { 0 };

	bee_vec_for_each(kept, &one->kept)
		bee_vec_push(&all, *kept);
	bee_vec_for_each(kept, &other->kept)
		bee_vec_push(&all, *kept);
	bee_vec_sort(&all, compare_merits);
	out->len = 0;
	for (size_t i = 0; i < all.len && i < MOST_FINDINGS; i++) {
		all.at[i].finding->is_repeated = false;
		bee_vec_push(out, all.at[i].finding);
	}
	bee_vec_free(&all);
	bee_vec_for_each(told, out)
		bee_vec_for_each(teller, out)
			(*told)->is_repeated |= tells_of(*teller, *told);
}

void bee_ranking_hand_over(struct bee_ranking *ranking, const struct bee_finding_list *list)
{
	bee_vec_for_each(kept, &ranking->kept)
		bee_vec_for_each(finding, list)
			if (kept->finding == *finding)
				kept->finding = NULL;
	bee_ranking_clear(ranking);
}
