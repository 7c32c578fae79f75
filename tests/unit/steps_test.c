// SPDX-License-Identifier: GPL-2.0-or-later
/* What is remembered for explaining stalls has a bound, and keeps the time of what it merges. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "analysis/stalls/steps.h"

#define MOST_BYTES (17 * BEE_MIB)
#define ROUND_NS 40000

/* A quarter of each round is spent running, and the rest blocked at one of many stacks. */
static void add_round(struct bee_steps *all, uint32_t thread, uint32_t round)
{
	uint64_t start_ns = (uint64_t)round * ROUND_NS, blocks_ns = start_ns + ROUND_NS / 4;

	bee_steps_add(all, thread,
		      &(struct bee_step){ .start_ns = start_ns,
					  .end_ns = blocks_ns,
					  .kind = BEE_CAUSE_RUNNING });
	bee_steps_add(all, thread,
		      &(struct bee_step){ .start_ns = blocks_ns,
					  .end_ns = start_ns + ROUND_NS,
					  .kind = BEE_CAUSE_BLOCKED,
					  .stack = 1 + round % 50 });
	bee_steps_add_sample(
		all, thread,
		(struct bee_kept_sample){ .time_ns = start_ns, .stack = 1, .weight = 1 });
}

static size_t bytes_held(const struct bee_steps *all)
{
	size_t bytes = 0;

	bee_vec_for_each(kept, &all->threads)
		bytes += kept->steps.cap * sizeof(*kept->steps.at) +
			 kept->samples.cap * sizeof(*kept->samples.at);
	return bytes;
}

static void a_long_life_is_kept_whole_in_little_room(void **state)
{
	const uint32_t nr_rounds = 1000000;
	uint64_t ns[BEE_NR_CAUSE_KINDS] = { 0 }, time_ns = 0;
	struct bee_steps all = { 0 };
	struct bee_map weights = { 0 };

	(void)state;
	for (uint32_t round = 0; round < nr_rounds; round++)
		add_round(&all, 1, round);
	assert_in_range(bytes_held(&all), 1, 128 * BEE_KIB);
	bee_vec_for_each(step, &all.threads.at[1].steps) {
		assert_int_equal(step->start_ns, time_ns);
		ns[step->kind] += step->end_ns - step->start_ns;
		time_ns = step->end_ns;
	}
	assert_int_equal(time_ns, (uint64_t)nr_rounds * ROUND_NS);
	assert_int_equal(ns[BEE_CAUSE_RUNNING], time_ns / 4);
	bee_steps_weigh(&all.threads.at[1], 0, time_ns, &weights);
	assert_int_equal(bee_map_get(&weights, 1), nr_rounds);
	bee_map_free(&weights);
	bee_steps_free(&all);
}

static void many_threads_share_one_bound(void **state)
{
	struct bee_steps all = { 0 };

	(void)state;
	for (uint32_t thread = 1; thread <= 2000; thread++) {
		for (uint32_t round = 0; round < 500; round++)
			add_round(&all, thread, round);
		if (thread % 2)
			bee_steps_bury(&all, thread);
		assert_in_range(bytes_held(&all), 1, MOST_BYTES);
	}
	assert_true(all.threads.at[1999].steps.len);
	bee_steps_free(&all);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_long_life_is_kept_whole_in_little_room),
		cmocka_unit_test(many_threads_share_one_bound),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
