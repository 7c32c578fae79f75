// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds the very files that perf saw mapped: under --symfs, in perf's cache, or at their paths. */
#include "import/perf/host.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <linux/fs.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/text.h"
#include "process/jit_files.h"

#define SEVERAL_INODES UINT64_MAX
#define MAX_VDSO_BYTES BEE_MIB
#define MAX_PAGE_BYTES (64 * BEE_KIB)
#define DELETED " (deleted)"

/* What tells one mapped file from another. It has no padding, so it can be interned. */
struct identity {
	uint64_t device, inode, generation;
	struct bee_perf_build_id build_id;
	uint32_t path, jit_pid;
};

struct search {
	struct bee_perf_host *host;
	const struct bee_mapping *mapping;
	const struct identity *identity;
	struct bee_perf_mapped_file *out;
};

static const char *symfs_of(const struct bee_perf_host *host)
{
	return host->file->import->naming->symfs;
}

static bool is_generated_code(const char *path)
{
	return path[0] != '/' || bee_starts_with(path, "//anon") ||
	       bee_starts_with(path, "/dev/zero") || bee_starts_with(path, "/anon_hugepage") ||
	       bee_starts_with(path, "/memfd:") || bee_starts_with(path, "/SYSV") ||
	       bee_is_jitdump_path(path);
}

void bee_perf_host_see_mapping(struct bee_perf_host *host, const struct bee_perf_record *record)
{
	const struct bee_perf_mmap *map = &record->mmap;

	if (record->mode == BEE_PERF_MODE_KERNEL)
		bee_perf_kernel_see_mapping(host, map);
	if (record->mode != BEE_PERF_MODE_USER || !map->is_executable ||
	    is_generated_code(map->path) || bee_cursor_left(&map->build_id))
		return;

	uint32_t path = bee_intern_text(&host->texts, map->path);
	uint64_t first = bee_map_get(&host->inodes, path), inode = map->inode ?: 1;

	bee_map_put(&host->inodes, path, first && first != inode ? SEVERAL_INODES : inode);
}

/* perf lists one build ID for a path, that of whichever file was there as it ended. */
static struct bee_perf_build_id listed_build_id(const struct bee_perf_host *host, uint32_t path)
{
	if (bee_map_get(&host->inodes, path) == SEVERAL_INODES)
		return (struct bee_perf_build_id){ 0 };
	return bee_perf_file_build_id(host->file, bee_intern_get(&host->texts, path));
}

bool bee_perf_host_trusts_symfs(const struct bee_perf_host *host)
{
	bee_map_for_each(entry, &host->inodes)
		if (symfs_of(host) && entry->value != SEVERAL_INODES &&
		    !listed_build_id(host, (uint32_t)entry->key).size)
			return true;
	return false;
}

char *bee_perf_cache_path(const struct bee_perf_build_id *id)
{
	const char *chosen = getenv("PERF_BUILDID_DIR");
	char hex[2 * BEE_PERF_BUILD_ID_BYTES + 1] = "";

	for (size_t i = 0; i < id->size; i++)
		snprintf(hex + 2 * i, 3, "%02x", id->bytes[i]);
	return bee_format("%s%s/.build-id/%.2s/%s",
			  chosen		 ?:
				  getenv("HOME") ?:
						   "",
			  chosen ? "" : "/.debug", hex, hex + 2);
}

static bool has_build_id(const struct bee_elf *elf, const struct bee_perf_build_id *id)
{
	const uint8_t *bytes;
	size_t size = bee_elf_build_id(elf, &bytes);

	return bee_perf_is_build(id, bytes, size);
}

/* Whether the mapping is just what a loader makes of one of the file's segments. */
static bool has_layout(const struct bee_elf *elf, const struct bee_mapping *mapping)
{
	struct bee_extent code;

	for (size_t next = 0; bee_elf_next_segment(elf, PF_X, &next, &code);)
		for (uint64_t page = 4 * BEE_KIB; page <= MAX_PAGE_BYTES; page *= 4)
			if (mapping->file_offset == (code.offset & -page) &&
			    mapping->file_offset + mapping->end - mapping->start ==
				    ((code.offset + code.size + page - 1) & -page))
				return true;
	return false;
}

/* File systems reuse the number of a deleted inode at once, but not its generation. */
static bool has_generation(int fd, uint64_t wanted)
{
	long generation = 0;

	return !wanted || ioctl(fd, FS_IOC_GETVERSION, &generation) < 0 ||
	       (uint32_t)generation == (uint32_t)wanted;
}

static bool is_same_inode(const struct search *search, int fd)
{
	struct stat st;

	return search->host->is_this_machine && fstat(fd, &st) == 0 &&
	       st.st_ino == search->identity->inode &&
	       bee_timespec_ns(st.st_mtim) <= search->host->ended_realtime_ns &&
	       has_generation(fd, search->identity->generation);
}

static bool is_the_file(const struct search *search, int fd, const struct bee_elf *elf,
			bool is_in_symfs)
{
	const struct identity *identity = search->identity;

	if (identity->build_id.size)
		return has_build_id(elf, &identity->build_id);
	if (is_same_inode(search, fd))
		return true;
	return is_in_symfs &&
	       bee_map_get(&search->host->inodes, identity->path) != SEVERAL_INODES &&
	       has_layout(elf, search->mapping);
}

