// SPDX-License-Identifier: GPL-2.0-or-later
#include "record/procfs.h"

#include <beeprof/abi.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/io.h"

#define MAX_FILE_BYTES (64 * BEE_MIB)
#define PF_KTHREAD 0x00200000
#define PRIORITY_BASE 100 /* stat gives the kernel's priority less this */

/* Counted from the state, which follows the name. */
enum stat_field { PARENT = 1, FLAGS = 6, PRIORITY = 15, THREADS = 17, START = 19, NR_FIELDS };

struct path {
	char text[64];
};

static struct path proc_path(uint32_t id, const char *name)
{
	struct path path;

	snprintf(path.text, sizeof(path.text), "/proc/%u/%s", id, name);
	return path;
}

static char *read_link(int dir_fd, const char *path)
{
	char target[PATH_MAX];
	ssize_t size = readlinkat(dir_fd, path, target, sizeof(target));

	return size > 0 ? bee_memdup(target, (size_t)size) : NULL;
}

int bee_proc_check(struct bee_error *err)
{
	char *self = read_link(AT_FDCWD, "/proc/self");
	bool is_ours = self && strtol(self, NULL, 10) == getpid();

	free(self);
	return is_ours ?
		       0 :
		       bee_fail(
			       err, ENOENT,
			       "/proc is missing, or is that of another pid namespace; run 'mount -t proc proc /proc'");
}

int bee_proc_open(uint32_t id, const char *name, int flags)
{
	return open(proc_path(id, name).text, flags | O_CLOEXEC);
}

bool bee_proc_read(uint32_t id, const char *name, struct bee_buf *out)
{
	return bee_read_file(AT_FDCWD, proc_path(id, name).text, MAX_FILE_BYTES, out) == 0;
}

uint64_t bee_proc_status_number(uint32_t id, const char *key)
{
	char *needle = bee_format("\n%s:", key), *at = NULL;
	struct bee_buf status = { 0 };
	uint64_t number = 0;

	if (bee_proc_read(id, "status", &status))
		at = strstr(bee_buf_text(&status), needle);
	if (at)
		for (at += strlen(needle); *at == '\t';)
			number = strtoull(at + 1, &at, 10);
	free(status.at);
	free(needle);
	return number;
}

static bool parse_stat(char *text, struct bee_proc_stat *out)
{
	char *name = strchr(text, '('), *at = strrchr(text, ')');
	long long fields[NR_FIELDS];

	if (!name || !at || at < name || strlen(at) < 3)
		return false;
	*out = (struct bee_proc_stat){ .state = at[2] };
	memcpy(out->name, name + 1, BEE_MIN((size_t)(at - name - 1), sizeof(out->name) - 1));
	at += 3;
	for (size_t i = PARENT; i < NR_FIELDS; i++)
		fields[i] = strtoll(at, &at, 10);
	out->parent_pid = (uint32_t)fields[PARENT];
	out->is_kernel = fields[FLAGS] & PF_KTHREAD;
	out->priority = (int32_t)fields[PRIORITY] + PRIORITY_BASE;
	out->nr_threads = (uint32_t)fields[THREADS];
	out->start_boottime_ns =
		(uint64_t)fields[START] * (BEE_NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK));
	return true;
}

bool bee_proc_stat(uint32_t tid, struct bee_proc_stat *out)
{
	struct bee_buf text = { 0 };
	char name[32];

	/* A process's own stat adds up all its threads, at each reading. */
	snprintf(name, sizeof(name), "task/%u/stat", tid);

	bool found = bee_proc_read(tid, name, &text) && parse_stat(bee_buf_text(&text), out);

	free(text.at);
	return found;
}

/* The unified hierarchy's path if the process has one, or else the first. */
static char *read_cgroup(int dir_fd)
{
	struct bee_buf text = { 0 };
	char *path = NULL;

	if (bee_read_file(dir_fd, "cgroup", MAX_FILE_BYTES, &text) == 0) {
		char *unified = strstr(bee_buf_text(&text), "\n0::");
		char *start = strstr(unified ? unified : bee_buf_text(&text), ":/");

		if (start)
			path = bee_memdup(start + 1, strcspn(start + 1, "\n"));
	}
	free(text.at);
	return path;
}

static void read_arguments(int dir_fd, struct bee_details *out)
{
	int fd = openat(dir_fd, "cmdline", O_RDONLY | O_CLOEXEC);
	char arguments[BEE_MAX_ARGUMENT_BYTES];

	if (fd < 0)
		return;

	ssize_t size = read(fd, arguments, sizeof(arguments));

	if (size > 0)
		bee_details_set_arguments(out, arguments, (size_t)size);
	close(fd);
}

/* From the links' texts, such as "mnt:[4026531841]". To follow one would make an inode. */
static void read_namespaces(int dir_fd, struct bee_details *out)
{
	static const char *const names[BEE_NR_NAMESPACES] = {
		[BEE_NS_MNT] = "mnt",	    [BEE_NS_PID] = "pid", [BEE_NS_NET] = "net",
		[BEE_NS_USER] = "user",	    [BEE_NS_UTS] = "uts", [BEE_NS_IPC] = "ipc",
		[BEE_NS_CGROUP] = "cgroup",
	};
	int fd = openat(dir_fd, "ns", O_PATH | O_CLOEXEC);

	if (fd < 0)
		return;
	for (size_t i = 0; i < BEE_NR_NAMESPACES; i++) {
		char text[32] = "";

		if (readlinkat(fd, names[i], text, sizeof(text) - 1) > 0)
			out->namespaces[i] =
				(uint32_t)strtoul(text + strlen(names[i]) + 2, NULL, 10);
	}
	close(fd);
}

/* This runs for each new process and program on the machine. */
void bee_proc_details(uint32_t tid, struct bee_details *out)
{
	int dir_fd = bee_proc_open(tid, "", O_PATH);
	struct stat st;

	if (dir_fd < 0)
		return;
	out->directory = read_link(dir_fd, "cwd");
	if (out->directory) {
		out->executable = read_link(dir_fd, "exe");
		read_namespaces(dir_fd, out);
		/* By path, since the directory of a process that has gone is root's. */
		if (stat(proc_path(tid, "").text, &st) == 0) {
			out->uid = st.st_uid;
			out->flags |= BEE_PROCESS_HAS_UID;
		}
		read_arguments(dir_fd, out);
		out->cgroup = read_cgroup(dir_fd);
	}
	close(dir_fd);
}

void bee_proc_list(uint32_t pid, struct bee_ids *out)
{
	DIR *dir = opendir(pid ? proc_path(pid, "task").text : "/proc");

	out->len = 0;
	if (!dir)
		return;
	for (const struct dirent *entry; (entry = readdir(dir));) {
		uint32_t id = (uint32_t)strtoul(entry->d_name, NULL, 10);

		if (id)
			bee_vec_push(out, id);
	}
	closedir(dir);
}

bool bee_proc_is_gone(uint32_t tid)
{
	return tid & BEE_OUTSIDER_ID || (kill((pid_t)tid, 0) < 0 && errno == ESRCH);
}
