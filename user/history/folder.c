// SPDX-License-Identifier: GPL-2.0-or-later
/* Makes, locks and lists a history's folder. It touches no file whose name is not one of its own. */
#include "history/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/io.h"
#include "base/outfile.h"

#define MARK_NAME "beeprof-history"
#define MARK_TEXT "beeprof history, format "
#define MAX_MARK_BYTES 4096
#define FILE_MODE 0600
#define FOLDER_MODE 0700
#define BLOCK_BYTES 4096
/* The writer of a recorder that was killed a moment ago may still be saving its last step. */
#define LOCK_PATIENCE_MS 3000
#define LOCK_EVERY_MS 50

bool bee_is_history(int fd)
{
	struct stat st;

	return fstatat(fd, MARK_NAME, &st, 0) == 0;
}

static void name_file(struct bee_history_file *file)
{
	time_t seconds = (time_t)(file->start.realtime_ns / (int64_t)BEE_NS_PER_S);
	char date[24] = "";
	struct tm utc;

	if (gmtime_r(&seconds, &utc))
		strftime(date, sizeof(date), "%Y%m%dT%H%M%SZ", &utc);
	snprintf(file->name, sizeof(file->name),
		 file->is_incident ? "%08u-%s-%us.bee" : "%08u-%s.steps", file->number, date,
		 (unsigned int)(file->duration_ns / BEE_NS_PER_S));
}

/* True only for a name that would be written in just that way. */
static bool parse_name(const char *name, struct bee_history_file *out)
{
	struct tm utc = { 0 };
	char *rest;

	*out = (struct bee_history_file){ .number = (uint32_t)strtoul(name, &rest, 10) };
	rest = strptime(rest, "-%Y%m%dT%H%M%SZ", &utc);
	if (!rest || utc.tm_year < 70 || utc.tm_year > 300 || out->number > INT32_MAX)
		return false;
	out->start.realtime_ns = (int64_t)timegm(&utc) * (int64_t)BEE_NS_PER_S;
	out->is_incident = *rest == '-';
	if (out->is_incident)
		out->duration_ns = (uint16_t)strtoul(rest + 1, NULL, 10) * BEE_NS_PER_S;
	name_file(out);
	return !strcmp(name, out->name);
}

/* Fails with ENOENT if the writer has removed it meanwhile, and with EINVAL if it is no plain file. */
static int look_at_file(const struct bee_history_folder *folder, struct bee_history_file *file)
{
	uint8_t header[BEE_STEPS_HEADER_BYTES] = { 0 };
	struct bee_cursor cur = bee_cursor(header, sizeof(header));
	struct stat st;

	if (fstatat(folder->fd, file->name, &st, 0) < 0)
		return -1;
	errno = EINVAL;
	file->bytes = (uint64_t)st.st_size;
	if (!S_ISREG(st.st_mode) || file->is_incident)
		return S_ISREG(st.st_mode) ? 0 : -1;

	int fd = bee_open_regular(folder->fd, file->name);

	if (fd < 0)
		return -1;
	if (bee_read_at(fd, header, sizeof(header), 0) == 0)
		file->version = bee_steps_header_take(&cur, &file->start);
	close(fd);
	return 0;
}

static int fail_newer(const struct bee_history_folder *folder, unsigned long version,
		      struct bee_error *err)
{
	return bee_fail(err, ENOTSUP,
			"%s has history format %lu, and this beeread " BEE_VERSION
			" knows up to format %d; use a newer beeread",
			folder->path, version, BEE_HISTORY_VERSION);
}

static int fail_read(const struct bee_history_folder *folder, const char *name,
		     struct bee_error *err)
{
	return bee_fail(err, errno, "cannot read %s/%s: %s; %s", folder->path, name,
			strerror(errno),
			errno == EACCES ?
				"a history is private to its owner, so ask them or use sudo" :
				"check the disk, or copy the folder again");
}

static int compare_files(const void *left, const void *right)
{
	const struct bee_history_file *a = left, *b = right;

	return BEE_COMPARE(a->number, b->number) ?: strcmp(a->name, b->name);
}

