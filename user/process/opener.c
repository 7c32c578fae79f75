// SPDX-License-Identifier: GPL-2.0-or-later
/* Opens a mapping's file by the ways that /proc and its path offer. */
#include "process/opener.h"

#include <elf.h>
#include <errno.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <sys/auxv.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/intern.h"
#include "base/proxy.h"
#include "base/text.h"
#include "elf/zip.h"
#include "process/procfs.h"

#define MAX_VDSO_BYTES BEE_MIB
/* Each exec maps the same few libraries. Should one be rewritten just then, reading it will tell. */
#define TRUST_NS (100 * BEE_NS_PER_MS)
#define TRUSTED_AGE_NS (600 * BEE_NS_PER_S)

/* The state of the search for one mapping's file. */
struct search {
	struct bee_opener *opener;
	const struct bee_mapping *mapping;
	char *link; /* in map_files */
	enum bee_lack lack; /* the most telling reason why a way to it has failed */
};

static void read_image(uint32_t pid, uint32_t tid, uint64_t address, size_t size,
		       struct bee_buf *image)
{
	bee_vec_reserve(image, size);
	if (bee_proc_read_memory(pid, tid, address, image->at, size) &&
	    memcmp(image->at, ELFMAG, SELFMAG) == 0)
		image->len = size;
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
		read_image((uint32_t)getpid(), (uint32_t)getpid(), ours, (size_t)size,
			   &file->image);
	else if (size <= MAX_VDSO_BYTES)
		read_image(mapping->pid, mapping->tid, mapping->start, (size_t)size, &file->image);
	bee_files_add(files, file);
	if (!file->image.len)
		bee_files_forget(files, &key);
	return file;
}

/*
 * Nobody on this machine may write to a program while it runs, except on Linux 6.11 and early 6.12.
 * The mapping must still be there, or this may be a later run of a new build.
 */
static bool is_being_run(const struct stat *st, const struct bee_mapping *mapping)
{
	char *link = bee_format("/proc/%u/exe", mapping->tid);
	const struct bee_file_path path = { .text = link,
					    .device = mapping->device,
					    .pid = mapping->pid };
	struct stat program;
	bool is_same = bee_path_stat(&path, &program) == 0 && program.st_dev == st->st_dev &&
		       program.st_ino == st->st_ino;

	free(link);
	return is_same &&
	       !bee_mapping_is_gone(mapping->pid, mapping->tid, mapping->start, mapping->end);
}

static bool is_the_mapped_file(const struct stat *st, const struct bee_mapping *mapping,
			       bool must_match_device)
{
	uint64_t mtime_ns = bee_timespec_ns(st->st_mtim);

	if (!S_ISREG(st->st_mode) || st->st_ino != mapping->inode ||
	    (must_match_device && st->st_dev != mapping->device))
		return false;
	if (bee_is_jitdump_path(mapping->path))
		return true;
	/*
	 * Written since it was mapped? That would have set both times. An mtime in the future, or one
	 * that has only just ceased to be, came from another machine's clock.
	 */
	return mtime_ns <= mapping->realtime_ns || mtime_ns > bee_clock_ns(CLOCK_REALTIME) ||
	       bee_timespec_ns(st->st_ctim) <= mapping->realtime_ns || is_being_run(st, mapping);
}

static struct bee_file_key key_of(const struct stat *st)
{
	return (struct bee_file_key){ BEE_FILE_ELF, st->st_dev, st->st_ino, (uint64_t)st->st_size,
				      bee_timespec_ns(st->st_mtim) };
}

static struct bee_recent_file *recent_for(struct bee_opener *opener,
					  const struct bee_mapping *mapping)
{
	return &opener->recent[bee_hash_u64(mapping->inode) % BEE_NR_RECENT_FILES];
}

void bee_opener_free(struct bee_opener *opener)
{
	bee_fresh_files_free(&opener->fresh);
	bee_map_free(&opener->stuck_devices);
}

static bool is_unchanged(struct bee_recent_file *recent, const struct bee_file *file,
			 const struct bee_mapping *mapping)
{
	uint64_t now_ns = bee_clock_ns(CLOCK_MONOTONIC);
	struct stat st;

	if (now_ns < recent->trusted_until_ns)
		return true;
	if (bee_held_stat(file->handle, &st) < 0 || !is_the_mapped_file(&st, mapping, true) ||
	    (uint64_t)st.st_size != file->key.size ||
	    bee_timespec_ns(st.st_mtim) != file->key.mtime_ns)
		return false;
	if (bee_timespec_ns(st.st_ctim) + TRUSTED_AGE_NS < mapping->realtime_ns)
		recent->trusted_until_ns = now_ns + TRUST_NS;
	return true;
}

