// SPDX-License-Identifier: GPL-2.0-or-later
#include "record/perf/probe_tracefs.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mount.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/io.h"
#include "base/syscalls.h"

#define MAX_FILE_BYTES (16 * BEE_MIB)

struct place {
	const char *type, *mount_point, *root;
	uint32_t magic;
};

/* Before there was tracefs, as on EL 7, its files were a part of debugfs. */
static const struct place places[] = {
	{ "tracefs", "/sys/kernel/tracing", "/sys/kernel/tracing", TRACEFS_MAGIC },
	{ "debugfs", "/sys/kernel/debug", "/sys/kernel/debug/tracing", DEBUGFS_MAGIC },
};

static int open_mounted(const struct place *place)
{
	int fd = open(place->root, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct statfs fs;

	if (fd < 0 || (fstatfs(fd, &fs) == 0 && (uint32_t)fs.f_type == place->magic))
		return fd;
	close(fd);
	errno = ENOENT;
	return -1;
}

int bee_tracefs_open(bool may_mount)
{
	const struct place *place = &places[access(places[0].mount_point, F_OK) < 0];
	int fd = open_mounted(place);

	if (fd >= 0 || !may_mount)
		return fd;
	/* The descriptor keeps it within our reach once it is detached. */
	if (mount("nodev", place->mount_point, place->type, MS_NOSUID | MS_NODEV | MS_NOEXEC,
		  NULL) < 0)
		return -1;
	fd = open_mounted(place);
	umount2(place->mount_point, MNT_DETACH);
	return fd;
}

int bee_tracefs_command(int root, const char *file, const char *line)
{
	/* Never with O_TRUNC, which would remove everyone's probes. */
	int fd = openat(root, file, O_WRONLY | O_APPEND | O_CLOEXEC), code;

	if (fd < 0)
		return errno == ENOENT ? ENOTSUP : errno;
	code = write(fd, line, strlen(line)) < 0 ? errno : 0;
	close(fd);
	return code;
}

const char *bee_tracefs_read(int root, const char *event, const char *name, struct bee_buf *out)
{
	char *path = bee_format("events/%s/%s", event, name);
	int result = bee_read_file(root, path, MAX_FILE_BYTES, out);

	free(path);
	return result < 0 ? NULL : bee_buf_text(out);
}

size_t bee_tracefs_clear(int root, const char *prefix)
{
	static const char *const files[] = { "kprobe_events", "uprobe_events" };
	struct bee_buf text = { 0 };
	size_t nr_busy = 0;

	for (size_t i = 0; i < BEE_ARRAY_LEN(files); i++) {
		char *rest, *line;

		if (bee_read_file(root, files[i], MAX_FILE_BYTES, &text) < 0)
			continue;
		for (rest = bee_buf_text(&text); (line = strsep(&rest, "\n"));) {
			if (strncmp(line, "p:", 2) != 0 ||
			    strncmp(line + 2, prefix, strlen(prefix)) != 0)
				continue;
			line[0] = '-';
			line[strcspn(line, " ")] = 0;
			nr_busy += bee_tracefs_command(root, files[i], line) == EBUSY;
		}
	}
	free(text.at);
	return nr_busy;
}
