// SPDX-License-Identifier: GPL-2.0-or-later
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "analysis/profile/calltree.h"
#include "export/format.h"

static int make_profile(void **state)
{
	struct bee_profile *profile = bee_profile_create();

	bee_profile_add_view(profile,
			     &(struct bee_profile_view){ "cpu", "CPU", BEE_UNIT_COUNT, "samples" });
	bee_profile_add_view(profile, &(struct bee_profile_view){ "wall", "Wall", BEE_UNIT_NS });
	*state = profile;
	return 0;
}

static int free_profile(void **state)
{
	bee_profile_destroy(*state);
	return 0;
}

/* Each letter is a function, the outermost first. */
static uint32_t stack_of(struct bee_profile *profile, const char *letters)
{
	uint32_t stack = 0;

	for (; *letters; letters++) {
		char name[] = { *letters, 0 };

		stack = bee_profile_add_call(profile, stack,
					     bee_profile_add_named(profile, name, BEE_FRAME_USER));
	}
	return stack;
}

static uint32_t thread_of(struct bee_profile *profile, const char *name, uint32_t tid)
{
	struct bee_profile_thread thread = { bee_profile_add_text(profile, name), .tid = tid };

	return bee_profile_add_thread(profile, &thread);
}

static void assert_folded(const struct bee_profile *profile, const char *expected)
{
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	bee_write_folded(profile, out);
	fclose(out);
	assert_string_equal(text, expected);
	free(text);
}

static void threads_of_one_name_merge_and_lines_are_sorted(void **state)
{
	struct bee_profile *profile = *state;

	bee_profile_add_weight(profile, 0, thread_of(profile, "y", 1), stack_of(profile, "mb"), 0,
			       1);
	bee_profile_add_weight(profile, 0, thread_of(profile, "x", 2), stack_of(profile, "mb"), 0,
			       2);
	bee_profile_add_weight(profile, 0, thread_of(profile, "y", 3), stack_of(profile, "mb"), 0,
			       9);
	bee_profile_add_weight(profile, 0, thread_of(profile, "y", 3), stack_of(profile, "ma"), 0,
			       .5);
	bee_profile_add_weight(profile, 0, thread_of(profile, "y", 3), 0, 0, 100);
	bee_profile_add_weight(profile, 0, 0, 0, 0, 7);
	assert_folded(profile, "[no stack] 7\nx;m;b 2\ny 100\ny;m;a 0.5\ny;m;b 10\n");
}

static void views_stay_apart_and_times_fold_to_microseconds(void **state)
{
	struct bee_profile *profile = *state;

	bee_profile_add_weight(profile, 0, 0, stack_of(profile, "a"), 0, 1);
	bee_profile_add_interval(profile, 1, 0, stack_of(profile, "b"), 1000, 2500600);
	assert_folded(profile, "a 1\n");
	profile->shown_view = 1;
	assert_folded(profile, "b 2500\n");
}

static void a_short_interval_is_shared_among_buckets_and_a_long_one_kept_whole(void **state)
{
	struct bee_profile *profile = *state;

	profile->duration_ns = 399;
	profile->nr_buckets = 4;
	bee_profile_add_interval(profile, 1, 0, stack_of(profile, "a"), 250, 450);
	bee_profile_add_interval(profile, 1, 0, stack_of(profile, "b"), 50, 350);
	assert_int_equal(profile->samples.len, 3);

	const struct bee_profile_sample *samples = profile->samples.at;

	assert_true(samples[0].bucket == 2 && samples[0].weight == 50);
	assert_true(samples[1].bucket == 3 && samples[1].weight == 150);
	assert_true(samples[2].bucket == BEE_MANY_BUCKETS && samples[2].weight == 300);
	assert_int_equal(profile->long_starts_ns.at[0], 50);
	assert_true(profile->views.at[1].total == 500);
}

static void recursion_counts_once(void **state)
{
	struct bee_profile *profile = *state;
	struct bee_calltree tree;

	bee_profile_add_weight(profile, 0, 0, stack_of(profile, "mabab"), 0, 3);
	bee_profile_add_weight(profile, 0, 0, stack_of(profile, "maba"), 0, 4);
	bee_profile_add_weight(profile, 0, 0, stack_of(profile, "mb"), 0, 10);
	bee_calltree_build(profile, 0, &tree);
	assert_string_equal(tree.frames.at[1].name, "a");
	assert_true(tree.frames.at[1].self == 4 && tree.frames.at[1].total == 7);
	assert_true(tree.frames.at[2].self == 13 && tree.frames.at[2].total == 17);
	assert_true(tree.calls.at[0].total == 17);
	bee_calltree_free(&tree);
}

static void a_very_deep_stack_needs_no_deep_recursion(void **state)
{
	struct bee_profile *profile = *state;
	uint32_t location = bee_profile_add_named(profile, "f", BEE_FRAME_USER), stack = 0;
	struct bee_calltree tree;

	for (int i = 0; i < 300000; i++)
		stack = bee_profile_add_call(profile, stack, location);
	bee_profile_add_weight(profile, 0, 0, stack, 0, 1);
	bee_calltree_build(profile, 0, &tree);
	assert_int_equal(tree.calls.at[tree.calls.len - 1].depth, 300000);
	bee_calltree_free(&tree);
}

static void amounts_read_well(void **state)
{
	static const struct {
		enum bee_unit unit;
		double number;
		const char *text;
	} cases[] = {
		{ BEE_UNIT_COUNT, 0, "0" },
		{ BEE_UNIT_COUNT, 999, "999" },
		{ BEE_UNIT_COUNT, -1234567, "-1,234,567" },
		{ BEE_UNIT_COUNT, 1234.6, "1,235" },
		{ BEE_UNIT_COUNT, 2.5, "2.50" },
		{ BEE_UNIT_ID, 123456, "123456" },
		{ BEE_UNIT_NS, 999, "999 ns" },
		{ BEE_UNIT_NS, 1250000, "1.25 ms" },
		{ BEE_UNIT_NS, 999999999, "1.00 s" },
		{ BEE_UNIT_BYTES, 15 * 1024 * 1024, "15.0 MiB" },
		{ BEE_UNIT_SHARE, 0.4123, "41.2%" },
		{ BEE_UNIT_NS, NAN, "-" },
	};

	(void)state;
	for (size_t i = 0; i < BEE_ARRAY_LEN(cases); i++)
		assert_string_equal(bee_amount(cases[i].unit, cases[i].number).text, cases[i].text);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(threads_of_one_name_merge_and_lines_are_sorted,
						make_profile, free_profile),
		cmocka_unit_test_setup_teardown(views_stay_apart_and_times_fold_to_microseconds,
						make_profile, free_profile),
		cmocka_unit_test_setup_teardown(
			a_short_interval_is_shared_among_buckets_and_a_long_one_kept_whole,
			make_profile, free_profile),
		cmocka_unit_test_setup_teardown(recursion_counts_once, make_profile, free_profile),
		cmocka_unit_test_setup_teardown(a_very_deep_stack_needs_no_deep_recursion,
						make_profile, free_profile),
		cmocka_unit_test(amounts_read_well),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
