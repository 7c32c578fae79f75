/* SPDX-License-Identifier: MIT */
/* How much memory is available to this process, on the machine and under its cgroups' limits. */
#ifndef BEE_BASE_AVAILABLE_H
#define BEE_BASE_AVAILABLE_H

#include "base/util.h"

/* Where the kernel gives its figures. */
struct bee_memory_files {
	char *meminfo;
	char *cgroup; /* the folder of our memory cgroup, or NULL */
	size_t mount_length; /* how much of that path is the mount point */
	bool is_v1;
};

struct bee_available {
	uint64_t bytes; /* without swap; UINT64_MAX if the kernel does not say */
	bool is_cgroup_limit; /* a cgroup leaves less than the machine does */
	uint64_t tmpfs_bytes; /* what all files on tmpfs and ramfs take, at most */
};

/* @root stands before every path: "" for this machine. */
struct bee_memory_files bee_memory_files_find(const char *root);
void bee_memory_files_free(struct bee_memory_files *files);

/* Allocates nothing, so that an allocator may call it. */
struct bee_available bee_available_now(const struct bee_memory_files *files);

/* Reads the start of a file of the kernel's into @text, which is empty if that fails. */
void bee_read_kernel_text(const char *path, char *text, size_t size);
/* The number on the line of @text that starts with @key, which includes its separator. */
uint64_t bee_kernel_field(const char *text, const char *key, uint64_t otherwise);

#endif
