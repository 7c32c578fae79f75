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

/* The number on the line that starts with @key, which includes its separator. */
static uint64_t field_or(const char *text, const char *key, uint64_t otherwise)
{
	for (const char *at = text; (at = strstr(at, key)); at++)
		if (at == text || at[-1] == '\n')
			return number_or(at + strlen(key), otherwise);
	return otherwise;
}

static bool lists_memory(const char *controllers)
{
	char *padded = bee_format(",%s,", controllers);
	bool is_listed = strstr(padded, ",memory,");

	free(padded);
	return is_listed;
}

static FILE *open_under(const char *root, const char *path)
{
	char *whole = bee_format("%s%s", root, path);
	FILE *file = fopen(whole, "re");

	free(whole);
	return file;
}

/* Where both versions are mounted, version 1 has the controller if it lists it. */
static char *own_cgroup(const char *root, bool *is_v1)
{
	FILE *file = open_under(root, "/proc/self/cgroup");
	char *line = NULL, *found = NULL;

	for (size_t size = 0; file && !*is_v1 && getline(&line, &size, file) > 0;) {
		char *rest = line;

		strsep(&rest, ":");

		const char *controllers = strsep(&rest, ":");

		if (!rest || (*controllers && !lists_memory(controllers)))
			continue;
		*is_v1 = *controllers;
		free(found);
		found = bee_memdup(rest, strcspn(rest, "\n"));
	}
	free(line);
	if (file)
		fclose(file);
	return found;
}

/* mountinfo writes spaces and backslashes, which systemd's names have, in octal. */
static char *unescape(char *path)
{
	char *out = path;

	for (const char *in = path; *in; in++) {
		if (*in == '\\' && strspn(in + 1, "01234567") >= 3) {
			*out++ = (char)((in[1] - '0') * 64 + (in[2] - '0') * 8 + in[3] - '0');
			in += 3;
		} else {
			*out++ = *in;
		}
	}
	*out = 0;
	return path;
}

/* A container's mount may show only the part of the hierarchy from its own cgroup down. */
static void try_mount(struct bee_memory_files *files, const char *root, const char *cgroup,
		      char *line)
{
	char *tail = strstr(line, " - "), *fields[5], type[16], options[256];

	if (!tail || sscanf(tail, " - %15s %*s %255s", type, options) != 2 ||
	    strcmp(type, files->is_v1 ? "cgroup" : "cgroup2") != 0 ||
	    (files->is_v1 && !lists_memory(options)))
		return;
	for (size_t i = 0; i < BEE_ARRAY_LEN(fields); i++)
		fields[i] = strsep(&line, " ");
	if (!line)
		return;

	const char *top = unescape(fields[3]), *mount = unescape(fields[4]);
	size_t hidden = strcmp(top, "/") != 0 ? strlen(top) : 0;

	if (strncmp(cgroup, top, hidden) != 0 || (cgroup[hidden] && cgroup[hidden] != '/'))
		return;
	/* A later mount may cover an earlier one. */
	free(files->cgroup);
	files->cgroup = bee_format("%s%s%s", root, mount, cgroup + hidden);
	files->mount_length = strlen(root) + strlen(mount);
}

struct bee_memory_files bee_memory_files_find(const char *root)
{
	struct bee_memory_files files = { .meminfo = bee_format("%s/proc/meminfo", root) };
	char *cgroup = own_cgroup(root, &files.is_v1), *line = NULL;
	FILE *mounts = cgroup ? open_under(root, "/proc/self/mountinfo") : NULL;

	for (size_t size = 0; mounts && getline(&line, &size, mounts) > 0;)
		try_mount(&files, root, cgroup, line);
	if (mounts)
		fclose(mounts);
	free(line);
	free(cgroup);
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
	limit = BEE_MIN(limit, field_or(stat, "hierarchical_memory_limit ", UINT64_MAX));
	/* Version 1 does not say how much of the kernel's part is caches, so half is assumed. */
	return left_under(limit, control_or(cgroup, "usage_in_bytes", 0),
			  field_or(stat, "total_active_file ", 0) +
				  field_or(stat, "total_inactive_file ", 0) +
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
			  field_or(stat, "active_file ", 0) + field_or(stat, "inactive_file ", 0) +
				  field_or(stat, "slab_reclaimable ", 0));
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
	uint64_t caches = field_or(meminfo, "Active(file):", 0) +
			  field_or(meminfo, "Inactive(file):", 0) +
			  field_or(meminfo, "SReclaimable:", 0);

	return field_or(meminfo, "MemFree:", 0) + caches / 2;
}

struct bee_available bee_available_now(const struct bee_memory_files *files)
{
	uint64_t in_cgroups = files->cgroup ? left_in_cgroups(files) : UINT64_MAX;
	uint64_t on_machine = UINT64_MAX;
	char text[TEXT_BYTES];

	bee_read_kernel_text(files->meminfo, text, sizeof(text));
	if (*text)
		on_machine = field_or(text, "MemAvailable:", estimate_kib(text)) * BEE_KIB;
	return (struct bee_available){
		.bytes = BEE_MIN(on_machine, in_cgroups),
		.is_cgroup_limit = in_cgroups < on_machine,
		.tmpfs_bytes =
			(field_or(text, "Shmem:", 0) + field_or(text, "Unevictable:", 0)) * BEE_KIB,
	};
}
