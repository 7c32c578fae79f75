/* SPDX-License-Identifier: MIT */
/* Finds where the cgroups of one controller are mounted, in version 1 or 2. */
#ifndef BEE_BASE_HIERARCHY_H
#define BEE_BASE_HIERARCHY_H

#include "base/util.h"

struct bee_hierarchy {
	char *own; /* this process's cgroup, or NULL */
	char *mount; /* NULL if none shows that cgroup */
	char *top; /* the cgroup at @mount: a container may see only a part of the hierarchy */
	bool is_v1;
};

/* @root stands before every path: "" for this machine. */
struct bee_hierarchy bee_hierarchy_find(const char *root, const char *controller);
void bee_hierarchy_free(struct bee_hierarchy *hierarchy);

/* Where @cgroup's files would be, or NULL if it is out of sight. The caller frees it. */
char *bee_hierarchy_folder(const struct bee_hierarchy *hierarchy, const char *cgroup);

/* Whether @path is @ancestor or lies below it. */
bool bee_cgroup_is_within(const char *path, const char *ancestor);

/*
 * The one path that stands for a process, out of the @lines of its /proc/PID/cgroup, which it
 * overwrites. NULL if there are none. The caller frees it.
 */
char *bee_cgroup_choose(char *lines);

#endif
