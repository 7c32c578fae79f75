// SPDX-License-Identifier: GPL-2.0-or-later
#include "record/capture_file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/alloc.h"

static bool is_being_recorded(const char *path)
{
	struct stat st;

	if (lstat(path, &st) < 0 || !S_ISREG(st.st_mode))
		return false;

	int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	bool is_locked = fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) < 0 && errno == EWOULDBLOCK;

	if (fd >= 0)
		close(fd);
	return is_locked;
}

static int open_locked(const char *path, struct bee_error *err, struct bee_outfile *out)
{
	if (is_being_recorded(path))
		return bee_fail(err, EBUSY,
				"another beeread is recording to %s; choose another file with -D",
				path);
	if (bee_outfile_open(path, BEE_CAPTURE_MODE, err, out) < 0)
		return -1;
	if (!out->is_stream)
		flock(out->fd, LOCK_EX | LOCK_NB);
	return 0;
}

int bee_capture_file_open(const char *path, struct bee_error *err, struct bee_outfile *out)
{
	if (open_locked(path ? path : BEE_DEFAULT_CAPTURE, err, out) == 0)
		return 0;
	if (path)
		return -1;

	const char *directory = getenv("TMPDIR");
	char *spare = bee_format("%s/beeprof-%d-%ld.bee",
				 directory && *directory ? directory : "/tmp", (int)getpid(),
				 (long)time(NULL));
	bool was_busy = err->code == EBUSY;
	int result = open_locked(spare, err, out);

	if (result == 0)
		bee_say(BEE_DEFAULT_CAPTURE " %s, so the capture goes to %s",
			was_busy ? "is in use by another recording" : "cannot be written here",
			spare);
	free(spare);
	return result;
}

static int take_name(struct bee_outfile *file, struct bee_error *err)
{
	if (is_being_recorded(file->path)) {
		char *spare = bee_format("%s.%d", file->path, (int)getpid());

		bee_say("%s is in use by another recording, so the capture goes to %s", file->path,
			spare);
		free(file->path);
		file->path = spare;
	}

	char *old_path = bee_format("%s.old", file->path);
	int result = rename(file->path, old_path) < 0 && errno != ENOENT ?
			     bee_fail_write(err, old_path, errno) :
			     bee_outfile_publish(file, err);

	free(old_path);
	return result;
}

int bee_capture_file_publish(struct bee_outfile *file, struct bee_error *err)
{
	if (file->is_stream)
		return 0;
	/* Whatever can fail must do so before the earlier captures are moved. */
	if (fdatasync(file->fd) < 0)
		return bee_fail_write(err, file->path, errno);

	char *copy = bee_strdup(file->path);
	int directory = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	/* Against a run that started with this one. Anyone can hold this lock, so do not insist. */
	for (int tries = 0;
	     tries < 100 && flock(directory, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK;
	     tries++)
		usleep(5000);

	int result = take_name(file, err);

	if (directory >= 0)
		close(directory);
	free(copy);
	return result;
}