/* Takes over @path. */
static void try_path(const struct search *search, char *path, bool is_in_symfs)
{
	struct bee_file *file = search->out->file;
	int fd = file->elf ? -1 : bee_open_regular(AT_FDCWD, path);
	struct bee_elf *elf = NULL;
	struct bee_error err;

	if (fd >= 0)
		bee_elf_open(fd, path, &err, &elf);
	else if (!file->elf && bee_lack_of_errno(errno) != BEE_LACKS_FILE)
		file->lack = bee_lack_of_errno(errno);
	if (elf && is_the_file(search, fd, elf, is_in_symfs)) {
		file->elf = elf;
		file->lack = BEE_LACKS_NOTHING;
		file->key.size = bee_elf_facts(elf)->size;
		file->key.mtime_ns = bee_elf_facts(elf)->mtime_ns;
	} else if (elf) {
		search->out->mismatch = search->out->mismatch ?: bee_strdup(path);
		bee_elf_close(elf);
	}
	free(path);
}

static void find_elf(const struct search *search)
{
	const char *symfs = symfs_of(search->host);
	struct bee_file *file = search->out->file;
	char *path = file->path, *end = path + strlen(path);

	if (end - path > (ptrdiff_t)strlen(DELETED) && !strcmp(end - strlen(DELETED), DELETED))
		end[-(ptrdiff_t)strlen(DELETED)] = 0;
	file->lack = BEE_LACKS_BUILD;
	if (symfs) {
		try_path(search, bee_format("%s%s", symfs, path), true);
		try_path(search,
			 bee_starts_with(path, "/usr/") ? bee_format("%s%s", symfs, path + 4) :
							  bee_format("%s/usr%s", symfs, path),
			 true);
		try_path(search, bee_format("%s/%s", symfs, basename(path)), true);
	}
	/* The path comes first, since debug files may lie beside it. */
	try_path(search, bee_strdup(path), false);
	if (search->identity->build_id.size) {
		char *cached = bee_perf_cache_path(&search->identity->build_id);

		try_path(search, bee_format("%s/elf", cached), false);
		try_path(search, cached, false); /* before perf 4.8 */
	}
}

static void keep_vdso_if_right(struct bee_buf *image, const struct bee_perf_build_id *id)
{
	struct bee_elf *elf = NULL;
	struct bee_error err;

	if (image->len)
		bee_elf_open_image(image->at, image->len, "[vdso]", &err, &elf);
	if (!elf || (id->size && !has_build_id(elf, id)))
		image->len = 0;
	bee_elf_close(elf);
}

static void find_vdso(const struct search *search)
{
	const struct bee_perf_build_id *id = &search->identity->build_id;
	const ElfW(Ehdr) *ours = bee_map_pointer(getauxval(AT_SYSINFO_EHDR));
	struct bee_buf *image = &search->out->file->image;

	if (id->size) {
		char *folder = bee_perf_cache_path(id), *path = bee_format("%s/vdso", folder);

		if (bee_read_file(AT_FDCWD, path, MAX_VDSO_BYTES, image) < 0)
			image->len = 0;
		keep_vdso_if_right(image, id);
		free(path);
		free(folder);
	}
	if (!image->len && ours && (id->size || search->host->is_this_machine) &&
	    (search->mapping->start > UINT32_MAX) == (sizeof(ours) == 8)) {
		bee_buf_add(image, ours, ours->e_shoff + (size_t)ours->e_shnum * ours->e_shentsize);
		keep_vdso_if_right(image, id);
	}
}

static void find_jit_map(const struct search *search)
{
	const struct bee_perf_host *host = search->host;
	struct bee_file *file = search->out->file;
	uint64_t boot_ns = bee_clock_ns(CLOCK_REALTIME) - bee_clock_ns(CLOCK_BOOTTIME);
	struct bee_held_facts facts;

	if (symfs_of(host)) {
		char *path = bee_format("%s%s", symfs_of(host), file->path);

		file->handle = bee_held_open(&(struct bee_file_path){ .text = path }, &facts);
		free(path);
	}
	/* After a reboot, the same pid is another process's. */
	if (file->handle || !host->is_this_machine || host->ended_realtime_ns < boot_ns)
		return;
	file->handle = bee_held_open(&(struct bee_file_path){ .text = file->path }, &facts);
	if (file->handle && bee_timespec_ns(facts.st.st_mtim) < boot_ns) {
		bee_held_close(file->handle);
		file->handle = 0;
		file->lack = BEE_LACKS_NEW_JIT_MAP;
	}
}

/* It names the code in place of a map. */
static void find_jitdump(const struct search *search)
{
	const struct bee_perf_host *host = search->host;
	struct bee_file *file = search->out->file;
	char *path = bee_format("%s%s", symfs_of(host) ?: "", search->mapping->path);
	struct bee_held_facts facts;
	bee_handle dump = bee_held_open(&(struct bee_file_path){ .text = path }, &facts);

	free(path);
	if (dump && (symfs_of(host) ||
		     (host->is_this_machine && facts.st.st_ino == search->mapping->inode))) {
		bee_held_close(file->handle);
		file->handle = dump;
		file->lack = BEE_LACKS_NOTHING;
	} else {
		bee_held_close(dump);
	}
}

