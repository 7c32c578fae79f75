// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/profile/profile.h"

#include <stdio.h>

const char *bee_frame_kind_name(enum bee_frame_kind kind)
{
	static const char *const names[BEE_NR_FRAME_KINDS] = {
		[BEE_FRAME_USER] = "user",     [BEE_FRAME_KERNEL] = "kernel",
		[BEE_FRAME_JIT] = "JIT",       [BEE_FRAME_MARKER] = "marker",
		[BEE_FRAME_THREAD] = "thread",
	};

	return names[kind] ?: bee_language_name(bee_language_of(kind));
}

struct bee_profile *bee_profile_create(void)
{
	struct bee_profile *profile = bee_new(struct bee_profile);

	profile->nr_buckets = 1;
	bee_vec_push(&profile->nodes, (struct bee_profile_node){ 0 });
	return profile;
}

void bee_profile_destroy(struct bee_profile *profile)
{
	if (!profile)
		return;
	bee_vec_free(&profile->views);
	bee_report_free(&profile->report);
	bee_intern_free(&profile->texts);
	bee_intern_free(&profile->threads);
	bee_intern_free(&profile->mappings);
	bee_intern_free(&profile->functions);
	bee_intern_free(&profile->locations);
	bee_vec_free(&profile->nodes);
	bee_vec_free(&profile->samples);
	bee_vec_free(&profile->long_starts_ns);
	bee_finding_weights_free(&profile->finding_weights);
	bee_map_free(&profile->source_lines);
	bee_vec_free(&profile->first_samples);
	bee_map_free(&profile->node_ids);
	bee_map_free(&profile->lane_ids);
	bee_map_free(&profile->sample_ids);
	free(profile);
}

uint32_t bee_profile_add_text(struct bee_profile *profile, const char *text)
{
	return bee_intern_text(&profile->texts, text);
}

const char *bee_join_coverage(const char *window, const char *filters, struct bee_buf *text)
{
	text->len = 0;
	bee_buf_add_text(text, *filters ? "filtered by " : "");
	bee_buf_add_text(text, filters);
	bee_buf_add_text(text, *filters && *window ? ", " : "");
	bee_buf_add_text(text, window);
	return bee_buf_text(text);
}

const char *bee_profile_coverage(const struct bee_profile *profile, struct bee_buf *text)
{
	return bee_join_coverage(bee_profile_text(profile, profile->window),
				 bee_profile_text(profile, profile->filters), text);
}

static const char *keep(struct bee_profile *profile, const char *text)
{
	return bee_profile_text(profile, bee_profile_add_text(profile, text));
}

static struct bee_profile_view *find_view(const struct bee_profile *profile,
					  const struct bee_profile_view *like, bool is_base)
{
	bee_vec_for_each(view, &profile->views)
		if (view->is_base == is_base && view->unit == like->unit &&
		    !strcmp(view->name, like->name) && !strcmp(view->counted, like->counted))
			return view;
	return NULL;
}

/* Samples of all rates are counted in the shortest period, so that none shrinks to a fraction. */
static void match_rates(struct bee_profile *profile, struct bee_profile_view *view,
			uint64_t period_ns)
{
	uint64_t known_ns = view->finest_period_ns ?: period_ns;

	view->input_scale = 1;
	if (!period_ns) {
		view->period_ns = 0;
		return;
	}
	if (period_ns < known_ns)
		bee_profile_scale_view(profile, (uint32_t)(view - profile->views.at),
				       (double)known_ns / (double)period_ns);
	else
		view->input_scale = (double)period_ns / (double)known_ns;
	view->has_mixed_rates |= period_ns != known_ns;
	view->finest_period_ns = BEE_MIN(period_ns, known_ns);
	if (view->period_ns)
		view->period_ns = view->finest_period_ns;
}

uint32_t bee_profile_add_view(struct bee_profile *profile, const struct bee_profile_view *view)
{
	struct bee_profile_view copy = { .name = keep(profile, view->name),
					 .title = keep(profile, view->title),
					 .unit = view->unit,
					 .counted = keep(profile, view->counted),
					 .period_ns = view->period_ns,
					 .is_extra = view->is_extra,
					 .is_base = profile->nr_base_inputs > 0 };
	struct bee_profile_view *known = find_view(profile, &copy, copy.is_base);
	uint32_t input = profile->nr_inputs + profile->nr_base_inputs;

	if (!known) {
		bee_vec_push(&profile->views, copy);
		known = &profile->views.at[profile->views.len - 1];
	}
	match_rates(profile, known, copy.period_ns);
	known->nr_inputs += known->last_input != input;
	known->last_input = input;
	if (!copy.is_extra)
		known->last_asking_input = input;
	return (uint32_t)(known - profile->views.at);
}

