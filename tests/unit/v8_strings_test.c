// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads V8's strings from a made-up heap whose collector has stopped halfway. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "runtimes/state.h"
#include "runtimes/v8/v8.h"

#define PAGE_BYTES 4096
#define HEAP_START 0x100000
#define FLAT_TYPE 8
#define CONS_TYPE 9

/* Each object has a page to itself. */
enum object { FLAT_MAP, CONS_MAP, FLAT, FLAT_COPY, CONS, CONS_COPY, NR_OBJECTS };

static uint64_t heap[NR_OBJECTS][PAGE_BYTES / sizeof(uint64_t)];
static struct bee_v8 v8;

static bool read_heap(struct bee_runtime_host *host, uint32_t pid, uint32_t tid, uint64_t address,
		      void *bytes, size_t size)
{
	(void)host, (void)pid, (void)tid;
	if (address - HEAP_START > sizeof(heap) - size)
		return false;
	memcpy(bytes, (uint8_t *)heap + (address - HEAP_START), size);
	return true;
}

static uint64_t pointer_to(enum object object)
{
	return HEAP_START + (uint64_t)object * PAGE_BYTES + 1;
}

static void make_flat(enum object object, const char *text)
{
	heap[object][0] = pointer_to(FLAT_MAP);
	heap[object][1] = (uint64_t)strlen(text) << 32;
	memcpy(&heap[object][2], text, strlen(text));
}

static void move(enum object from, enum object to)
{
	memcpy(heap[to], heap[from], PAGE_BYTES);
	heap[from][0] = pointer_to(to) - 1;
}

static void assert_text(enum object object, const char *expected)
{
	struct bee_buf text = { 0 };

	assert_true(bee_v8_add_text(&v8, pointer_to(object), &text));
	assert_string_equal(bee_buf_text(&text), expected);
	bee_vec_free(&text);
}

static int set_up(void **state)
{
	static struct bee_runtime_host host = { .read = read_heap };

	*state = bee_runtimes_create(&host, 0);
	v8.target = bee_target_create(*state, 1, NULL);
	v8.target->word_bytes = BEE_V8_WORD;
	heap[FLAT_MAP][1] = (uint64_t)FLAT_TYPE << 32;
	heap[CONS_MAP][1] = (uint64_t)CONS_TYPE << 32;
	make_flat(FLAT, "source");
	return 0;
}

static int tear_down(void **state)
{
	bee_target_destroy(v8.target);
	bee_runtimes_destroy(*state);
	return 0;
}

static void a_string_and_its_part_are_read_where_they_went(void **state)
{
	(void)state;
	heap[CONS][0] = pointer_to(CONS_MAP);
	heap[CONS][1] = heap[FLAT][1];
	heap[CONS][2] = pointer_to(FLAT);
	move(CONS, CONS_COPY);
	move(FLAT, FLAT_COPY);
	assert_text(CONS, "source");
}

static void what_was_there_before_is_not_taken_for_it(void **state)
{
	(void)state;
	make_flat(FLAT_COPY, "dead");
	assert_text(FLAT_COPY, "dead");
	move(FLAT, FLAT_COPY);
	assert_text(FLAT, "source");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(a_string_and_its_part_are_read_where_they_went,
						set_up, tear_down),
		cmocka_unit_test_setup_teardown(what_was_there_before_is_not_taken_for_it, set_up,
						tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