static enum bee_file_kind identify(struct bee_perf_host *host, const struct bee_mapping *mapping,
				   struct identity *out)
{
	bool is_vdso = !strcmp(mapping->path, "[vdso]");

	memset(out, 0, sizeof(*out));
	if (!is_vdso && is_generated_code(mapping->path)) {
		out->jit_pid = mapping->pid;
		return BEE_FILE_JIT;
	}
	out->path = bee_intern_text(&host->texts, mapping->path);
	out->build_id = bee_perf_build_id_of(host->mapping->build_id);
	if (!out->build_id.size)
		out->build_id = listed_build_id(host, out->path);
	/* There is a vDSO for each word size, and perf lists that of its own as "[vdso]". */
	out->inode = is_vdso ? mapping->start > UINT32_MAX : mapping->inode;
	out->device = mapping->device;
	out->generation = host->mapping->generation;
	return is_vdso ? BEE_FILE_VDSO : BEE_FILE_ELF;
}

static struct bee_file *open_file(struct bee_host *base, struct bee_files *files,
				  const struct bee_mapping *mapping)
{
	struct bee_perf_host *host = (struct bee_perf_host *)base;
	struct identity identity;
	struct bee_file_key key = { .kind = identify(host, mapping, &identity) };
	uint32_t number = bee_intern(&host->identities, &identity, sizeof(identity));
	struct bee_perf_mapped_file *known = bee_vec_slot(&host->files, number);
	const struct search search = {
		.host = host, .mapping = mapping, .identity = &identity, .out = known
	};
	char jit_path[sizeof("/tmp/perf-4294967295.map")];

	if (known->file && bee_is_jitdump_path(mapping->path))
		find_jitdump(&search);
	if (known->file)
		return bee_files_hold(files, known->file);
	key.inode = number;
	snprintf(jit_path, sizeof(jit_path), "/tmp/perf-%u.map", mapping->pid);
	known->file = bee_file_create(&key, key.kind == BEE_FILE_JIT ? jit_path : mapping->path);
	if (bee_is_jitdump_path(mapping->path))
		find_jitdump(&search);
	else if (key.kind == BEE_FILE_JIT)
		find_jit_map(&search);
	else if (key.kind == BEE_FILE_VDSO)
		find_vdso(&search);
	else
		find_elf(&search);
	return bee_files_hold(files, bee_files_add(files, known->file));
}

/* Each of these is a time by which the recording had surely ended. */
static uint64_t bound_end(const struct bee_perf_host *host, uint64_t end_ns)
{
	const struct bee_perf_file *file = host->file;
	uint64_t now_ns = bee_clock_ns(CLOCK_REALTIME);
	uint64_t written_ns = ((uint64_t)file->mtime_s + 1) * BEE_NS_PER_S;
	/* perf's clock runs much as this one does. An earlier boot only makes the bound looser. */
	uint64_t offset_ns = file->realtime_offset_ns ?:
				     now_ns - bee_clock_ns(CLOCK_MONOTONIC) + end_ns / 1000;
	uint64_t bound_ns = file->mtime_s ? BEE_MIN(written_ns, now_ns) : now_ns;

	return end_ns < BEE_NS_PER_S ? bound_ns :
				       BEE_MIN(bound_ns, end_ns + offset_ns + BEE_NS_PER_S);
}

void bee_perf_host_begin(struct bee_perf_host *host, uint64_t end_ns)
{
	const struct bee_perf_file *file = host->file;
	struct utsname ours;

	uname(&ours);
	host->host.hostname = bee_intern_get(&file->texts, file->hostname);
	host->host.release = bee_intern_get(&file->texts, file->release);
	host->host.arch = bee_intern_get(&file->texts, file->arch);
	host->host.realtime_offset_ns = file->realtime_offset_ns;
	host->host.open_file = open_file;
	/* A file that does not say still has to match by inodes and by the kernel's addresses. */
	host->is_this_machine = !file->hostname || (!strcmp(host->host.hostname, ours.nodename) &&
						    !strcmp(host->host.release, ours.release));
	host->ended_realtime_ns = bound_end(host, end_ns);
}

void bee_perf_host_warn(const struct bee_perf_host *host)
{
	bee_vec_for_each(known, &host->files)
		if (known->mismatch && known->file->is_used && !known->file->elf)
			bee_warn(
				"%s is not known to be the build that was recorded, so it is not used",
				known->mismatch);
}

void bee_perf_host_free(struct bee_perf_host *host)
{
	bee_vec_for_each(known, &host->files)
		free(known->mismatch);
	bee_vec_free(&host->files);
	bee_intern_free(&host->identities);
	bee_intern_free(&host->texts);
	bee_map_free(&host->inodes);
	bee_perf_kernel_free(&host->kernel);
}
