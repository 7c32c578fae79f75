// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds a process's jitdump file or perf map, and tells a map from one that an earlier process left. */
#include "process/jit_files.h"

#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>

#include "base/clock.h"
#include "process/procfs.h"

/* File times are coarse, and so is a process's time of birth. */
#define CLOCK_SLACK_NS (2 * BEE_NS_PER_S)
/* The longest that a machine is taken to boot before it mounts /proc. */
#define MAX_BOOT_NS (60 * BEE_NS_PER_S)

static struct bee_file_key jit_key(uint32_t pid)
{
	return (struct bee_file_key){ .kind = BEE_FILE_JIT, .inode = pid };
}

void bee_forget_jit(struct bee_files *files, uint32_t pid)
{
	struct bee_file_key key = jit_key(pid);

	bee_files_forget(files, &key);
}

static uint64_t realtime_of_boot_ns(void)
{
	return bee_clock_ns(CLOCK_REALTIME) - bee_clock_ns(CLOCK_BOOTTIME);
}

static void open_directory(struct bee_file *file, uint32_t tid)
{
	char *path = bee_format("/proc/%u/root/tmp", tid);
	struct bee_held_facts facts;

	file->directory = bee_held_open_directory(
		&(struct bee_file_path){ .text = path, .directory = path }, &facts);
	if (!file->directory && errno != ENOENT && errno != ENOTDIR && errno != ESRCH)
		file->lack = bee_lack_of_errno(errno);
	free(path);
}

struct bee_file *bee_open_jit(struct bee_files *files, uint32_t pid, uint32_t tid)
{
	struct bee_file_key key = jit_key(pid);
	struct bee_file *file = bee_files_find(files, &key);
	struct bee_proc_stat process;

	if (file)
		return file;

	/* The runtime writes its map in its own /tmp, under the pid that it sees. */
	uint64_t own_pid = bee_proc_inner_ids(tid).inner_pid;
	char *path = bee_format("/tmp/perf-%" PRIu64 ".map", own_pid ? own_pid : pid);

	file = bee_file_create(&key, path);
	free(path);
	if (bee_proc_stat(pid, &process)) {
		open_directory(file, tid);
		file->born_boottime_ns = process.start_boottime_ns;
		file->boot_realtime_ns = realtime_of_boot_ns();
	}
	return bee_files_add(files, file);
}

void bee_disown_jit(struct bee_files *files, struct bee_space *space, uint32_t child_pid)
{
	for (size_t i = 0; i < space->code.len; i++)
		if (space->code.at[i].is_anonymous)
			bee_space_map(space, files, space->code.at[i].start, space->code.at[i].end,
				      0, bee_open_jit(files, child_pid, child_pid));
}

/* Whether a clock that puts the boot at @boot_ns has shown @time_ns since @from_boottime_ns. */
static bool has_shown(uint64_t boot_ns, uint64_t from_boottime_ns, uint64_t time_ns)
{
	return time_ns + CLOCK_SLACK_NS >= boot_ns + from_boottime_ns &&
	       time_ns <= boot_ns + bee_clock_ns(CLOCK_BOOTTIME) + CLOCK_SLACK_NS;
}

/* /proc has the time of its mounting, by the clock that the machine booted with. */
static bool is_new_by_boot_clock(const struct bee_file *file, uint64_t written_ns)
{
	uint64_t born_ns = file->born_boottime_ns;
	struct stat proc;

	/* That is a rough guide, so it is used only for a time that the present clock cannot explain. */
	return !has_shown(realtime_of_boot_ns(), 0, written_ns) && stat("/proc", &proc) == 0 &&
	       has_shown(bee_timespec_ns(proc.st_mtim), born_ns - BEE_MIN(born_ns, MAX_BOOT_NS),
			 written_ns);
}

/* An earlier process with the same id may have left it, and the clock may have been set since. */
static bool is_own_map(const struct bee_file *file, const struct stat *map)
{
	uint64_t written_ns = bee_timespec_ns(map->st_mtim);

	return has_shown(file->boot_realtime_ns, file->born_boottime_ns, written_ns) ||
	       has_shown(realtime_of_boot_ns(), file->born_boottime_ns, written_ns) ||
	       is_new_by_boot_clock(file, written_ns) ||
	       bee_proc_has_open((uint32_t)file->key.inode, file->path);
}

bool bee_is_jitdump_path(const char *path)
{
	return fnmatch("jit-[0-9]*.dump*", basename(path), 0) == 0;
}

void bee_set_jitdump(struct bee_file *file, bee_handle dump)
{
	if (!dump)
		return;
	/* A 32-bit CPU may have no atomics as wide as a handle. */
	if (__atomic_exchange_n(&file->is_dump_claimed, 1, __ATOMIC_RELAXED)) {
		bee_held_close(dump);
		return;
	}
	file->dump = dump;
	/* Pairs with the acquire in open_jitdump(). */
	__atomic_store_n(&file->has_dump, 1, __ATOMIC_RELEASE);
}

/* Its handle is another one, since that may be closed and opened again. */
static void open_jitdump(struct bee_file *file)
{
	bee_handle dump = __atomic_load_n(&file->has_dump, __ATOMIC_ACQUIRE) ? file->dump : 0;

	if (file->handle || !dump)
		return;

	char *text = bee_held_path(dump);

	file->handle = bee_held_open(&(struct bee_file_path){ .text = text },
				     &(struct bee_held_facts){ 0 });
	free(text);
}

void bee_open_jit_map(struct bee_file *file)
{
	open_jitdump(file);
	if (file->handle || !file->directory)
		return;

	char *directory = bee_held_path(file->directory);
	char *text = bee_format("%s%s", directory, strrchr(file->path, '/'));
	const struct bee_file_path path = { .text = text, .directory = directory };
	struct bee_held_facts facts;
	struct stat st;

	if (bee_path_lstat(&path, &st) < 0)
		bee_file_set_lack(file,
				  errno == ENOENT ? BEE_LACKS_NOTHING : bee_lack_of_errno(errno));
	else if (S_ISREG(st.st_mode) && !is_own_map(file, &st))
		bee_file_set_lack(file, BEE_LACKS_NEW_JIT_MAP);
	else if (S_ISREG(st.st_mode))
		bee_file_set_lack(file, (file->handle = bee_held_open(&path, &facts)) ?
						BEE_LACKS_NOTHING :
						bee_lack_of_errno(errno));
	free(text);
	free(directory);
}
