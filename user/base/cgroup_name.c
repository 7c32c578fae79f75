// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads the names that systemd, container runtimes and libvirt give to cgroups. */
#include "base/cgroup_name.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "base/hierarchy.h"

#define ID_DIGITS 64
#define SHORT_ID_DIGITS 12 /* as the runtimes' own tools show it */
#define MIN_ID_DIGITS 4
#define POD_DIGITS 8
#define HEX "0123456789abcdef"

struct convention {
	const char *prefix, *kind;
};

/* A container's id follows these, and then ".scope" if systemd manages the cgroups. */
static const struct convention by_id[] = {
	{ "docker-", "docker" },      { "libpod-", "podman" },
	{ "crio-", "cri-o" },	      { "cri-containerd-", "containerd" },
	{ "nerdctl-", "containerd" }, { "", "container" },
};

static const struct convention by_name[] = {
	{ "lxc.payload.", "lxc" },
	{ "machine-", "machine" },
	{ "systemd-nspawn@", "machine" },
};

static const char *after(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) ? NULL : text + strlen(prefix);
}

/* The length of @part without its unit's type, or all of it if it is no unit that holds processes. */
static size_t stem_length(const char *part)
{
	static const char *const types[] = { ".service", ".scope", ".socket", ".mount", ".swap" };
	const char *dot = strrchr(part, '.');

	for (size_t i = 0; dot && i < BEE_ARRAY_LEN(types); i++)
		if (!strcmp(dot, types[i]))
			return (size_t)(dot - part);
	return strlen(part);
}

/* systemd writes "-" in a machine's name as "\x2d". */
static void unescape_dashes(char *text)
{
	for (char *at; (at = strstr(text, "\\x2d")); text = at + 1) {
		*at = '-';
		memmove(at + 1, at + 4, strlen(at + 4) + 1);
	}
}

static bool name_by_id(const char *parent, const char *part, struct bee_cgroup_name *out)
{
	const char *pod = strstr(parent, "-pod") ? strstr(parent, "-pod") + 4 :
						   after(parent, "pod");

	for (const struct convention *c = by_id; c < by_id + BEE_ARRAY_LEN(by_id); c++) {
		const char *id = after(part, c->prefix);
		int length;

		if (!id || strspn(id, HEX) != ID_DIGITS || stem_length(id) != ID_DIGITS)
			continue;
		length = snprintf(out->text, sizeof(out->text), "%s %.*s",
				  strcmp(parent, "docker") ? c->kind : "docker", SHORT_ID_DIGITS,
				  id);
		if (pod && strspn(pod, HEX) >= POD_DIGITS)
			snprintf(out->text + length, sizeof(out->text) - (size_t)length,
				 " in pod %.*s", POD_DIGITS, pod);
		return true;
	}
	return false;
}

static bool name_container(const char *parent, const char *part, struct bee_cgroup_name *out)
{
	if (name_by_id(parent, part, out))
		return true;
	if (!strcmp(parent, "lxc") || !strcmp(parent, "lxc.payload")) {
		snprintf(out->text, sizeof(out->text), "lxc %.200s", part);
		return true;
	}
	for (const struct convention *c = by_name; c < by_name + BEE_ARRAY_LEN(by_name); c++) {
		const char *name = after(part, c->prefix);

		if (!name || strstr(name, ".slice"))
			continue;
		snprintf(out->text, sizeof(out->text), "%s %.*s", c->kind, (int)stem_length(name),
			 name);
		unescape_dashes(out->text);
		return true;
	}
	return false;
}

/* The outermost container wins, since the units in it are its own. Else the innermost unit does. */
struct bee_cgroup_name bee_cgroup_name(const char *path)
{
	struct bee_cgroup_name name = { "" }, parent = { "" }, part;

	while (*(path += strspn(path, "/"))) {
		size_t length = strcspn(path, "/");

		snprintf(part.text, sizeof(part.text), "%.*s", (int)length, path);
		if (name_container(parent.text, part.text, &name))
			break;
		if (part.text[stem_length(part.text)])
			name = part;
		parent = part;
		path += length;
	}
	return name;
}

static bool has_part_like(const char *path, const char *pattern)
{
	bool is_id = strlen(pattern) >= MIN_ID_DIGITS && !pattern[strspn(pattern, HEX)];
	struct bee_cgroup_name part;

	while (*(path += strspn(path, "/"))) {
		size_t length = strcspn(path, "/");
		const char *dash, *id;

		snprintf(part.text, sizeof(part.text), "%.*s", (int)length, path);
		dash = strrchr(part.text, '-');
		id = dash ? dash + 1 : part.text;
		if (!fnmatch(pattern, part.text, FNM_NOESCAPE) ||
		    (is_id && strspn(id, HEX) == ID_DIGITS && after(id, pattern)))
			return true;
		part.text[stem_length(part.text)] = 0;
		if (!strcmp(pattern, part.text))
			return true;
		path += length;
	}
	return false;
}

bool bee_cgroup_matches(const char *path, const char *pattern)
{
	struct bee_cgroup_name name;

	if (*path != '/')
		return false;
	if (*pattern == '/')
		return bee_cgroup_is_within(path, pattern) ||
		       !fnmatch(pattern, path, FNM_NOESCAPE | FNM_PATHNAME | FNM_LEADING_DIR);
	name = bee_cgroup_name(path);
	return bee_cgroup_is_within(path + 1, pattern) || has_part_like(path, pattern) ||
	       (*name.text && !fnmatch(pattern, name.text, FNM_NOESCAPE));
}
