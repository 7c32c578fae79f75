// SPDX-License-Identifier: GPL-2.0-or-later
/* Cgroups' paths: which one stands for a process, what it is called, and what matches it. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "base/alloc.h"
#include "base/cgroup_name.h"
#include "base/hierarchy.h"

#define ID "3f2a9c81d7e04b5f3f2a9c81d7e04b5f3f2a9c81d7e04b5f3f2a9c81d7e04b5f"
#define DOCKER "/system.slice/docker-" ID ".scope"
#define NGINX "/system.slice/nginx.service"

static void paths_tell_names(void **state)
{
	static const char *const cases[][2] = {
		{ "/", "" },
		{ "", "" },
		{ "/batch/job", "" },
		{ "/system.slice", "" },
		{ NGINX, "nginx.service" },
		{ NGINX "/workers", "nginx.service" },
		{ "/user.slice/user@1000.service/app.slice/dbus.service", "dbus.service" },
		{ DOCKER, "docker 3f2a9c81d7e0" },
		{ DOCKER "/system.slice/cron.service", "docker 3f2a9c81d7e0" },
		{ "/docker/" ID, "docker 3f2a9c81d7e0" },
		{ "/machine.slice/libpod-" ID ".scope/container", "podman 3f2a9c81d7e0" },
		{ "/machine.slice/libpod-conmon-" ID ".scope", "libpod-conmon-" ID ".scope" },
		{ "/kubepods/burstable/pod0a1b2c3d-1111/" ID,
		  "container 3f2a9c81d7e0 in pod 0a1b2c3d" },
		{ "/kubepods.slice/kubepods-pod0a1b2c3d_1111.slice/cri-containerd-" ID ".scope",
		  "containerd 3f2a9c81d7e0 in pod 0a1b2c3d" },
		{ "/lxc/web/init.scope", "lxc web" },
		{ "/lxc.payload.web/system.slice/cron.service", "lxc web" },
		{ "/machine.slice/machine-qemu\\x2d1\\x2ddb.scope/libvirt", "machine qemu-1-db" },
	};

	(void)state;
	for (size_t i = 0; i < BEE_ARRAY_LEN(cases); i++) {
		struct bee_cgroup_name name = bee_cgroup_name(cases[i][0]);

		assert_string_equal(name.text, cases[i][1]);
	}
}

static void patterns_match_whole_parts(void **state)
{
	static const char *const hits[] = { "/",
					    "/system.slice",
					    NGINX,
					    "nginx.service",
					    "nginx",
					    "system.slice",
					    "ngi*",
					    "/*/nginx*",
					    "system.slice/nginx.service" };
	static const char *const misses[] = { "/system", "/nginx.service", "ngin", NGINX "/x" };

	(void)state;
	for (size_t i = 0; i < BEE_ARRAY_LEN(hits); i++)
		assert_true(bee_cgroup_matches(NGINX "/workers", hits[i]));
	for (size_t i = 0; i < BEE_ARRAY_LEN(misses); i++)
		assert_false(bee_cgroup_matches(NGINX "/workers", misses[i]));
	assert_true(bee_cgroup_matches(DOCKER, "3f2a9c"));
	assert_true(bee_cgroup_matches(DOCKER, "docker 3f2a9c81d7e0"));
	assert_false(bee_cgroup_matches(DOCKER, "9c81d7"));
	assert_false(bee_cgroup_matches("", "*"));
}

static void one_path_stands_for_a_process(void **state)
{
	static const char *const cases[][2] = {
		{ "0::/a:b\n", "/a:b" },
		{ "3:cpuset:/set\n2:cpu,cpuacct:/batch\n1:name=systemd:/user.slice\n0::/\n",
		  "/batch" },
		{ "2:cpu,cpuacct:/system.slice\n1:name=systemd:" NGINX "\n", NGINX },
		{ "3:memory:/small\n2:cpu:/\n0::" NGINX "\n", NGINX },
		{ "4:pids:/\n3:memory:/small\n2:cpu:/\n0::/\n", "/small" },
		{ "2:cpu:/\n0::/\n", "/" },
	};

	(void)state;
	for (size_t i = 0; i < BEE_ARRAY_LEN(cases); i++) {
		char *lines = bee_strdup(cases[i][0]), *path = bee_cgroup_choose(lines);

		assert_string_equal(path, cases[i][1]);
		free(path);
		free(lines);
	}
	assert_null(bee_cgroup_choose((char[]){ "" }));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(paths_tell_names),
		cmocka_unit_test(patterns_match_whole_parts),
		cmocka_unit_test(one_path_stands_for_a_process),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
