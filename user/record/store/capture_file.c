// SPDX-License-Identifier: GPL-2.0-or-later
#include "record/store/capture_file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/disk.h"

#define MIN_ROOM_BYTES (8 * BEE_KIB)
#define MAX_RESERVE_BYTES BEE_MIB
/* More than there can be recordings at once. */
#define MAX_SPARES 8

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

static int open_locked(const char *path, bool is_users_choice, struct bee_error *err,
		       struct bee_outfile *out)
{
	if (is_being_recorded(path))
		return bee_fail(err, EBUSY,
				"another beeread is recording to %s; choose another file with -D",
				path);
	if ((is_users_choice ? bee_outfile_open : bee_outfile_create)(path, BEE_CAPTURE_MODE, err,
								      out) < 0)
		return -1;
	if (bee_disk_room(out->fd) < MIN_ROOM_BYTES) {
		bee_outfile_close(out);
		return bee_fail_write(err, path, ENOSPC);
	}
	if (!out->is_stream)
		flock(out->fd, LOCK_EX | LOCK_NB);
	return 0;
}

/* Each user has a few fixed names, so that these captures replace each other and never pile up. */
static char *spare_path(unsigned int number)
{
	const char *caller = getenv("SUDO_UID");
	unsigned long uid = caller && geteuid() == 0 ? strtoul(caller, NULL, 10) : geteuid();

	return bee_format("%s/beeprof-%lu-%c.bee", bee_temp_folder("/tmp"), uid, 'a' + number);
}

static bool is_spare(const char *path)
{
	bool result = false;

	for (unsigned int number = 0; number < MAX_SPARES && !result; number++) {
		char *spare = spare_path(number);

		result = strcmp(path, spare) == 0;
		free(spare);
	}
	return result;
}

int bee_capture_file_open(const char *path, bool has_windows, struct bee_error *err,
			  struct bee_outfile *out)
{
	int result = open_locked(path ? path : BEE_DEFAULT_CAPTURE, path != NULL, err, out);

	if (result == 0 || path)
		return result;

	bool was_busy = err->code == EBUSY;

	for (unsigned int number = 0; number < MAX_SPARES && result < 0; number++) {
		char *spare = spare_path(number);

		result = open_locked(spare, false, err, out);
		free(spare);
	}
	if (result == 0)
		bee_say(BEE_DEFAULT_CAPTURE
			" %s, so the capture goes to %s, until the next such run replaces it%s",
			was_busy ? "is in use by another recording" : "cannot be written here",
			out->path,
			has_windows ? "; its numbered windows stay there until you delete them" :
				      "");
	return result;
}

int bee_capture_file_reserve(const struct bee_outfile *file)
{
	uint64_t bytes = BEE_MIN(bee_disk_room(file->fd) / 8, MAX_RESERVE_BYTES);
	int fd = bee_outfile_create_nameless(file->path, &(struct bee_error){ 0 });

	if (fd < 0 || fallocate(fd, 0, 0, (off_t)bytes) == 0)
		return fd;
	close(fd);
	return -1;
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
	int result = !is_spare(file->path) && rename(file->path, old_path) < 0 && errno != ENOENT ?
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
