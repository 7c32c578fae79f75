// SPDX-License-Identifier: GPL-2.0-or-later
/* Keeps each thread's steps and samples, and thins them out. */
#include "analysis/stalls/steps.h"

#include "base/search.h"

#define MOST_STEPS 2048 /* of one thread; and as many samples */
#define MOST_HALVINGS 7
#define MOST_LIVE_BYTES (12 * BEE_MIB)
#define MOST_DEAD_BYTES (4 * BEE_MIB)
/* Steps are merged into runs no longer than their age divided by this. */
#define FINEST_DIVISOR 64
#define PLACES_IN_RUN 6

static size_t most_steps(const struct bee_steps *all)
{
	return MOST_STEPS >> all->nr_halvings;
}

static size_t bytes_of(const struct bee_thread_steps *kept)
{
	return kept->steps.cap * sizeof(*kept->steps.at) +
	       kept->samples.cap * sizeof(*kept->samples.at);
}

/* A run's steps, added up. Each sum holds its length in @end_ns. */
struct sums {
	struct bee_step at[PLACES_IN_RUN + BEE_NR_CAUSE_KINDS];
	size_t len;
};

static bool add_to_alike(struct sums *sums, const struct bee_step *step)
{
	for (struct bee_step *sum = sums->at; sum < sums->at + sums->len; sum++) {
		if (sum->kind == step->kind && sum->stack == step->stack &&
		    sum->wait == step->wait && sum->other == step->other &&
		    sum->state == step->state) {
			sum->end_ns += step->end_ns;
			return true;
		}
	}
	return false;
}

static void add_to_sums(struct sums *sums, struct bee_step step)
{
	step.end_ns -= step.start_ns;
	step.holder = 0;
	if (step.kind == BEE_CAUSE_BLOCKED || step.kind == BEE_CAUSE_RUNNABLE)
		step.other = 0;
	if (add_to_alike(sums, &step))
		return;
	if (sums->len >= PLACES_IN_RUN) {
		step = (struct bee_step){ .kind = step.kind, .end_ns = step.end_ns };
		if (add_to_alike(sums, &step))
			return;
	}
	sums->at[sums->len++] = step;
}

/* Lays the sums of @count steps end to end from @out, which may be where the steps are. */
static size_t merge_run(const struct bee_step *steps, size_t count, struct bee_step *out)
{
	uint64_t time_ns = steps->start_ns;
	struct sums sums;

	sums.len = 0;
	for (size_t i = 0; i < count; i++)
		add_to_sums(&sums, steps[i]);
	for (size_t i = 0; i < sums.len; i++) {
		out[i] = sums.at[i];
		out[i].end = BEE_STEP_MERGED;
		out[i].start_ns = time_ns;
		out[i].end_ns = time_ns += sums.at[i].end_ns;
	}
	return sums.len;
}

static void merge_short_steps(struct bee_thread_steps *kept, uint64_t divisor)
{
	struct bee_step *steps = kept->steps.at;
	uint64_t now_ns = steps[kept->steps.len - 1].end_ns;
	size_t len = 0;

	for (size_t first = 0, last; first < kept->steps.len; first = last) {
		uint64_t start_ns = steps[first].start_ns;
		uint64_t until_ns = start_ns + (now_ns - start_ns) / divisor;

		last = first + 1;
		while (last < kept->steps.len && steps[last].end_ns <= until_ns)
			last++;
		if (last - first > 2) {
			len += merge_run(&steps[first], last - first, &steps[len]);
			continue;
		}
		while (first < last)
			steps[len++] = steps[first++];
	}
	kept->steps.len = len;
}

static void thin_steps(struct bee_thread_steps *kept, size_t wanted)
{
	for (uint64_t divisor = FINEST_DIVISOR; divisor > 1 && kept->steps.len > wanted;
	     divisor /= 2)
		merge_short_steps(kept, divisor);
	if (kept->steps.len <= wanted)
		return;
	memmove(kept->steps.at, kept->steps.at + kept->steps.len - wanted,
		wanted * sizeof(*kept->steps.at));
	kept->steps.len = wanted;
}

/* In the older half, one of each two stands for both. */
static void thin_samples(struct bee_thread_steps *kept, size_t wanted)
{
	struct bee_kept_sample *samples = kept->samples.at;

	while (kept->samples.len > wanted) {
		size_t nr_pairs = kept->samples.len / 4;

		for (size_t i = 0; i < nr_pairs; i++) {
			const struct bee_kept_sample *pair = &samples[2 * i];
			uint64_t weight = (uint64_t)pair[0].weight + pair[1].weight;

			samples[i] = pair[pair[1].weight > pair[0].weight];
			samples[i].weight = (uint32_t)BEE_MIN(weight, UINT32_MAX);
		}
		memmove(&samples[nr_pairs], &samples[2 * nr_pairs],
			(kept->samples.len - 2 * nr_pairs) * sizeof(*samples));
		kept->samples.len -= nr_pairs;
	}
}

