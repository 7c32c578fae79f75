// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/profile/finding_weights.h"

static void list_members(struct bee_map *members, const struct bee_finding_list *findings)
{
	for (uint32_t i = 0; i < findings->len; i++) {
		bee_map_put(members, bee_pair(i, findings->at[i]->tid), true);
		bee_vec_for_each(cause, &findings->at[i]->causes)
			bee_map_put(members, bee_pair(i, cause->tid), true);
		bee_vec_for_each(interval, &findings->at[i]->intervals)
			bee_map_put(members, bee_pair(i, interval->tid), true);
	}
}

static double weight_within(const struct bee_finding *finding, const struct bee_timed_weight *added)
{
	uint64_t start_ns = BEE_MAX(added->start_ns, finding->start_ns);
	uint64_t end_ns = BEE_MIN(added->end_ns, finding->end_ns);

	if (start_ns > end_ns)
		return 0;
	return added->start_ns == added->end_ns ? added->weight : (double)(end_ns - start_ns);
}

void bee_finding_weights_add(struct bee_finding_weights *weights,
			     const struct bee_finding_list *findings,
			     const struct bee_timed_weight *added)
{
	if (!weights->members.len)
		list_members(&weights->members, findings);
	for (uint32_t i = 0; i < findings->len; i++) {
		struct bee_finding_weight row = { .finding = i,
						  .sample = added->sample,
						  .weight = weight_within(findings->at[i], added) };
		uint64_t key = bee_pair(i, added->sample), id;

		if (row.weight == 0 || !bee_map_get(&weights->members, bee_pair(i, added->tid)))
			continue;
		id = bee_map_get(&weights->row_ids, key);
		if (id) {
			weights->rows.at[id - 1].weight += row.weight;
		} else {
			bee_vec_push(&weights->rows, row);
			bee_map_put(&weights->row_ids, key, weights->rows.len);
		}
	}
}

void bee_finding_weights_free(struct bee_finding_weights *weights)
{
	bee_vec_free(&weights->rows);
	bee_map_free(&weights->row_ids);
	bee_map_free(&weights->members);
}
