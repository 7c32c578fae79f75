// SPDX-License-Identifier: MIT
/* Reads the available memory from /proc/meminfo and from the limits of this process's cgroups. */
#include "base/available.h"

#include <ctype.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/hierarchy.h"

#define TEXT_BYTES 8192
/* Version 1 spells "no limit" as a number near 2^63. */
#define NO_LIMIT_FROM ((uint64_t)1 << 62)

void bee_read_kernel_text(const char *path, char *text, size_t size)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t length = fd < 0 ? 0 : read(fd, text, size - 1);

	text[BEE_MAX(length, 0)] = 0;
	if (fd >= 0)
		close(fd);
}

static uint64_t number_or(const char *text, uint64_t otherwise)
{
	text += strspn(text, " ");
	return isdigit((unsigned char)*text) ? strtoull(text, NULL, 10) : otherwise;
}

uint64_t bee_kernel_field(const char *text, const char *key, uint64_t otherwise)
{
	for (const char *at = text; (at = strstr(at, key)); at++)
		if (at == text || at[-1] == '\n')
			return number_or(at + strlen(key), otherwise);
	return otherwise;
}

struct bee_memory_files bee_memory_files_find(const char *root)
{
	struct bee_hierarchy hierarchy = bee_hierarchy_find(root, "memory");
	struct bee_memory_files files = { .meminfo = bee_format("%s/proc/meminfo", root),
					  .is_v1 = hierarchy.is_v1 };

	if (hierarchy.mount) {
		files.cgroup = bee_hierarchy_folder(&hierarchy, hierarchy.own);
		files.mount_length = strlen(hierarchy.mount);
	}
	bee_hierarchy_free(&hierarchy);
	return files;
}

void bee_memory_files_free(struct bee_memory_files *files)
{
	free(files->meminfo);
	free(files->cgroup);
}

/* One cgroup's folder: the first @length bytes of @path. */
struct cgroup {
	const char *path;
	size_t length;
};

static void read_control(struct cgroup cgroup, const char *name, char *text, size_t size)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%.*s/memory.%s", (int)cgroup.length, cgroup.path, name);
	bee_read_kernel_text(path, text, size);
}

static uint64_t control_or(struct cgroup cgroup, const char *name, uint64_t otherwise)
{
	char text[32];

	read_control(cgroup, name, text, sizeof(text));
	return number_or(text, otherwise);
}

static uint64_t left_under(uint64_t limit, uint64_t usage, uint64_t reclaimable)
{
	uint64_t pinned = usage - BEE_MIN(usage, reclaimable);

	return limit >= NO_LIMIT_FROM ? UINT64_MAX : limit - BEE_MIN(limit, pinned);
}

static uint64_t left_in_v1(struct cgroup cgroup)
{
	uint64_t limit = control_or(cgroup, "limit_in_bytes", UINT64_MAX);
	char stat[TEXT_BYTES];

	/* memory.stat has the limits of the ancestors that the mount hides. */
	read_control(cgroup, "stat", stat, sizeof(stat));
	limit = BEE_MIN(limit, bee_kernel_field(stat, "hierarchical_memory_limit ", UINT64_MAX));
	/* Version 1 does not say how much of the kernel's part is caches, so half is assumed. */
	return left_under(limit, control_or(cgroup, "usage_in_bytes", 0),
			  bee_kernel_field(stat, "total_active_file ", 0) +
				  bee_kernel_field(stat, "total_inactive_file ", 0) +
				  control_or(cgroup, "kmem.usage_in_bytes", 0) / 2);
}

/* Past memory.high, the kernel stalls every process in the cgroup. */
static uint64_t left_in_v2(struct cgroup cgroup)
{
	uint64_t max = control_or(cgroup, "max", UINT64_MAX);
	uint64_t high = control_or(cgroup, "high", UINT64_MAX);
	char stat[TEXT_BYTES];

	if (BEE_MIN(max, high) == UINT64_MAX)
		return UINT64_MAX;
	read_control(cgroup, "stat", stat, sizeof(stat));
	return left_under(BEE_MIN(max, high), control_or(cgroup, "current", 0),
			  bee_kernel_field(stat, "active_file ", 0) +
				  bee_kernel_field(stat, "inactive_file ", 0) +
				  bee_kernel_field(stat, "slab_reclaimable ", 0));
}

static uint64_t left_in_cgroups(const struct bee_memory_files *files)
{
	struct cgroup cgroup = { .path = files->cgroup, .length = strlen(files->cgroup) };

	for (uint64_t least = UINT64_MAX;;) {
		uint64_t left = files->is_v1 ? left_in_v1(cgroup) : left_in_v2(cgroup);

		least = BEE_MIN(least, left);
		if (cgroup.length <= files->mount_length)
			return least;
		while (cgroup.path[--cgroup.length] != '/')
			continue;
	}
}

/* Before Linux 3.14 there is no MemAvailable. Half of the caches is a cautious guess. */
static uint64_t estimate_kib(const char *meminfo)
{
	uint64_t caches = bee_kernel_field(meminfo, "Active(file):", 0) +
			  bee_kernel_field(meminfo, "Inactive(file):", 0) +
			  bee_kernel_field(meminfo, "SReclaimable:", 0);

	return bee_kernel_field(meminfo, "MemFree:", 0) + caches / 2;
}

struct bee_available bee_available_now(const struct bee_memory_files *files)
{
	uint64_t in_cgroups = files->cgroup ? left_in_cgroups(files) : UINT64_MAX;
	uint64_t on_machine = UINT64_MAX;
	char text[TEXT_BYTES];

	bee_read_kernel_text(files->meminfo, text, sizeof(text));
	if (*text)
		on_machine = bee_kernel_field(text, "MemAvailable:", estimate_kib(text)) * BEE_KIB;
	return (struct bee_available){
		.bytes = BEE_MIN(on_machine, in_cgroups),
		.is_cgroup_limit = in_cgroups < on_machine,
		.tmpfs_bytes = (bee_kernel_field(text, "Shmem:", 0) +
				bee_kernel_field(text, "Unevictable:", 0)) *
			       BEE_KIB,
	};
}