const struct bee_profile_view *bee_profile_base(const struct bee_profile *profile, uint32_t view)
{
	return find_view(profile, &profile->views.at[view], true);
}

bool bee_profile_view_is_whole(const struct bee_profile *profile, uint32_t view)
{
	const struct bee_profile_view *base = bee_profile_base(profile, view);

	return !profile->views.at[view].is_base &&
	       profile->views.at[view].nr_inputs == profile->nr_inputs &&
	       (base ? base->nr_inputs : 0) == profile->nr_base_inputs;
}

void bee_profile_scale_view(struct bee_profile *profile, uint32_t view, double factor)
{
	bee_vec_for_each(sample, &profile->samples)
		if (sample->view == view)
			sample->weight *= factor;
	profile->views.at[view].total *= factor;
}

uint32_t bee_profile_add_thread(struct bee_profile *profile,
				const struct bee_profile_thread *thread)
{
	return bee_intern(&profile->threads, thread, sizeof(*thread));
}

void bee_profile_renumber_threads(struct bee_profile *profile, const uint32_t *new_ids)
{
	uint32_t last = bee_intern_last(&profile->threads);
	struct bee_profile_thread *threads = bee_alloc(last + 1, sizeof(*threads));
	struct bee_map lane_ids = { 0 };

	for (uint32_t id = 1; id <= last; id++)
		threads[new_ids[id]] = *bee_profile_thread(profile, id);
	bee_intern_free(&profile->threads);
	for (uint32_t id = 1; id <= last; id++)
		bee_profile_add_thread(profile, &threads[id]);
	free(threads);
	bee_vec_for_each(sample, &profile->samples)
		sample->thread = new_ids[sample->thread];
	bee_map_for_each(lane, &profile->lane_ids)
		bee_map_put(&lane_ids, bee_pair(new_ids[lane->key >> 32], (uint32_t)lane->key),
			    lane->value);
	bee_map_free(&profile->lane_ids);
	profile->lane_ids = lane_ids;
}

uint32_t bee_profile_add_mapping(struct bee_profile *profile, const char *path,
				 const void *build_id, size_t build_id_size)
{
	struct bee_profile_mapping mapping = { .path = bee_profile_add_text(profile, path) };

	mapping.build_id = bee_intern(&profile->texts, build_id, build_id_size);
	return bee_intern(&profile->mappings, &mapping, sizeof(mapping));
}

uint32_t bee_profile_add_function(struct bee_profile *profile,
				  const struct bee_profile_function *function)
{
	return bee_intern(&profile->functions, function, sizeof(*function));
}

uint32_t bee_profile_add_location(struct bee_profile *profile,
				  const struct bee_profile_location *location)
{
	return bee_intern(&profile->locations, location, sizeof(*location));
}

uint32_t bee_profile_add_named(struct bee_profile *profile, const char *name,
			       enum bee_frame_kind kind)
{
	struct bee_profile_function function = { .name = bee_profile_add_text(profile, name),
						 .kind = kind };
	struct bee_profile_location location = { 0 };

	location.function = bee_profile_add_function(profile, &function);
	return bee_profile_add_location(profile, &location);
}

uint32_t bee_profile_add_call(struct bee_profile *profile, uint32_t caller, uint32_t location)
{
	uint32_t known = bee_profile_find_call(profile, caller, location);
	uint32_t stack = (uint32_t)profile->nodes.len;

	if (known)
		return known;
	if (stack != caller + 1)
		bee_map_put(&profile->node_ids, bee_pair(caller, location), stack);
	bee_vec_push(&profile->nodes, (struct bee_profile_node){ caller, location });
	return stack;
}

/* Numbers the keys of @map from 1, in the order in which they turn up. */
static uint32_t number_of(struct bee_map *map, uint64_t key)
{
	uint64_t number = bee_map_get(map, key);

	if (!number) {
		number = map->len + 1;
		bee_map_put(map, key, number);
	}
	return (uint32_t)number;
}

/* Gives 1 more than the index. A stack's first sample, often its only one, stays out of the map. */
static uint32_t find_sample(struct bee_profile *profile, const struct bee_profile_sample *sample)
{
	uint32_t *first = bee_vec_slot(&profile->first_samples, sample->stack);
	uint32_t column = sample->view * profile->nr_buckets + sample->bucket;
	uint32_t next = (uint32_t)profile->samples.len + 1, lane, known;
	const struct bee_profile_sample *other;

	if (!*first)
		return *first = next;
	other = &profile->samples.at[*first - 1];
	if (other->thread == sample->thread && other->view == sample->view &&
	    other->bucket == sample->bucket)
		return *first;
	lane = number_of(&profile->lane_ids, bee_pair(sample->thread, column));
	known = (uint32_t)bee_map_get(&profile->sample_ids, bee_pair(lane, sample->stack));
	if (!known)
		bee_map_put(&profile->sample_ids, bee_pair(lane, sample->stack), next);
	return known ? known : next;
}

