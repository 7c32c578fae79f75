/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a cgroup's path tells. A path starts with "/" at the root of its hierarchy. */
#ifndef BEE_BASE_CGROUP_NAME_H
#define BEE_BASE_CGROUP_NAME_H

#include <stdbool.h>

struct bee_cgroup_name {
	char text[256];
};

/*
 * Such as "nginx.service", "docker 3f2a9c81d7e0" or "lxc web", for what the path lies in. It is
 * empty if the path tells of no systemd unit, container or virtual machine.
 */
struct bee_cgroup_name bee_cgroup_name(const char *path);

/* Whether @path is @ancestor or lies below it. */
bool bee_cgroup_is_within(const char *path, const char *ancestor);

#endif
