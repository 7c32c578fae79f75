// SPDX-License-Identifier: GPL-2.0-or-later
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <string.h>

#include "base/alloc.h"
#include "base/map.h"
#include "base/radix.h"

struct item {
	uint64_t key, tie;
};

static int compare(const void *left, const void *right)
{
	const struct item *a = left, *b = right;

	return BEE_COMPARE(a->key, b->key) ?: BEE_COMPARE(a->tie, b->tie);
}

static void the_order_is_that_of_qsort(void **state)
{
	const uint64_t masks[] = { 0, 0x30, 0x3ffff0, 0xc000000000000100, UINT64_MAX };
	const size_t counts[] = { 1, 63, 64, 5000 };

	(void)state;
	for (size_t run = 0; run < BEE_ARRAY_LEN(masks) * BEE_ARRAY_LEN(counts); run++) {
		size_t count = counts[run % BEE_ARRAY_LEN(counts)];
		struct item *ours = bee_alloc(count, sizeof(*ours));

		for (size_t i = 0; i < count; i++)
			ours[i] = (struct item){
				.key = bee_hash_u64(i) & masks[run / BEE_ARRAY_LEN(counts)],
				.tie = bee_hash_u64(~i),
			};

		struct item *theirs = bee_memdup(ours, count * sizeof(*ours));

		bee_radix_sort(ours, count, compare);
		qsort(theirs, count, sizeof(*theirs), compare);
		assert_memory_equal(ours, theirs, count * sizeof(*ours));
		free(theirs);
		free(ours);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(the_order_is_that_of_qsort) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
