// SPDX-License-Identifier: GPL-2.0-or-later
/* Copies a profile's tables into another, table by table, and then its weights by their new ids. */
#include "analysis/profile/merge.h"

/* Each array gives the sum's id, by the part's. */
struct merging {
	struct bee_profile *sum;
	const struct bee_profile *part;
	uint32_t *texts, *threads, *mappings, *functions, *locations, *stacks, *views;
};

static uint32_t *copy_each(struct merging *m, size_t last,
			   uint32_t (*copy)(struct merging *m, uint32_t id))
{
	uint32_t *ids = bee_alloc(last + 1, sizeof(*ids));

	for (uint32_t id = 1; id <= last; id++)
		ids[id] = copy(m, id);
	return ids;
}

static uint32_t copy_text(struct merging *m, uint32_t id)
{
	return bee_intern(&m->sum->texts, bee_profile_text(m->part, id),
			  bee_intern_size(&m->part->texts, id));
}

static uint32_t copy_thread(struct merging *m, uint32_t id)
{
	struct bee_profile_thread thread = *bee_profile_thread(m->part, id);

	thread.name = m->texts[thread.name];
	thread.group = m->texts[thread.group];
	thread.process_name = m->texts[thread.process_name];
	thread.wait_kind = m->texts[thread.wait_kind];
	thread.wait = m->texts[thread.wait];
	thread.cgroup = m->texts[thread.cgroup];
	return bee_profile_add_thread(m->sum, &thread);
}

static uint32_t copy_mapping(struct merging *m, uint32_t id)
{
	const struct bee_profile_mapping *mapping = bee_profile_mapping(m->part, id);

	return bee_profile_add_mapping(m->sum, bee_profile_text(m->part, mapping->path),
				       bee_profile_text(m->part, mapping->build_id),
				       bee_intern_size(&m->part->texts, mapping->build_id));
}

static uint32_t copy_function(struct merging *m, uint32_t id)
{
	struct bee_profile_function function = *bee_profile_function(m->part, id);

	function.name = m->texts[function.name];
	function.full_name = m->texts[function.full_name];
	function.symbol = m->texts[function.symbol];
	function.source = m->texts[function.source];
	function.mapping = m->mappings[function.mapping];
	return bee_profile_add_function(m->sum, &function);
}

static uint32_t copy_location(struct merging *m, uint32_t id)
{
	struct bee_profile_location location = *bee_profile_location(m->part, id);

	location.function = m->functions[location.function];
	return bee_profile_add_location(m->sum, &location);
}

static void copy_stacks(struct merging *m)
{
	const struct bee_profile_node *nodes = m->part->nodes.at;

	m->stacks = bee_alloc(m->part->nodes.len, sizeof(*m->stacks));
	for (size_t id = 1; id < m->part->nodes.len; id++)
		m->stacks[id] = bee_profile_add_call(m->sum, m->stacks[nodes[id].caller],
						     m->locations[nodes[id].location]);
}

void bee_profile_merge(struct bee_profile *sum, const struct bee_profile *part, uint64_t time_ns)
{
	struct merging m = { .sum = sum, .part = part };

	m.texts = copy_each(&m, bee_intern_last(&part->texts), copy_text);
	m.threads = copy_each(&m, bee_intern_last(&part->threads), copy_thread);
	m.mappings = copy_each(&m, bee_intern_last(&part->mappings), copy_mapping);
	m.functions = copy_each(&m, bee_intern_last(&part->functions), copy_function);
	m.locations = copy_each(&m, bee_intern_last(&part->locations), copy_location);
	copy_stacks(&m);
	m.views = bee_alloc(part->views.len + 1, sizeof(*m.views));
	for (size_t i = 0; i < part->views.len; i++)
		m.views[i] = bee_profile_add_view(sum, &part->views.at[i]);
	bee_vec_for_each(sample, &part->samples)
		bee_profile_add_weight(sum, m.views[sample->view], m.threads[sample->thread],
				       m.stacks[sample->stack], time_ns, sample->weight);
	free(m.texts);
	free(m.threads);
	free(m.mappings);
	free(m.functions);
	free(m.locations);
	free(m.stacks);
	free(m.views);
}
