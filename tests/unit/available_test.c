// SPDX-License-Identifier: GPL-2.0-or-later
/* Available memory, from made-up trees of /proc and of cgroups. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "base/available.h"
#include "made_up_root.h"

#define V2_MOUNT "30 20 0:26 / /cg rw shared:4 - cgroup2 cgroup2 rw\n"
#define UNLIMITED_V1 "9223372036854771712\n"

static int make_root(void **root)
{
	*root = mkdtemp(bee_strdup("/tmp/available-XXXXXX"));
	put(root, "proc/meminfo",
	    "MemTotal:  9000 kB\nMemFree:    100 kB\nMemAvailable:   5000 kB\n");
	return 0;
}

static uint64_t available(void **root)
{
	struct bee_memory_files files = bee_memory_files_find(*root);
	uint64_t bytes = bee_available_now(&files).bytes;

	bee_memory_files_free(&files);
	return bytes;
}

static void an_old_kernel_is_judged_by_its_free_pages_and_caches(void **root)
{
	assert_int_equal(available(root), 5000 * BEE_KIB);
	put(root, "proc/meminfo",
	    "MemFree: 100 kB\nCached: 7000 kB\nActive: 3000 kB\nActive(file): 200 kB\n"
	    "Inactive(file): 400 kB\nShmem: 6400 kB\nSReclaimable: 20 kB\n");
	assert_int_equal(available(root), 410 * BEE_KIB);
}

static void the_tightest_ancestor_counts_in_version_2(void **root)
{
	put(root, "proc/self/cgroup", "1:name=systemd:/other\n0::/a/b\n");
	put(root, "proc/self/mountinfo", V2_MOUNT);
	put(root, "cg/a/b/memory.max", "max\n");
	assert_int_equal(available(root), 5000 * BEE_KIB);
	put(root, "cg/a/b/memory.max", "5000\n");
	put(root, "cg/a/memory.max", "9000\n");
	put(root, "cg/a/memory.current", "8000\n");
	put(root, "cg/a/memory.stat", "file 999\ninactive_file 300\nactive_file 20\n");
	assert_int_equal(available(root), 1320);
	put(root, "cg/a/memory.high", "7000\n");
	assert_int_equal(available(root), 0);
}

static void version_1_wins_where_both_are_mounted(void **root)
{
	put(root, "proc/self/cgroup", "4:cpu,memory:/a/b\n0::/\n");
	put(root, "proc/self/mountinfo",
	    "31 20 0:27 / /pids rw - cgroup cgroup rw,pids\n"
	    "32 20 0:28 / /mem rw - cgroup cgroup rw,cpu,memory\n" V2_MOUNT);
	put(root, "mem/a/b/memory.limit_in_bytes", UNLIMITED_V1);
	assert_int_equal(available(root), 5000 * BEE_KIB);
	put(root, "mem/a/memory.limit_in_bytes", "9000\n");
	put(root, "mem/a/memory.usage_in_bytes", "8000\n");
	put(root, "mem/a/memory.stat", "inactive_file 1\ntotal_inactive_file 300\n");
	assert_int_equal(available(root), 1300);
}

static void a_container_sees_only_its_own_part_of_the_hierarchy(void **root)
{
	put(root, "proc/self/cgroup", "4:memory:/box\\x2d1/job\n");
	put(root, "proc/self/mountinfo",
	    "32 20 0:28 /box\\134x2d1 /mem ro - cgroup none rw,memory\n");
	put(root, "mem/memory.limit_in_bytes", UNLIMITED_V1);
	put(root, "mem/memory.usage_in_bytes", "1000\n");
	put(root, "mem/memory.stat", "hierarchical_memory_limit 9000\n");
	assert_int_equal(available(root), 8000);
	put(root, "mem/job/memory.limit_in_bytes", "700\n");
	assert_int_equal(available(root), 700);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(
			an_old_kernel_is_judged_by_its_free_pages_and_caches, make_root,
			remove_root),
		cmocka_unit_test_setup_teardown(the_tightest_ancestor_counts_in_version_2,
						make_root, remove_root),
		cmocka_unit_test_setup_teardown(version_1_wins_where_both_are_mounted, make_root,
						remove_root),
		cmocka_unit_test_setup_teardown(a_container_sees_only_its_own_part_of_the_hierarchy,
						make_root, remove_root),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
