// SPDX-License-Identifier: GPL-2.0-or-later
/* The bounds on the requests that wait for a server. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "push/queue.h"

#define PERIOD_NS (10 * BEE_NS_PER_S)

/* Each body is filled with its number. */
static void add(struct bee_push_queue *queue, uint32_t number, size_t size)
{
	struct bee_buf body = { 0 };

	bee_vec_reserve(&body, size);
	memset(body.at, (uint8_t)number, size);
	body.len = size;
	bee_push_queue_add(queue, body, number * PERIOD_NS);
}

static uint8_t number_at(const struct bee_push_queue *queue, size_t index)
{
	const struct bee_buf *body = &queue->requests.at[index].body;

	return body->at[body->len - 1];
}

static void the_oldest_go_past_8_mib_but_not_the_one_that_is_being_sent(void **state)
{
	struct bee_push_queue queue = { 0 };

	(void)state;
	add(&queue, 0, BEE_MIB);
	queue.is_posting = true;

	const uint8_t *posted = queue.requests.at[0].body.at;

	for (uint32_t number = 1; number < 20; number++)
		add(&queue, number, BEE_MIB);
	assert_int_equal(queue.requests.len, 8);
	assert_int_equal(queue.nr_dropped, 12);
	assert_ptr_equal(queue.requests.at[0].body.at, posted);
	for (size_t i = 1; i < 8; i++)
		assert_int_equal(number_at(&queue, i), 12 + i);
	bee_push_queue_pop(&queue);
	queue.is_posting = false;
	add(&queue, 20, BEE_MIB);
	assert_int_equal(queue.nr_dropped, 12);
	bee_push_queue_clear(&queue);
	assert_int_equal(queue.nr_dropped, 20);
	assert_int_equal(queue.bytes, 0);
}

static void the_oldest_go_after_55_minutes(void **state)
{
	struct bee_push_queue queue = { 0 };

	(void)state;
	for (uint32_t number = 0; number <= 400; number++)
		add(&queue, number, 100);
	assert_int_equal(queue.nr_dropped, 70);
	assert_int_equal(queue.requests.len, 331);
	assert_int_equal(number_at(&queue, 0), 70);
	bee_push_queue_clear(&queue);
}

static void one_that_is_too_large_by_itself_waits_until_the_next_comes(void **state)
{
	struct bee_push_queue queue = { 0 };

	(void)state;
	add(&queue, 0, 100);
	add(&queue, 1, 9 * BEE_MIB);
	assert_int_equal(queue.requests.len, 1);
	assert_int_equal(number_at(&queue, 0), 1);
	add(&queue, 2, 100);
	assert_int_equal(queue.bytes, 100);
	assert_int_equal(queue.nr_dropped, 2);
	bee_push_queue_clear(&queue);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_oldest_go_past_8_mib_but_not_the_one_that_is_being_sent),
		cmocka_unit_test(the_oldest_go_after_55_minutes),
		cmocka_unit_test(one_that_is_too_large_by_itself_waits_until_the_next_comes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
