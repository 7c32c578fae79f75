// SPDX-License-Identifier: GPL-2.0-or-later
/* The module's walk, over this process's own memory. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <beeprof/walk.h>
#include <cmocka.h>
#include <string.h>

#include "runtimes/runtime.h"

#define TEXT_BYTES 60000

struct code {
	uintptr_t number;
	uint32_t size, flags;
	char *text;
};

struct node {
	struct node *next;
	struct code *code;
	uintptr_t line;
};

enum { ADDRESS, LINE, NUMBER, DIGEST, NR_WORDS };

/* Whole lines are read, so all lies in one aligned block. */
static struct __attribute__((aligned(BEE_WALK_PAGE_BYTES))) {
	struct node nodes[1000];
	struct code codes[1000];
	char text[TEXT_BYTES];
} memory;

static struct bee_walk_runner runner;
static uint64_t out[BEE_WALK_MAX_WORDS + 8];
static size_t nr_reads, nr_read_bytes;

static int read_bytes(struct bee_walk_runner *unused, __u64 address, void *to, unsigned int bytes)
{
	(void)unused;
	assert_true(address % BEE_WALK_PAGE_BYTES + bytes <= BEE_WALK_PAGE_BYTES);
	nr_reads++;
	nr_read_bytes += bytes;
	memcpy(to, bee_map_pointer(address), bytes);
	return 1;
}

static void link_nodes(size_t count, size_t nr_codes, uint32_t size)
{
	memset(memory.text, 'x', sizeof(memory.text));
	for (size_t i = 0; i < count; i++) {
		memory.codes[i] = (struct code){ .number = i, .size = size, .text = memory.text };
		memory.nodes[i] =
			(struct node){ .next = i + 1 < count ? &memory.nodes[i + 1] : NULL,
				       .code = &memory.codes[i % nr_codes],
				       .line = i };
	}
}

static struct bee_walk_range text_range(uint16_t unit_bytes)
{
	return (struct bee_walk_range){ .start = BEE_LOADS(offsetof(struct code, text)),
					.count_offset = offsetof(struct code, size),
					.unit_bytes = unit_bytes,
					.max_bytes = TEXT_BYTES };
}

static const struct bee_walk_result *run(struct bee_walk_range first, struct bee_walk_range other)
{
	const struct bee_walk_set set = {
		.nr_walks = 1,
		.walks = { { .base = BEE_WALK_FROM_ZERO,
			     .start = (uintptr_t)memory.nodes,
			     .max_nodes = UINT16_MAX,
			     .next = BEE_LOADS(offsetof(struct node, next)),
			     .nr_objects = 1,
			     .objects = { BEE_LOADS(offsetof(struct node, code)) },
			     .nr_node_fields = NR_WORDS - 1,
			     .fields = { BEE_LOADS(offsetof(struct node, line)),
					 BEE_OBJECT_LOADS(0, offsetof(struct code, number)),
					 BEE_OBJECT(0) },
			     .digest = { .field = DIGEST - 1,
					 .nr_ranges = 1 + first.nr_others,
					 .ranges = { first, other } } } },
	};

	nr_reads = nr_read_bytes = 0;
	runner.read = read_bytes;
	runner.word_bytes = sizeof(void *);
	runner.words_left = BEE_WALK_MAX_WORDS;
	bee_runner_begin(&runner);
	bee_runner_run(&runner, &set, out);
	return (const void *)out;
}

static const uint64_t *words_of(size_t node)
{
	return out + sizeof(struct bee_walk_result) / sizeof(*out) + 1 + node * NR_WORDS;
}

static uint64_t digest_with(struct bee_walk_range first, struct bee_walk_range other)
{
	assert_int_equal(run(first, other)->nr_nodes, 1);
	return words_of(0)[DIGEST];
}

static void recursion_reads_its_code_once(void **state)
{
	(void)state;
	link_nodes(1000, 1, 8000);

	const struct bee_walk_result *result = run(text_range(1), text_range(1));

	assert_int_equal(result->end, BEE_WALK_DONE);
	assert_int_equal(result->nr_nodes, 1000);
	assert_true(nr_read_bytes < 2 * (sizeof(memory.nodes) + 8000));
	assert_int_not_equal(words_of(0)[DIGEST], 0);
	assert_int_equal(words_of(999)[DIGEST], words_of(0)[DIGEST]);
}

static void each_node_has_its_own_codes_fields(void **state)
{
	(void)state;
	link_nodes(300, 50, 16);
	assert_int_equal(run(text_range(1), text_range(1))->end, BEE_WALK_DONE);
	for (size_t i = 0; i < 300; i++) {
		assert_int_equal(words_of(i)[LINE], i);
		assert_int_equal(words_of(i)[NUMBER], i % 50);
	}
}

static void a_cycle_and_long_ranges_end_at_the_limit_of_steps(void **state)
{
	(void)state;
	for (uint32_t size = 1; size <= TEXT_BYTES; size *= 6) {
		link_nodes(1000, 1000, size);
		memory.nodes[999].next = memory.nodes;
		assert_int_equal(run(text_range(1), text_range(1))->end, BEE_WALK_LIMIT);
		assert_true(nr_reads * BEE_WALK_READ_STEPS <= BEE_WALK_MAX_STEPS);
		assert_true(runner.steps_left > -64);
	}
}

static void every_byte_of_a_range_counts_and_none_beyond(void **state)
{
	(void)state;
	for (uint16_t unit = 0; unit < 2; unit++) {
		link_nodes(1, 1, 4999);
		memory.text[4999] = 0;

		uint64_t usual = digest_with(text_range(unit), text_range(unit));

		for (size_t i = 0; i < 5020; i++) {
			memory.text[i] ^= i == 4999 ? 0 : 1;
			assert_int_equal(digest_with(text_range(unit), text_range(unit)) == usual,
					 i >= 4999);
			memory.text[i] ^= i == 4999 ? 0 : 1;
		}
	}
}

static void a_test_chooses_between_ranges(void **state)
{
	struct bee_walk_range narrow = text_range(1), wide = text_range(2);

	(void)state;
	link_nodes(1, 1, 100);

	uint64_t of_narrow = digest_with(narrow, wide), of_wide = digest_with(wide, wide);

	narrow.nr_others = 1;
	narrow.test_offset = offsetof(struct code, flags);
	narrow.test_mask = 6;
	narrow.test_value = 2;
	assert_int_not_equal(of_narrow, of_wide);
	assert_int_equal(digest_with(narrow, wide), of_wide);
	memory.codes[0].flags = 3;
	assert_int_equal(digest_with(narrow, wide), of_narrow);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(recursion_reads_its_code_once),
		cmocka_unit_test(each_node_has_its_own_codes_fields),
		cmocka_unit_test(a_cycle_and_long_ranges_end_at_the_limit_of_steps),
		cmocka_unit_test(every_byte_of_a_range_counts_and_none_beyond),
		cmocka_unit_test(a_test_chooses_between_ranges),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
