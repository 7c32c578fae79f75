// SPDX-License-Identifier: GPL-2.0-or-later
#include "record/opener.h"

#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/intern.h"
#include "base/io.h"
#include "base/clock.h"
#include "record/procfs.h"

#define MAX_VDSO_BYTES BEE_MIB
/* File times are coarse, and so is a process's time of birth. */
#define CLOCK_SLACK_NS (2 * BEE_NS_PER_S)

static int open_foreign_root(uint32_t tid)
{
	int fd = bee_proc_open(tid, "root", O_PATH | O_DIRECTORY);
	struct stat ours, theirs;

	if (fd >= 0 && fstat(fd, &theirs) == 0 && stat("/", &ours) == 0 &&
	    ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino) {
		close(fd);
		return -1;
	}
	return fd;
}

static struct bee_file_key jit_key(uint32_t pid)
{
	return (struct bee_file_key){ .kind = BEE_FILE_JIT, .inode = pid };
}

void bee_forget_jit(struct bee_files *files, uint32_t pid)
{
	struct bee_file_key key = jit_key(pid);

	bee_files_forget(files, &key);
}

static struct bee_file *open_jit(struct bee_files *files, const struct bee_mapping *mapping)
{
	struct bee_file_key key = jit_key(mapping->pid);
	struct bee_file *file = bee_files_find(files, &key);
	struct bee_proc_stat process;

	if (file)
		return file;

	/* The runtime writes its map in its own /tmp, under the pid that it sees. */
	uint64_t own_pid = bee_proc_status_number(mapping->tid, "NStgid");
	char *path = bee_format("/tmp/perf-%" PRIu64 ".map", own_pid ? own_pid : mapping->pid);

	file = bee_file_create(&key, path);
	free(path);
	if (bee_proc_stat(mapping->pid, &process)) {
		file->directory_fd = bee_proc_open(mapping->tid, "root/tmp", O_PATH | O_DIRECTORY);
		file->born_realtime_ns = bee_clock_ns(CLOCK_REALTIME) -
					 (bee_clock_ns(CLOCK_BOOTTIME) - process.start_boottime_ns);
	}
	return bee_files_add(files, file);
}

void bee_disown_jit(struct bee_files *files, struct bee_space *space, uint32_t child_pid)
{
	for (size_t i = 0; i < space->code.len; i++)
		if (space->code.at[i].is_anonymous)
			bee_space_map(
				space, files, space->code.at[i].start, space->code.at[i].end, 0,
				open_jit(files, &(struct bee_mapping){ child_pid, child_pid }));
}

int bee_open_jit_map(struct bee_file *file)
{
	const char *name = strrchr(file->path, '/') + 1;
	struct stat st;

	if (file->fd < 0 && file->directory_fd >= 0 &&
	    fstatat(file->directory_fd, name, &st, AT_SYMLINK_NOFOLLOW) == 0 &&
	    S_ISREG(st.st_mode) &&
	    bee_timespec_ns(st.st_mtim) + CLOCK_SLACK_NS >= file->born_realtime_ns)
		file->fd = bee_open_regular(file->directory_fd, name);
	return file->fd;
}

static void read_image(uint32_t tid, uint64_t address, size_t size, struct bee_buf *image)
{
	int fd = bee_proc_open(tid, "mem", O_RDONLY);

	if (fd < 0)
		return;
	bee_vec_reserve(image, size);
	if (bee_read_at(fd, image->at, size, address) == 0 &&
	    memcmp(image->at, ELFMAG, SELFMAG) == 0)
		image->len = size;
	close(fd);
}

/* There is one vDSO for each word size. Ours is read from ourselves, who cannot go away. */
static struct bee_file *open_vdso(struct bee_files *files, const struct bee_mapping *mapping)
{
	uint64_t ours = getauxval(AT_SYSINFO_EHDR), size = mapping->end - mapping->start;
	bool is_wide = mapping->start > UINT32_MAX;
	struct bee_file_key key = { .kind = BEE_FILE_VDSO, .inode = is_wide, .size = size };
	struct bee_file *file = bee_files_find(files, &key);

	if (file)
		return file;
	file = bee_file_create(&key, mapping->path);
	if (size <= MAX_VDSO_BYTES && ours && is_wide == (ours > UINT32_MAX))
		read_image((uint32_t)getpid(), ours, (size_t)size, &file->image);
	else if (size <= MAX_VDSO_BYTES)
		read_image(mapping->tid, mapping->start, (size_t)size, &file->image);
	bee_files_add(files, file);
	if (!file->image.len)
		bee_files_forget(files, &key);
	return file;
}

static bool is_the_mapped_file(const struct stat *st, const struct bee_mapping *mapping,
			       bool must_match_device)
{
	uint64_t mtime_ns = bee_timespec_ns(st->st_mtim);

	if (!S_ISREG(st->st_mode) || st->st_ino != mapping->inode ||
	    (must_match_device && st->st_dev != mapping->device))
		return false;
	/* Written since it was mapped? A time in the future only shows a clock that is wrong. */
	return mtime_ns <= mapping->realtime_ns || mtime_ns > bee_clock_ns(CLOCK_REALTIME);
}

