// SPDX-License-Identifier: MIT
/* Reads /proc/PID/cgroup and the cgroup mounts in /proc/self/mountinfo. */
#include "base/hierarchy.h"

#include <stdio.h>
#include <string.h>

#include "base/alloc.h"

static bool lists(const char *controllers, const char *controller)
{
	size_t length = strlen(controller);

	for (const char *at = controllers; (at = strstr(at, controller)); at++)
		if ((at == controllers || at[-1] == ',') && (!at[length] || at[length] == ','))
			return true;
	return false;
}

static FILE *open_under(const char *root, const char *path)
{
	char *whole = bee_format("%s%s", root, path);
	FILE *file = fopen(whole, "re");

	free(whole);
	return file;
}

/* Splits "number:controllers:path". Gives the path, or NULL. */
static const char *split_line(char *line, const char **controllers)
{
	line[strcspn(line, "\n")] = 0;
	strsep(&line, ":");
	*controllers = strsep(&line, ":");
	return line;
}

/* Where both versions are mounted, version 1 has the controller if it lists it. */
static void find_own(struct bee_hierarchy *hierarchy, const char *root, const char *controller)
{
	FILE *file = open_under(root, "/proc/self/cgroup");
	char *line = NULL;

	for (size_t size = 0; file && !hierarchy->is_v1 && getline(&line, &size, file) > 0;) {
		const char *controllers, *path = split_line(line, &controllers);

		if (!path || (*controllers && !lists(controllers, controller)))
			continue;
		hierarchy->is_v1 = *controllers;
		free(hierarchy->own);
		hierarchy->own = bee_strdup(path);
	}
	free(line);
	if (file)
		fclose(file);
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

static void try_mount(struct bee_hierarchy *hierarchy, const char *root, const char *controller,
		      char *line)
{
	char *tail = strstr(line, " - "), *fields[5], type[16], options[256];

	if (!tail || sscanf(tail, " - %15s %*s %255s", type, options) != 2 ||
	    strcmp(type, hierarchy->is_v1 ? "cgroup" : "cgroup2") != 0 ||
	    (hierarchy->is_v1 && !lists(options, controller)))
		return;
	for (size_t i = 0; i < BEE_ARRAY_LEN(fields); i++)
		fields[i] = strsep(&line, " ");
	if (!line || !bee_cgroup_is_within(hierarchy->own, unescape(fields[3])))
		return;
	/* A later mount may cover an earlier one. */
	free(hierarchy->mount);
	free(hierarchy->top);
	hierarchy->mount = bee_format("%s%s", root, unescape(fields[4]));
	hierarchy->top = bee_strdup(fields[3]);
}

struct bee_hierarchy bee_hierarchy_find(const char *root, const char *controller)
{
	struct bee_hierarchy hierarchy = { 0 };
	char *line = NULL;
	FILE *mounts;

	find_own(&hierarchy, root, controller);
	mounts = hierarchy.own ? open_under(root, "/proc/self/mountinfo") : NULL;
	for (size_t size = 0; mounts && getline(&line, &size, mounts) > 0;)
		try_mount(&hierarchy, root, controller, line);
	if (mounts)
		fclose(mounts);
	free(line);
	return hierarchy;
}

void bee_hierarchy_free(struct bee_hierarchy *hierarchy)
{
	free(hierarchy->own);
	free(hierarchy->mount);
	free(hierarchy->top);
	*hierarchy = (struct bee_hierarchy){ 0 };
}

char *bee_hierarchy_folder(const struct bee_hierarchy *hierarchy, const char *cgroup)
{
	const char *top = hierarchy->top;

	/* From inside a cgroup namespace, the path of one outside it starts with "/..". */
	if (!top || !bee_cgroup_is_within(cgroup, top) ||
	    (bee_cgroup_is_within(cgroup, "/..") && !bee_cgroup_is_within(top, "/..")))
		return NULL;
	return bee_format("%s%s", hierarchy->mount, cgroup + (strcmp(top, "/") ? strlen(top) : 0));
}

bool bee_cgroup_is_within(const char *path, const char *ancestor)
{
	size_t length = strlen(ancestor);

	return !strncmp(path, ancestor, length) &&
	       (!path[length] || path[length] == '/' || !strcmp(ancestor, "/"));
}

/*
 * Version 1 puts a process in one cgroup for each controller. The CPU controller's comes first, as
 * its limits hold the process back. systemd's may lie below that, and then tells more.
 */
char *bee_cgroup_choose(char *lines)
{
	const char *cpu = "/", *managed = "/", *other = NULL;

	for (char *line; (line = strsep(&lines, "\n"));) {
		const char *controllers, *path = split_line(line, &controllers);

		if (!path)
			continue;
		if (!other || !strcmp(other, "/"))
			other = path;
		if (lists(controllers, "cpu"))
			cpu = path;
		else if ((!*controllers || lists(controllers, "name=systemd")) &&
			 strlen(path) > strlen(managed))
			managed = path;
	}
	if (bee_cgroup_is_within(managed, cpu))
		cpu = managed;
	return other ? bee_strdup(strcmp(cpu, "/") ? cpu : other) : NULL;
}