static struct bee_file *find_recent(struct bee_opener *opener, const struct bee_mapping *mapping)
{
	struct bee_recent_file *recent = recent_for(opener, mapping);
	bool is_same = recent->key.inode == mapping->inode && recent->key.device == mapping->device;
	struct bee_file *file = is_same ? bee_files_find(opener->files, &recent->key) : NULL;

	if (!file || is_unchanged(recent, file, mapping))
		return file;
	bee_files_release(opener->files, file);
	return NULL;
}

static void open_foreign_root(struct bee_file *file, const struct bee_mapping *mapping)
{
	char *path = bee_format("/proc/%u/root", mapping->tid), target[2];
	struct bee_held_facts facts;

	file->root = bee_held_open_directory(
		&(struct bee_file_path){ .text = path, .directory = path }, &facts);
	/* A process may also be confined to a folder of our own root. */
	if (file->root && facts.is_on_our_root && readlink(path, target, sizeof(target)) == 1) {
		bee_held_close(file->root);
		file->root = 0;
	}
	file->pins_mount |= file->root && !facts.is_on_our_root;
	free(path);
}

static struct bee_file *fail(struct search *search)
{
	enum bee_lack lack = bee_lack_of_errno(errno);

	/* Only map_files needs the right to trace, so a refusal there says nothing of the file. */
	if (errno != EPERM && lack != BEE_LACKS_FILE && search->lack != BEE_LACKS_ANSWER)
		search->lack = lack;
	return NULL;
}

/* Gives the name of the ELF file in the archive, which is a string to free; or NULL. */
static char *find_member(const struct bee_mapping *mapping, bee_handle handle,
			 const struct bee_held_facts *facts, struct bee_file_key *key)
{
	char *name =
		memcmp(facts->magic, BEE_ZIP_MAGIC, sizeof(facts->magic)) == 0 ?
			bee_zip_find_elf(handle, key->size, mapping->file_offset, &key->member) :
			NULL;
	char *path = name ? bee_format("%s!/%s", mapping->path, name) : NULL;

	free(name);
	return path;
}

/* Takes over @handle. */
static struct bee_file *add_file(struct search *search, const struct bee_file_key *key,
				 const char *path, bee_handle handle,
				 const struct bee_held_facts *facts)
{
	const struct bee_mapping *mapping = search->mapping;
	struct bee_opener *opener = search->opener;
	struct bee_file *file = bee_file_create(key, path);

	file->handle = handle;
	file->pins_mount = !facts->is_on_our_root;
	open_foreign_root(file, mapping);
	bee_files_add(opener->files, file);
	/* A job may make many files between two drains. */
	if (!mapping->is_from_snapshot) {
		bee_fresh_files_tend(&opener->fresh, opener->files);
		bee_fresh_files_add(&opener->fresh, file, facts, mapping->pid, search->link);
	}
	return file;
}

static struct bee_file *hold(struct search *search, const struct bee_file_path *path,
			     bool must_match_device)
{
	const struct bee_mapping *mapping = search->mapping;
	struct bee_files *files = search->opener->files;
	struct bee_held_facts facts;
	bee_handle handle = bee_held_open(path, &facts);

	if (!handle)
		return fail(search);
	if (!is_the_mapped_file(&facts.st, mapping, must_match_device)) {
		bee_held_close(handle);
		return NULL;
	}

	struct bee_file_key key = key_of(&facts.st);

	if (memcmp(facts.magic, ELFMAG, SELFMAG) == 0)
		return add_file(search, &key, mapping->path, handle, &facts);

	char *member = find_member(mapping, handle, &facts, &key);
	/* Some runtimes keep the code that they generate in a file. */
	struct bee_file *file = member ? bee_files_find(files, &key) :
					 bee_open_jit(files, mapping->pid, mapping->tid);

	if (!member && bee_is_jitdump_path(mapping->path))
		bee_set_jitdump(file, handle);
	else if (file)
		bee_held_close(handle);
	else
		file = add_file(search, &key, member, handle, &facts);
	free(member);
	return file;
}

static struct bee_file *open_by(struct search *search, struct bee_file_path path,
				bool must_match_device)
{
	const struct bee_mapping *mapping = search->mapping;
	struct stat st;

	path.device = mapping->device;
	if (bee_path_stat(&path, &st) < 0)
		return fail(search);
	if (!is_the_mapped_file(&st, mapping, must_match_device))
		return NULL;

	struct bee_file_key key = key_of(&st);
	struct bee_file *file = bee_files_find(search->opener->files, &key) ?:
					hold(search, &path, must_match_device);

	if (file && file->key.device == mapping->device && !file->key.member.size)
		*recent_for(search->opener, mapping) = (struct bee_recent_file){ .key = file->key };
	return file;
}