static int list_file(struct bee_history_folder *folder, const char *name, struct bee_error *err)
{
	struct bee_history_file file;

	if (!parse_name(name, &file))
		return 0;
	if (look_at_file(folder, &file) < 0)
		return errno == EACCES || errno == EMFILE ? fail_read(folder, name, err) : 0;
	if (file.version > BEE_HISTORY_VERSION)
		return fail_newer(folder, file.version, err);
	if (folder->files.len == BEE_HISTORY_MAX_FILES)
		return bee_fail(err, EFBIG, "%s has over %d files; move the older ones elsewhere",
				folder->path, BEE_HISTORY_MAX_FILES);
	bee_vec_push(&folder->files, file);
	return 0;
}

static DIR *open_listing(const struct bee_history_folder *folder)
{
	return fdopendir(openat(folder->fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

static int list_files(struct bee_history_folder *folder, struct bee_error *err)
{
	DIR *listing = open_listing(folder);
	int result = 0;

	if (!listing)
		return fail_read(folder, "", err);
	for (const struct dirent *entry; result == 0 && (entry = readdir(listing));)
		result = list_file(folder, entry->d_name, err);
	closedir(listing);
	bee_vec_sort(&folder->files, compare_files);
	return result;
}

/* A mark that a power cut has left empty is no reason to refuse: each file has its version too. */
static int check_mark(const struct bee_history_folder *folder, struct bee_error *err)
{
	struct bee_buf mark = { 0 };
	unsigned long version = 0;

	if (bee_read_file(folder->fd, MARK_NAME, MAX_MARK_BYTES, &mark) < 0 && errno == EACCES)
		return fail_read(folder, MARK_NAME, err);
	if (!strncmp(bee_buf_text(&mark), MARK_TEXT, strlen(MARK_TEXT)))
		version = strtoul(bee_buf_text(&mark) + strlen(MARK_TEXT), NULL, 10);
	free(mark.at);
	return version > BEE_HISTORY_VERSION ? fail_newer(folder, version, err) : 0;
}

int bee_history_folder_open(int fd, const char *path, struct bee_error *err,
			    struct bee_history_folder *out)
{
	*out = (struct bee_history_folder){ .path = path,
					    .fd = fcntl(fd, F_DUPFD_CLOEXEC, 0),
					    .mark_fd = -1 };
	return check_mark(out, err) < 0 ? -1 : list_files(out, err);
}

static bool is_empty(const struct bee_history_folder *folder)
{
	DIR *listing = open_listing(folder);
	bool has_any = !listing;

	for (const struct dirent *entry; !has_any && (entry = readdir(listing));)
		has_any = strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0 &&
			  strcmp(entry->d_name, "lost+found") != 0;
	if (listing)
		closedir(listing);
	return !has_any;
}

/* Like a capture, a file goes to the user of sudo, but never to a stranger who owns the folder. */
static int create_file(const struct bee_history_folder *folder, const char *name, int flags)
{
	int fd = openat(folder->fd, name,
			O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC | flags,
			FILE_MODE);
	struct stat st;

	if (fd >= 0 && flags & O_EXCL && fstat(folder->fd, &st) == 0 && st.st_uid != geteuid())
		bee_give_to_sudo_user(fd);
	return fd;
}

static int lock(struct bee_history_folder *folder, struct bee_error *err)
{
	for (int waited_ms = 0; flock(folder->mark_fd, LOCK_EX | LOCK_NB) < 0;
	     waited_ms += LOCK_EVERY_MS) {
		if (errno != EWOULDBLOCK)
			return bee_fail(err, errno, "cannot lock %s: %s; keep it on a local disk",
					folder->path, strerror(errno));
		if (waited_ms >= LOCK_PATIENCE_MS)
			return bee_fail(
				err, EBUSY,
				"another beeread is recording to %s; stop it, or choose another folder",
				folder->path);
		usleep(LOCK_EVERY_MS * 1000);
	}
	return 0;
}

/* On a full disk the mark stays empty until a later run, and the recording waits for room. */
static void fill_mark(const struct bee_history_folder *folder)
{
	struct stat st;

	if (fstat(folder->mark_fd, &st) == 0 && !st.st_size && st.st_nlink == 1)
		dprintf(folder->mark_fd, MARK_TEXT "%d\n", BEE_HISTORY_VERSION);
}

static bool is_removed(int fd)
{
	struct stat st;

	return fstat(fd, &st) == 0 && !st.st_nlink;
}

/* Someone may have emptied the folder to free space. With no mark, it is neither known nor locked. */
static int renew_mark(struct bee_history_folder *folder)
{
	if (!is_removed(folder->mark_fd))
		return 0;

	int fd = create_file(folder, MARK_NAME, bee_is_history(folder->fd) ? 0 : O_EXCL);

	if (fd < 0)
		return -1;
	if (flock(fd, LOCK_EX | LOCK_NB) < 0) {
		close(fd);
		errno = EBUSY;
		return -1;
	}
	close(folder->mark_fd);
	folder->mark_fd = fd;
	fill_mark(folder);
	return 0;
}

bool bee_history_folder_is_gone(const struct bee_history_folder *folder)
{
	return is_removed(folder->fd);
}

static int mark(struct bee_history_folder *folder, struct bee_error *err)
{
	bool is_new = !bee_is_history(folder->fd);
	struct stat st;

	if (is_new && !is_empty(folder))
		return bee_fail(err, ENOTEMPTY,
				"%s has other files, and is no history; name a new or empty folder",
				folder->path);
	/* Such as an empty /tmp, which must not be made private. */
	if (is_new && fstat(folder->fd, &st) == 0 && st.st_mode & S_ISVTX)
		return bee_fail(err, EPERM,
				"%s is shared with other users; name a new folder in it",
				folder->path);
	if (is_new) {
		fchmod(folder->fd, FOLDER_MODE);
		folder->mark_fd = create_file(folder, MARK_NAME, O_EXCL);
	}
	if (folder->mark_fd < 0)
		folder->mark_fd = create_file(folder, MARK_NAME, 0);
	if (folder->mark_fd < 0)
		return bee_fail_write(err, folder->path, errno);
	if (lock(folder, err) < 0)
		return -1;
	fill_mark(folder);
	return check_mark(folder, err);
}

int bee_history_folder_claim(const char *path, struct bee_error *err,
			     struct bee_history_folder *out)
{
	bool is_new = mkdir(path, FOLDER_MODE) == 0;

	*out = (struct bee_history_folder){ .path = path, .fd = -1, .mark_fd = -1 };
	if (!is_new && errno != EEXIST)
		return bee_fail_write(err, path, errno);
	out->fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (out->fd < 0 && errno == ENOTDIR)
		return bee_fail(err, errno, "%s is a file; name a folder for the history", path);
	if (out->fd < 0)
		return bee_fail_write(err, path, errno);
	if (is_new)
		bee_give_to_sudo_user(out->fd);
	return mark(out, err) < 0 ? -1 : list_files(out, err);
}

void bee_history_folder_close(struct bee_history_folder *folder)
{
	if (folder->mark_fd >= 0)
		close(folder->mark_fd);
	if (folder->fd >= 0)
		close(folder->fd);
	bee_vec_free(&folder->files);
	folder->fd = folder->mark_fd = -1;
}

int bee_history_folder_add(struct bee_history_folder *folder, struct bee_history_file file)
{
	int fd;

	if (renew_mark(folder) < 0)
		return -1;
	file.number = folder->files.len ? folder->files.at[folder->files.len - 1].number : 0;
	do {
		file.number++;
		name_file(&file);
		fd = create_file(folder, file.name, O_EXCL);
	} while (fd < 0 && errno == EEXIST);
	if (fd >= 0)
		bee_vec_push(&folder->files, file);
	return fd;
}

void bee_history_folder_remove(struct bee_history_folder *folder, size_t index)
{
	struct bee_history_file *file = &folder->files.at[index];

	if (unlinkat(folder->fd, file->name, 0) < 0 && errno != ENOENT)
		bee_warn("cannot remove %s/%s: %s", folder->path, file->name, strerror(errno));
	memmove(file, file + 1, (--folder->files.len - index) * sizeof(*file));
}

uint64_t bee_history_folder_bytes(const struct bee_history_folder *folder, bool only_incidents)
{
	uint64_t blocks = 0;

	bee_vec_for_each(file, &folder->files)
		if (file->is_incident || !only_incidents)
			blocks += (file->bytes + BLOCK_BYTES - 1) / BLOCK_BYTES;
	return blocks * BLOCK_BYTES;
}