static void shrink(struct bee_thread_steps *kept, size_t most)
{
	thin_steps(kept, most - 1);
	thin_samples(kept, most - 1);
	if (kept->steps.cap > most) {
		kept->steps.at = bee_realloc(kept->steps.at, most, sizeof(*kept->steps.at));
		kept->steps.cap = most;
	}
	if (kept->samples.cap > most) {
		kept->samples.at = bee_realloc(kept->samples.at, most, sizeof(*kept->samples.at));
		kept->samples.cap = most;
	}
}

/* @kept has grown from @old_bytes. */
static void account(struct bee_steps *all, const struct bee_thread_steps *kept, size_t old_bytes)
{
	all->live_bytes += bytes_of(kept) - old_bytes;
	if (all->live_bytes <= MOST_LIVE_BYTES || all->nr_halvings == MOST_HALVINGS)
		return;
	all->nr_halvings++;
	all->live_bytes = 0;
	bee_vec_for_each(each, &all->threads) {
		if (!each->is_dead) {
			shrink(each, most_steps(all));
			all->live_bytes += bytes_of(each);
		}
	}
}

void bee_steps_add(struct bee_steps *all, uint32_t thread, const struct bee_step *step)
{
	struct bee_thread_steps *kept = bee_steps_of(all, thread);
	size_t old_bytes = bytes_of(kept);

	if (kept->is_dead || step->end_ns <= step->start_ns ||
	    (kept->steps.len && step->start_ns < kept->steps.at[kept->steps.len - 1].end_ns))
		return;
	if (kept->steps.len >= most_steps(all))
		thin_steps(kept, most_steps(all) * 5 / 8);
	bee_vec_push(&kept->steps, *step);
	if (bytes_of(kept) != old_bytes)
		account(all, kept, old_bytes);
}

void bee_steps_add_sample(struct bee_steps *all, uint32_t thread, struct bee_kept_sample sample)
{
	struct bee_thread_steps *kept = bee_steps_of(all, thread);
	size_t old_bytes = bytes_of(kept);

	if (kept->is_dead)
		return;
	thin_samples(kept, most_steps(all) - 1);
	bee_vec_push(&kept->samples, sample);
	account(all, kept, old_bytes);
}

static void forget(struct bee_thread_steps *kept)
{
	bee_vec_free(&kept->steps);
	bee_vec_free(&kept->samples);
}

void bee_steps_bury(struct bee_steps *all, uint32_t thread)
{
	struct bee_thread_steps *kept = bee_steps_of(all, thread);
	size_t nr_forgotten = 0;

	if (kept->is_dead)
		return;
	kept->is_dead = true;
	all->live_bytes -= bytes_of(kept);
	all->dead_bytes += bytes_of(kept);
	bee_vec_push(&all->dead, thread);
	if (all->dead_bytes <= MOST_DEAD_BYTES)
		return;
	while (all->dead_bytes > MOST_DEAD_BYTES / 2) {
		kept = &all->threads.at[all->dead.at[nr_forgotten++]];
		all->dead_bytes -= bytes_of(kept);
		forget(kept);
	}
	all->dead.len -= nr_forgotten;
	memmove(all->dead.at, all->dead.at + nr_forgotten, all->dead.len * sizeof(*all->dead.at));
}

void bee_steps_free(struct bee_steps *all)
{
	bee_vec_for_each(kept, &all->threads)
		forget(kept);
	bee_vec_free(&all->threads);
	bee_vec_free(&all->dead);
}

size_t bee_steps_find(const struct bee_thread_steps *kept, uint64_t time_ns)
{
	return bee_count_leading(i, kept->steps.len, kept->steps.at[i].end_ns <= time_ns);
}

void bee_steps_weigh(const struct bee_thread_steps *kept, uint64_t start_ns, uint64_t end_ns,
		     struct bee_map *weights)
{
	const struct bee_kept_sample *samples = kept->samples.at;
	size_t low = bee_count_leading(i, kept->samples.len, samples[i].time_ns < start_ns);

	for (; low < kept->samples.len && samples[low].time_ns < end_ns; low++)
		bee_map_put(weights, samples[low].stack,
			    bee_map_get(weights, samples[low].stack) + samples[low].weight);
}
