/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a cgroup's path tells. A path starts with "/" at the root of its hierarchy. */
#ifndef BEE_BASE_CGROUP_NAME_H
#define BEE_BASE_CGROUP_NAME_H

#include <stdbool.h>

#define BEE_NO_CGROUP "[unknown cgroup]" /* stands for a path that was not recorded */

struct bee_cgroup_name {
	char text[256];
};

/*
 * Such as "nginx.service", "docker 3f2a9c81d7e0" or "lxc web", for what the path lies in. It is
 * empty if the path tells of no systemd unit, container or virtual machine.
 */
struct bee_cgroup_name bee_cgroup_name(const char *path);

/*
 * Whether @path lies in what @pattern names. That is a path or, with no "/" at its start, any part
 * of one, a unit without its type, the start of a container's id, or a name as above. It may hold
 * a shell's wildcards.
 */
bool bee_cgroup_matches(const char *path, const char *pattern);

#endif