static struct bee_file_key key_of(const struct stat *st)
{
	return (struct bee_file_key){ BEE_FILE_ELF, st->st_dev, st->st_ino, (uint64_t)st->st_size,
				      bee_timespec_ns(st->st_mtim) };
}

static bool is_elf(int fd)
{
	char magic[SELFMAG];

	return bee_read_at(fd, magic, SELFMAG, 0) == 0 && memcmp(magic, ELFMAG, SELFMAG) == 0;
}

static struct bee_recent_file *recent_for(struct bee_opener *opener,
					  const struct bee_mapping *mapping)
{
	return &opener->recent[bee_hash_u64(mapping->inode) % BEE_NR_RECENT_FILES];
}

static void keep_open(struct bee_recent_file *recent, int fd)
{
	if (recent->is_open)
		close(recent->fd);
	*recent = (struct bee_recent_file){ fd >= 0, fd };
}

void bee_opener_free(struct bee_opener *opener)
{
	for (size_t i = 0; i < BEE_NR_RECENT_FILES; i++)
		keep_open(&opener->recent[i], -1);
}

static struct bee_file *find_recent(struct bee_opener *opener, const struct bee_mapping *mapping)
{
	const struct bee_recent_file *recent = recent_for(opener, mapping);
	struct stat st;

	if (!recent->is_open || fstat(recent->fd, &st) < 0 ||
	    !is_the_mapped_file(&st, mapping, true))
		return NULL;

	struct bee_file_key key = key_of(&st);

	return bee_files_find(opener->files, &key);
}

static struct bee_file *open_by(struct bee_opener *opener, const struct bee_mapping *mapping,
				const char *path, bool must_match_device)
{
	struct bee_files *files = opener->files;
	struct stat st;

	if (stat(path, &st) < 0 || !is_the_mapped_file(&st, mapping, must_match_device))
		return NULL;

	struct bee_file_key key = key_of(&st);
	struct bee_file *file = bee_files_find(files, &key);

	if (file && st.st_dev == mapping->device)
		keep_open(recent_for(opener, mapping), bee_open_regular(AT_FDCWD, path));

	int fd = file ? -1 : bee_open_regular(AT_FDCWD, path);

	if (fd < 0)
		return file;

	bool is_same = fstat(fd, &st) == 0 && is_the_mapped_file(&st, mapping, must_match_device);

	if (!is_same || !is_elf(fd)) {
		close(fd);
		/* Some runtimes keep the code that they generate in a file. */
		return is_same ? open_jit(files, mapping) : NULL;
	}
	key = key_of(&st);
	file = bee_file_create(&key, mapping->path);
	file->fd = fd;
	file->root_fd = open_foreign_root(mapping->tid);
	return bee_files_add(files, file);
}

/* These show stat() a device that is not the one that the kernel reports for a mapping. */
static bool hides_device(const char *path)
{
	struct statfs fs;

	return statfs(path, &fs) == 0 && ((uint32_t)fs.f_type == OVERLAYFS_SUPER_MAGIC ||
					  (uint32_t)fs.f_type == BTRFS_SUPER_MAGIC);
}

static struct bee_file *open_file(struct bee_opener *opener, const struct bee_mapping *mapping)
{
	char *by_range = bee_format("/proc/%u/map_files/%" PRIx64 "-%" PRIx64, mapping->tid,
				    mapping->start, mapping->end);
	char *by_root = bee_format("/proc/%u/root%s", mapping->tid, mapping->path);
	struct bee_file *file = open_by(opener, mapping, by_range, false);

	if (!file)
		file = open_by(opener, mapping, by_root, false);
	/* The process has gone. What we see at its path may be another file, from another root. */
	if (!file)
		file = open_by(opener, mapping, mapping->path, !hides_device(mapping->path));
	free(by_range);
	free(by_root);
	return file;
}

static bool starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

struct bee_file *bee_open_mapping(struct bee_opener *opener, const struct bee_mapping *mapping)
{
	struct bee_files *files = opener->files;

	if (strcmp(mapping->path, "[vdso]") == 0)
		return open_vdso(files, mapping);
	if (!mapping->inode || mapping->path[0] != '/' || starts_with(mapping->path, "/dev/zero") ||
	    starts_with(mapping->path, "/anon_hugepage"))
		return open_jit(files, mapping);

	struct bee_file *file = find_recent(opener, mapping) ?: open_file(opener, mapping);

	if (!file && starts_with(mapping->path, "/memfd:"))
		return open_jit(files, mapping);
	if (file)
		return file;

	/* With no size, this key is no real file's. */
	struct bee_file_key key = { BEE_FILE_ELF, mapping->device, mapping->inode,
				    .mtime_ns =
					    bee_hash_bytes(mapping->path, strlen(mapping->path)) };

	file = bee_files_find(files, &key);
	return file ? file : bee_files_add(files, bee_file_create(&key, mapping->path));
}
