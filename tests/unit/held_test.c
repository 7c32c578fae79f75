// SPDX-License-Identifier: GPL-2.0-or-later
/* Which held files are read without the proxy, and that their descriptors do not linger. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <errno.h>
#include <signal.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "base/lent.h"
#include "base/proxy.h"
#include "base/syscalls.h"

#define MAX_FDS 256

static int fd;
static bee_handle handle;

static bool reads(const char *text, uint64_t offset, off_t file_size)
{
	char bytes[16] = "";
	struct stat after;

	return bee_held_read(handle, bytes, strlen(text), offset, &after) ==
		       (int64_t)strlen(text) &&
	       !strcmp(bytes, text) && after.st_size == file_size;
}

/* Beside the test's own. */
static int count_descriptors(void)
{
	struct stat own, other;
	int count = 0;

	fstat(fd, &own);
	for (int i = 0; i < MAX_FDS; i++)
		count += i != fd && fstat(i, &other) == 0 && other.st_dev == own.st_dev &&
			 other.st_ino == own.st_ino;
	return count;
}

static int set_up(void **state)
{
	struct bee_error err;

	(void)state;
	assert_int_equal(bee_held_start(&err), 0);
	fd = bee_memfd_create("held", MFD_CLOEXEC);
	assert_int_equal(write(fd, "first", 5), 5);

	char *path = bee_format("/proc/%d/fd/%d", getpid(), fd);

	handle = bee_held_open(&(struct bee_file_path){ .text = path },
			       &(struct bee_held_facts){ 0 });
	free(path);
	assert_true(reads("first", 0, 5));
	return 0;
}

static int tear_down(void **state)
{
	(void)state;
	kill(bee_proxy_pid(), SIGCONT);
	bee_held_close(handle);
	bee_proxy_stop();
	return close(fd);
}

static void a_file_in_memory_shows_its_changes_while_the_proxy_is_stopped(void **state)
{
	(void)state;
	kill(bee_proxy_pid(), SIGSTOP);
	assert_int_equal(waitpid(bee_proxy_pid(), NULL, WUNTRACED), bee_proxy_pid());
	assert_int_equal(write(fd, " second", 7), 7);
	assert_true(reads("second", 6, 12));
}

static void a_read_past_the_end_gives_what_there_is(void **state)
{
	char bytes[16];

	(void)state;
	assert_int_equal(bee_held_read(handle, bytes, sizeof(bytes), 2, &(struct stat){ 0 }), 3);
	assert_memory_equal(bytes, "rst", 3);
}

static void nothing_keeps_a_file_that_was_closed(void **state)
{
	(void)state;
	assert_int_equal(count_descriptors(), 1);
	bee_held_close(handle);
	assert_false(reads("first", 0, 5));
	assert_int_equal(errno, EBADF);
	assert_int_equal(count_descriptors(), 0);
}

static void nor_one_that_was_copied(void **state)
{
	(void)state;
	assert_int_equal(bee_held_copy(handle), 0);
	assert_int_equal(ftruncate(fd, 0), 0);
	assert_true(reads("first", 0, 5));
	assert_int_equal(count_descriptors(), 0);
}

static void a_child_keeps_a_file_only_from_its_read_to_its_rest(void **state)
{
	pid_t child = fork();
	int status;

	(void)state;
	if (!child) {
		bool is_right = !count_descriptors() && reads("first", 0, 5);

		bee_held_rest();
		_exit(!is_right || count_descriptors());
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
	assert_int_equal(count_descriptors(), 1);
}

static void whatever_may_hang_is_left_to_the_proxy(void **state)
{
	enum { NFS = 0x6969, FUSE = 0x65735546, V9FS = 0x01021997, OVERLAY = 0x794c7630 };
	const int remote[] = { NFS, FUSE, V9FS, OVERLAY };
	const struct statfs ext4 = { .f_type = 0xef53 };

	(void)state;
	for (size_t i = 0; i < BEE_ARRAY_LEN(remote); i++)
		assert_int_equal(bee_lent_mark(&(struct statfs){ .f_type = remote[i] }, true), 0);
	assert_int_equal(bee_lent_mark(&ext4, false), 0);
	assert_int_equal(bee_lent_mark(&ext4, true), BEE_HANDLE_ON_OUR_DISK);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(
			a_file_in_memory_shows_its_changes_while_the_proxy_is_stopped, set_up,
			tear_down),
		cmocka_unit_test_setup_teardown(a_read_past_the_end_gives_what_there_is, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(nothing_keeps_a_file_that_was_closed, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(nor_one_that_was_copied, set_up, tear_down),
		cmocka_unit_test_setup_teardown(a_child_keeps_a_file_only_from_its_read_to_its_rest,
						set_up, tear_down),
		cmocka_unit_test(whatever_may_hang_is_left_to_the_proxy),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
