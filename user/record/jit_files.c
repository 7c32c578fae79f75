// SPDX-License-Identifier: GPL-2.0-or-later
#include "record/jit_files.h"

#include <errno.h>
#include <inttypes.h>

#include "base/clock.h"
#include "record/procfs.h"

/* File times are coarse, and so is a process's time of birth. */
#define CLOCK_SLACK_NS (2 * BEE_NS_PER_S)

static struct bee_file_key jit_key(uint32_t pid)
{
	return (struct bee_file_key){ .kind = BEE_FILE_JIT, .inode = pid };
}

void bee_forget_jit(struct bee_files *files, uint32_t pid)
{
	struct bee_file_key key = jit_key(pid);

	bee_files_forget(files, &key);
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
	uint64_t own_pid = bee_proc_status_number(tid, "NStgid");
	char *path = bee_format("/tmp/perf-%" PRIu64 ".map", own_pid ? own_pid : pid);

	file = bee_file_create(&key, path);
	free(path);
	if (bee_proc_stat(pid, &process)) {
		open_directory(file, tid);
		file->born_boottime_ns = process.start_boottime_ns;
		file->born_realtime_ns = bee_clock_ns(CLOCK_REALTIME) -
					 (bee_clock_ns(CLOCK_BOOTTIME) - process.start_boottime_ns);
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

void bee_open_jit_map(struct bee_file *file)
{
	if (file->handle || !file->directory)
		return;

	char *directory = bee_held_path(file->directory);
	char *text = bee_format("%s%s", directory, strrchr(file->path, '/'));
	const struct bee_file_path path = { .text = text, .directory = directory };
	struct bee_held_facts facts;
	struct stat st;

	errno = ENOENT;
	if (bee_path_lstat(&path, &st) == 0 && S_ISREG(st.st_mode) &&
	    bee_timespec_ns(st.st_mtim) + CLOCK_SLACK_NS >= file->born_realtime_ns)
		file->handle = bee_held_open(&path, &facts);
	bee_file_set_lack(file, file->handle || errno == ENOENT ? BEE_LACKS_NOTHING :
								  bee_lack_of_errno(errno));
	free(text);
	free(directory);
}