/* These show stat() a device that is not the one that the kernel reports for a mapping. */
static bool hides_device(const struct bee_file_path *path)
{
	struct statfs fs;

	return bee_path_statfs(path, &fs) == 0 && ((uint32_t)fs.f_type == OVERLAYFS_SUPER_MAGIC ||
						   (uint32_t)fs.f_type == BTRFS_SUPER_MAGIC);
}

static char *link_to(uint32_t tid, uint64_t start, uint64_t end)
{
	return bee_format("/proc/%u/map_files/%" PRIx64 "-%" PRIx64, tid, start, end);
}

static struct bee_file *open_file(struct search *search)
{
	const struct bee_mapping *mapping = search->mapping;
	char *by_root = bee_format("/proc/%u/root%s", mapping->tid, mapping->path);
	char *directory =
		bee_memdup(mapping->path, (size_t)(strrchr(mapping->path, '/') - mapping->path));
	const struct bee_file_path ours = { .text = mapping->path,
					    .device = mapping->device,
					    .directory = directory };

	search->link = link_to(mapping->tid, mapping->start, mapping->end);

	struct bee_file *file = open_by(
		search, (struct bee_file_path){ .text = search->link, .pid = mapping->pid }, false);

	if (!file)
		file = open_by(search,
			       (struct bee_file_path){ .text = by_root, .directory = directory },
			       false);
	/* The process has gone. What we see at its path may be another file, from another root. */
	if (!file)
		file = open_by(search, ours, !hides_device(&ours));
	free(search->link);
	free(by_root);
	free(directory);
	return file;
}

bool bee_mapping_is_gone(uint32_t pid, uint32_t tid, uint64_t start, uint64_t end)
{
	char *link = link_to(tid, start, end);
	struct stat st;
	bool is_gone = bee_path_lstat(&(struct bee_file_path){ .text = link, .pid = pid }, &st) <
			       0 &&
		       errno == ENOENT;

	free(link);
	return is_gone;
}

/* With no size, its key is no real file's. */
static struct bee_file *open_unread(struct bee_files *files, const struct bee_mapping *mapping,
				    enum bee_lack lack, uint64_t subject)
{
	struct bee_file_key key = {
		.kind = BEE_FILE_ELF,
		.device = mapping->device,
		.inode = mapping->inode,
		.mtime_ns = bee_hash_bytes(mapping->path, strlen(mapping->path)) + lack,
	};
	struct bee_file *file = bee_files_find(files, &key);

	if (file)
		return file;
	file = bee_file_create(&key, mapping->path);
	file->lack = lack;
	file->stuck_on = lack == BEE_LACKS_ANSWER ? subject : 0;
	return bee_files_add(files, file);
}

struct bee_file *bee_open_unknown_mappings(struct bee_files *files, uint32_t tid)
{
	char *path = bee_format("/proc/%u/maps", tid);
	struct bee_file *file = open_unread(files, &(struct bee_mapping){ .path = path },
					    BEE_LACKS_ANSWER, BEE_SUBJECT_PROCESS(tid));

	free(path);
	return file;
}

struct bee_file *bee_open_mapping(struct bee_opener *opener, const struct bee_mapping *mapping)
{
	struct bee_files *files = opener->files;

	if (strcmp(mapping->path, "[vdso]") == 0)
		return open_vdso(files, mapping);
	if (!mapping->inode || mapping->path[0] != '/' ||
	    bee_starts_with(mapping->path, "/dev/zero") ||
	    bee_starts_with(mapping->path, "/anon_hugepage"))
		return bee_open_jit(files, mapping->pid, mapping->tid);

	struct search search = { .opener = opener, .mapping = mapping, .lack = BEE_LACKS_FILE };
	struct bee_file *file = find_recent(opener, mapping) ?: open_file(&search);

	if (file)
		return file;
	if (bee_starts_with(mapping->path, "/memfd:"))
		return bee_open_jit(files, mapping->pid, mapping->tid);
	if (search.lack == BEE_LACKS_ANSWER &&
	    !bee_map_get(&opener->stuck_devices, mapping->device)) {
		bee_warn("%s is on a mount that does not answer; its files go unread until it does",
			 mapping->path);
		bee_map_put(&opener->stuck_devices, mapping->device, 1);
	}
	return open_unread(files, mapping, search.lack, mapping->device);
}