static void add_sample(struct bee_profile *profile, struct bee_profile_sample sample,
		       uint64_t start_ns, uint64_t end_ns)
{
	size_t index;

	if (sample.weight == 0)
		return;
	sample.weight *= profile->views.at[sample.view].input_scale;
	index = sample.bucket == BEE_MANY_BUCKETS ? profile->samples.len :
						    find_sample(profile, &sample) - 1;
	if (index == profile->samples.len)
		bee_vec_push(&profile->samples, sample);
	else
		profile->samples.at[index].weight += sample.weight;
	profile->views.at[sample.view].total += sample.weight;
	if (profile->views.at[sample.view].knows_findings && profile->nr_buckets > 1) {
		struct bee_timed_weight added = {
			.sample = (uint32_t)index,
			.tid = bee_profile_thread(profile, sample.thread)->tid,
			.start_ns = profile->origin_ns + start_ns,
			.end_ns = profile->origin_ns + end_ns,
			.weight = sample.weight,
		};

		bee_finding_weights_add(&profile->finding_weights, &profile->report.findings,
					&added);
	}
}

static uint32_t bucket_at(const struct bee_profile *profile, uint64_t time_ns)
{
	/* A lone bucket's length could overflow, to 0. */
	if (profile->nr_buckets == 1)
		return 0;
	return (uint32_t)BEE_MIN(time_ns / bee_profile_bucket_ns(profile), profile->nr_buckets - 1);
}

void bee_profile_add_weight(struct bee_profile *profile, uint32_t view, uint32_t thread,
			    uint32_t stack, uint64_t time_ns, double weight)
{
	add_sample(profile,
		   (struct bee_profile_sample){ stack, thread, view, bucket_at(profile, time_ns),
						weight },
		   time_ns, time_ns);
}

void bee_profile_add_interval(struct bee_profile *profile, uint32_t view, uint32_t thread,
			      uint32_t stack, uint64_t start_ns, uint64_t end_ns)
{
	if (bucket_at(profile, end_ns) > bucket_at(profile, start_ns) + 1) {
		bee_vec_push(&profile->long_starts_ns, start_ns);
		add_sample(profile,
			   (struct bee_profile_sample){ stack, thread, view, BEE_MANY_BUCKETS,
							(double)(end_ns - start_ns) },
			   start_ns, end_ns);
		return;
	}
	while (start_ns < end_ns) {
		uint32_t bucket = bucket_at(profile, start_ns);
		uint64_t until_ns = end_ns;

		if (bucket + 1 < profile->nr_buckets)
			until_ns = BEE_MIN(end_ns, (bucket + 1) * bee_profile_bucket_ns(profile));
		add_sample(profile,
			   (struct bee_profile_sample){ stack, thread, view, bucket,
							(double)(until_ns - start_ns) },
			   start_ns, until_ns);
		start_ns = until_ns;
	}
}

static const void *record(const struct bee_intern *table, uint32_t id)
{
	static const union {
		struct bee_profile_thread thread;
		struct bee_profile_function function;
		struct bee_profile_location location;
	} none;

	return id ? (const void *)bee_intern_get(table, id) : &none;
}

const struct bee_profile_thread *bee_profile_thread(const struct bee_profile *profile, uint32_t id)
{
	return record(&profile->threads, id);
}

const struct bee_profile_mapping *bee_profile_mapping(const struct bee_profile *profile,
						      uint32_t id)
{
	return record(&profile->mappings, id);
}

const struct bee_profile_function *bee_profile_function(const struct bee_profile *profile,
							uint32_t id)
{
	return record(&profile->functions, id);
}

const struct bee_profile_location *bee_profile_location(const struct bee_profile *profile,
							uint32_t id)
{
	return record(&profile->locations, id);
}

const char *bee_profile_build_id(const struct bee_profile *profile,
				 const struct bee_profile_mapping *mapping, struct bee_buf *text)
{
	const char *bytes = bee_profile_text(profile, mapping->build_id);

	text->len = 0;
	for (size_t i = 0; i < bee_intern_size(&profile->texts, mapping->build_id); i++) {
		char digits[3];

		snprintf(digits, sizeof(digits), "%02x", (uint8_t)bytes[i]);
		bee_buf_add_text(text, digits);
	}
	return bee_buf_text(text);
}
