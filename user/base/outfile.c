// SPDX-License-Identifier: MIT
/* Writes an output under a temporary name, and renames it once it is complete. */
#include "base/outfile.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/alloc.h"

#define NO_REPLACE 1 /* RENAME_NOREPLACE, which old C libraries lack */

int bee_fail_write(struct bee_error *err, const char *path, int code)
{
	const char *remedy = "choose a path that you can write";

	if (code == ENOENT)
		remedy = "create its directory, or choose another path";
	else if (code == EISDIR)
		remedy = "name a file";
	else if (code == ENOSPC || code == EDQUOT || code == EFBIG)
		remedy = "free some space, or write to another disk";
	else if (code == EEXIST)
		remedy = "another recording writes files of this name, so choose another";
	else if (code == EPIPE)
		remedy = "its reader has gone, so write to a file instead";
	return bee_fail(err, code, "cannot write %s: %s; %s",
			strcmp(path, "-") == 0 ? "standard output" : path, strerror(code), remedy);
}

void bee_give_to_sudo_user(int fd)
{
	const char *uid = getenv("SUDO_UID"), *gid = getenv("SUDO_GID");

	if (geteuid() == 0 && uid && gid &&
	    fchown(fd, (uid_t)strtoul(uid, NULL, 10), (gid_t)strtoul(gid, NULL, 10)) < 0 &&
	    errno != EPERM)
		bee_warn("an output stays root's: %s", strerror(errno));
}

bool bee_is_standard_output(const char *path)
{
	return !strcmp(path, "-") || !strcmp(path, "/dev/stdout") || !strcmp(path, "/dev/fd/1");
}

static int standard_stream(const char *path)
{
	if (bee_is_standard_output(path))
		return STDOUT_FILENO;
	return strcmp(path, "/dev/stderr") == 0 ? STDERR_FILENO : -1;
}

/* A link is replaced, never followed, except for the kernel's own, as in ">(gzip)". */
static int stat_target(const char *path, struct stat *st)
{
	return strncmp(path, "/dev/fd/", 8) == 0 ? stat(path, st) : lstat(path, st);
}

bool bee_is_stream(const char *path)
{
	struct stat st;

	return standard_stream(path) >= 0 ||
	       (stat_target(path, &st) == 0 && (S_ISFIFO(st.st_mode) || S_ISCHR(st.st_mode)));
}

static int open_stream(const char *path)
{
	if (standard_stream(path) >= 0)
		return fcntl(standard_stream(path), F_DUPFD_CLOEXEC, 0);
	return open(path, O_WRONLY | O_NOCTTY | O_CLOEXEC |
				  (strncmp(path, "/dev/fd/", 8) == 0 ? 0 : O_NOFOLLOW));
}

static int open_temp(const char *path, char **temp_path)
{
	const char *slash = strrchr(path, '/');
	struct stat st;

	if (lstat(path, &st) == 0) {
		if (S_ISDIR(st.st_mode))
			errno = EISDIR;
		/* A rename would get around the file's own permissions. */
		if (S_ISDIR(st.st_mode) || (S_ISREG(st.st_mode) && access(path, W_OK) < 0))
			return -1;
	} else if (errno != ENOENT || !*path) {
		return -1;
	}
	*temp_path = bee_format("%.*s.beeread-XXXXXX", slash ? (int)(slash - path + 1) : 0, path);

	int fd = mkostemp(*temp_path, O_CLOEXEC);

	if (fd >= 0)
		bee_give_to_sudo_user(fd);
	return fd;
}

void bee_outfile_set_mode(const struct bee_outfile *file, mode_t mode)
{
	mode_t mask = umask(077);

	umask(mask);
	if (!file->is_stream)
		fchmod(file->fd, mode & ~mask);
}

static int open_as(bool is_stream, const char *path, mode_t mode, struct bee_error *err,
		   struct bee_outfile *out)
{
	struct bee_outfile file = { .is_stream = is_stream };

	*out = (struct bee_outfile){ 0 };
	file.fd = is_stream ? open_stream(path) : open_temp(path, &file.temp_path);
	if (file.fd < 0) {
		bee_fail_write(err, path, errno);
		free(file.temp_path);
		return -1;
	}
	bee_outfile_set_mode(&file, mode);
	file.path = bee_strdup(path);
	*out = file;
	return 0;
}

int bee_outfile_open(const char *path, mode_t mode, struct bee_error *err, struct bee_outfile *out)
{
	return open_as(bee_is_stream(path), path, mode, err, out);
}

int bee_outfile_create(const char *path, mode_t mode, struct bee_error *err,
		       struct bee_outfile *out)
{
	return open_as(false, path, mode, err, out);
}

const char *bee_temp_folder(const char *usual)
{
	const char *folder = getenv("TMPDIR");

	return folder && *folder ? folder : usual;
}

int bee_outfile_create_nameless(const char *path, struct bee_error *err)
{
	struct bee_outfile file;

	if (bee_outfile_create(path, 0600, err, &file) < 0)
		return -1;
	unlink(file.temp_path);
	free(file.temp_path);
	free(file.path);
	return file.fd;
}

/* Not by link() and unlink(): where a server goes by paths, the open file would lose its own. */
static int rename_to_new(const char *from, const char *to)
{
#ifdef SYS_renameat2
	if (syscall(SYS_renameat2, AT_FDCWD, from, AT_FDCWD, to, NO_REPLACE) == 0)
		return 0;
#endif
	/* Network filesystems have no such rename, so an empty file claims the name first. */
	int claim = open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (claim < 0)
		return -1;
	close(claim);
	return rename(from, to);
}

static int publish_by(int (*move)(const char *from, const char *to), struct bee_outfile *file,
		      struct bee_error *err)
{
	if (!file->temp_path)
		return 0;
	/* Without the sync, a power cut could leave an empty file where the earlier one was. */
	if (fdatasync(file->fd) < 0 || move(file->temp_path, file->path) < 0)
		return bee_fail_write(err, file->path, errno);
	free(file->temp_path);
	file->temp_path = NULL;
	return 0;
}

int bee_outfile_publish(struct bee_outfile *file, struct bee_error *err)
{
	return publish_by(rename, file, err);
}

int bee_outfile_publish_new(struct bee_outfile *file, struct bee_error *err)
{
	return publish_by(rename_to_new, file, err);
}

void bee_outfile_close(struct bee_outfile *file)
{
	if (!file->path)
		return;
	close(file->fd);
	if (file->temp_path)
		unlink(file->temp_path);
	free(file->temp_path);
	free(file->path);
	*file = (struct bee_outfile){ 0 };
}

int bee_outfile_check(const char *path, struct bee_error *err)
{
	struct bee_outfile file;

	/* Opening a pipe and closing it again would end its reader. */
	if (bee_is_stream(path))
		return standard_stream(path) >= 0 || access(path, W_OK) == 0 ?
			       0 :
			       bee_fail_write(err, path, errno);
	if (bee_outfile_open(path, 0600, err, &file) < 0)
		return -1;
	bee_outfile_close(&file);
	return 0;
}
