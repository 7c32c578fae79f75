// SPDX-License-Identifier: GPL-2.0-or-later
/* Holders that must not be named: futexes that only resemble mutexes, and doubtful file locks. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "process/waits/file_locks.h"
#include "process/waits/mutex.h"
#include "record/recent_mappings.h"

#define WAITERS 0x80000000U
#define NO_MUTEX (-1)

/* The words start with the one before the futex. */
#define OWNER(user_abi, ...) \
	owner_of((struct bee_syscall){ .abi = user_abi, .words = { __VA_ARGS__ } })

static int owner_of(struct bee_syscall call)
{
	uint32_t owner;

	call.has_words = true;
	call.third = call.words[1];
	return bee_is_mutex(&call, &owner) ? (int)owner : NO_MUTEX;
}

static void each_word_size_has_its_own_layout(void **state)
{
	(void)state;
	assert_int_equal(OWNER(BEE_ABI_X86_64, 0, 2, 0, 812, 1, 0), 812);
	assert_int_equal(OWNER(BEE_ABI_ARM, 0, 2, 0, 812, 0, 1), 812);
	assert_int_equal(OWNER(BEE_ABI_ARM64, 0, 2, 0, 812, 0, 1), NO_MUTEX);
	assert_int_equal(OWNER(BEE_ABI_I386, 1, WAITERS | 812, 1, 0x804c000), 812);
}

static void other_locks_are_not_taken_for_mutexes(void **state)
{
	(void)state;
	/* glibc's malloc arena with its two flags, and a stream's lock with a pointer as its owner. */
	assert_int_equal(OWNER(BEE_ABI_X86_64, 0, 2, 0, 1, 0, 0), NO_MUTEX);
	assert_int_equal(OWNER(BEE_ABI_X86_64, 0, 2, 1, 0xd4a2b6c0, 0x7f32, 0), NO_MUTEX);
	/* musl's read-write lock with three readers, after a word that could be a type. */
	assert_int_equal(OWNER(BEE_ABI_X86_64, 1, WAITERS | 3, 1, 0, 0, 0, 0, 0), NO_MUTEX);
}

static void musls_ebusy_is_no_thread(void **state)
{
	(void)state;
	assert_int_equal(OWNER(BEE_ABI_X86_64, 0, WAITERS | 16, 1), 0);
}

static const char locks[] = "1: POSIX  ADVISORY  WRITE 100 08:01:77 0 9\n"
			    "1: -> POSIX  ADVISORY  WRITE 200 08:01:77 0 0\n"
			    "1:  -> POSIX  ADVISORY  WRITE 201 08:01:77 0 0\n"
			    "2: POSIX  ADVISORY  WRITE 101 08:01:77 10 19\n"
			    "2: -> POSIX  ADVISORY  WRITE 200 08:01:77 10 10\n"
			    "3: OFDLCK ADVISORY  WRITE -1 08:02:77 0 EOF\n"
			    "3: -> OFDLCK ADVISORY  WRITE -1 08:02:77 0 EOF\n";

static const char *blocker(uint32_t pid, uint32_t minor)
{
	return bee_find_blocking_lock(
		locks, pid, &(struct bee_file_id){ .inode = 77, .device = 8 << 20 | minor });
}

static void a_waiter_is_matched_by_process_and_file(void **state)
{
	(void)state;
	assert_ptr_equal(blocker(201, 1), strstr(locks, "POSIX  ADVISORY  WRITE 100"));
	assert_ptr_equal(blocker(300, 2), strstr(locks, "OFDLCK"));
	assert_null(blocker(300, 1));
}

static void a_process_that_waits_for_two_locks_of_a_file_gets_neither(void **state)
{
	(void)state;
	assert_null(blocker(200, 1));
}

static void map(struct bee_recent_mappings *recent, uint64_t time_ns, uint32_t pid,
		const char *path)
{
	bee_recent_mappings_add(recent,
				(struct bee_recent_mapping){
					.time_ns = time_ns, .start = 100, .end = 200, .pid = pid },
				path);
}

static void a_fault_gets_the_mapping_of_its_time_whichever_cpu_is_read_first(void **state)
{
	struct bee_recent_mappings recent = { 0 };

	(void)state;
	map(&recent, 30, 7, "/second");
	map(&recent, 50, 7, "//anon");
	map(&recent, 10, 7, "/first");
	map(&recent, 15, 7 + BEE_MAPPING_CHAINS, "/another");
	assert_null(bee_mapping_before(&recent, 7, 150, 5));
	assert_string_equal(bee_mapping_before(&recent, 7, 150, 20)->path, "/first");
	assert_string_equal(bee_mapping_before(&recent, 7, 150, 40)->path, "/second");
	assert_null(bee_mapping_before(&recent, 7, 150, 60)->path);
	assert_null(bee_mapping_before(&recent, 7, 200, 40));
	assert_true(bee_may_be_remapped_since(&recent, 7, 150, 40));
	assert_false(bee_may_be_remapped_since(&recent, 7, 150, 60));
	bee_recent_mappings_free(&recent);
}

static void a_flood_of_mappings_is_bounded_and_voids_what_came_before(void **state)
{
	struct bee_recent_mappings recent = { 0 };

	(void)state;
	map(&recent, 20, 7, "/dropped");
	for (uint64_t i = 0; i < 12000; i++)
		map(&recent, 30, 8, "//anon");
	map(&recent, 10, 7, "/older");
	for (uint64_t i = 0; i < 12000; i++)
		map(&recent, 40, 8, "//anon");
	assert_true(recent.list.len <= 16384);
	assert_null(bee_mapping_before(&recent, 7, 150, 25));
	assert_true(bee_may_be_remapped_since(&recent, 7, 150, 15));
	bee_recent_mappings_trim(&recent, 60 * BEE_NS_PER_S);
	assert_int_equal(recent.list.cap, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_word_size_has_its_own_layout),
		cmocka_unit_test(other_locks_are_not_taken_for_mutexes),
		cmocka_unit_test(a_fault_gets_the_mapping_of_its_time_whichever_cpu_is_read_first),
		cmocka_unit_test(a_flood_of_mappings_is_bounded_and_voids_what_came_before),
		cmocka_unit_test(musls_ebusy_is_no_thread),
		cmocka_unit_test(a_waiter_is_matched_by_process_and_file),
		cmocka_unit_test(a_process_that_waits_for_two_locks_of_a_file_gets_neither),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
