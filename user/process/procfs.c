// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads and parses the files under /proc/PID. */
#include "process/procfs.h"

#include <beeprof/abi.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/hierarchy.h"
#include "base/io.h"
#include "base/proxy.h"
#include "process/tasks.h"

#define MAX_GENERATIONS 256
#define MAX_FILE_BYTES (64 * BEE_MIB)
/* A runtime opens its own files first, and a server may have a million others. */
#define MAX_DESCRIPTORS 1024
#define WORDS_IN_REQUEST 512
#define MIN_PAGE_BYTES 4096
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

struct read_request {
	struct path path;
	uint32_t pid;
	uint64_t offset;
	size_t size; /* for one read; with 0, the whole file */
};

static int64_t serve_read(const void *request, struct bee_buf *reply)
{
	const struct read_request *read = request;

	if (bee_proxy_enter(BEE_SUBJECT_PROCESS(read->pid)) < 0)
		return -1;
	if (!read->size)
		return bee_read_file(AT_FDCWD, read->path.text, MAX_FILE_BYTES, reply);

	int fd = open(read->path.text, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return -1;
	bee_vec_reserve(reply, read->size);

	ssize_t got = pread(fd, reply->at, read->size, (off_t)read->offset);

	reply->len = got > 0 ? (size_t)got : 0;
	close(fd);
	return 0;
}

/* Most entries wait for the process's mmap lock or its exec lock. */
static bool read_by_proxy(struct read_request request, struct bee_buf *out)
{
	return bee_proxy_call(serve_read, &request, sizeof(request), out) == 0;
}

bool bee_proc_read(uint32_t id, const char *name, struct bee_buf *out)
{
	return read_by_proxy((struct read_request){ .path = proc_path(id, name), .pid = id }, out);
}

bool bee_proc_read_memory(uint32_t pid, uint32_t tid, uint64_t address, void *bytes, size_t size)
{
	struct bee_buf read = { 0 };
	bool is_whole = read_by_proxy((struct read_request){ .path = proc_path(tid, "mem"),
							     .pid = pid,
							     .offset = address,
							     .size = size },
				      &read) &&
			read.len == size;

	if (is_whole)
		memcpy(bytes, read.at, size);
	free(read.at);
	return is_whole;
}

struct ram_request {
	uint32_t pid, tid;
	uint64_t address;
	size_t size;
};

/* Either the process's first thread or the one that was sampled may have ended. */
static int64_t serve_ram(const void *request, struct bee_buf *reply)
{
	const struct ram_request *read = request;

	if (bee_proxy_enter(BEE_SUBJECT_PROCESS(read->pid)) < 0)
		return -1;
	bee_vec_reserve(reply, read->size);

	struct iovec ours = { .iov_base = reply->at, .iov_len = read->size };
	struct iovec theirs = { .iov_base = bee_map_pointer(read->address), .iov_len = read->size };
	ssize_t got = process_vm_readv((pid_t)read->pid, &ours, 1, &theirs, 1, 0);

	if (got < 0 && errno == ESRCH)
		got = process_vm_readv((pid_t)read->tid, &ours, 1, &theirs, 1, 0);
	reply->len = got > 0 ? (size_t)got : 0;
	return got;
}

bool bee_proc_read_ram(uint32_t pid, uint32_t tid, uint64_t address, void *bytes, size_t size)
{
	struct ram_request request = { .pid = pid, .tid = tid, .address = address, .size = size };
	struct bee_buf read = { 0 };
	bool fits = address == (uintptr_t)address;
	int64_t got = fits ? bee_proxy_call(serve_ram, &request, sizeof(request), &read) : -1;
	int code = got < 0 ? errno : EFAULT;

	if (got == (int64_t)size)
		memcpy(bytes, read.at, size);
	free(read.at);
	/* Small kernels leave that call out, and a 32-bit reader cannot name every address to it. */
	if (!fits || code == ENOSYS)
		return bee_proc_read_memory(pid, tid, address, bytes, size) ||
		       (pid != tid && bee_proc_read_memory(pid, pid, address, bytes, size));
	errno = code;
	return got == (int64_t)size;
}

struct words_request {
	uint32_t pid, tid;
	size_t count;
	uint64_t places[WORDS_IN_REQUEST];
};

/* Each place costs the kernel far more than its bytes do, so words of one page share one. */
static size_t join_places(const struct words_request *read, struct iovec *runs, uint16_t *run_of)
{
	size_t nr_runs = 0;
	uint64_t low = 0, high = 0;

	for (size_t i = 0; i < read->count; i++) {
		uint64_t start = read->places[i], end = start + sizeof(uint64_t);
		bool wraps = end < start || high < low; /* this word, or the one before it */

		low = BEE_MIN(low, start);
		high = BEE_MAX(high, end);
		if (!nr_runs || wraps || low / MIN_PAGE_BYTES != (high - 1) / MIN_PAGE_BYTES) {
			nr_runs++;
			low = start;
			high = end;
		}
		runs[nr_runs - 1] = (struct iovec){ .iov_base = bee_map_pointer(low),
						    .iov_len = (size_t)(high - low) };
		run_of[i] = (uint16_t)(nr_runs - 1);
	}
	return nr_runs;
}

/* Puts them end to end in @bytes. One that is not there comes as zeros. */
static int read_runs(const struct words_request *read, const struct iovec *runs, size_t count,
		     struct bee_buf *bytes)
{
	pid_t id = (pid_t)read->pid;
	size_t size = 0;

	for (size_t i = 0; i < count; i++)
		size += runs[i].iov_len;
	*bytes = (struct bee_buf){ .at = bee_alloc(size, 1), .cap = size };
	for (size_t done = 0; done < count;) {
		struct iovec ours = { .iov_base = bytes->at + bytes->len,
				      .iov_len = size - bytes->len };
		ssize_t got = process_vm_readv(id, &ours, 1, runs + done, count - done, 0);

		if (got < 0 && errno == ESRCH && id != (pid_t)read->tid) {
			id = (pid_t)read->tid;
			continue;
		}
		if (got < 0 && errno != EFAULT)
			return -1;
		/* The call ends at the first run that is not there. */
		for (; done < count && got >= (ssize_t)runs[done].iov_len; done++) {
			got -= (ssize_t)runs[done].iov_len;
			bytes->len += runs[done].iov_len;
		}
		if (done < count)
			bytes->len += runs[done++].iov_len;
	}
	return 0;
}

static int64_t serve_words(const void *request, struct bee_buf *reply)
{
	const struct words_request *read = request;
	struct iovec runs[WORDS_IN_REQUEST];
	uint16_t run_of[WORDS_IN_REQUEST];
	struct bee_buf bytes = { 0 };

	if (bee_proxy_enter(BEE_SUBJECT_PROCESS(read->pid)) < 0)
		return -1;

	int result = read_runs(read, runs, join_places(read, runs, run_of), &bytes);

	for (size_t i = 0, run = 0, start = 0; result == 0 && i < read->count; i++) {
		if (run_of[i] > run)
			start += runs[run++].iov_len;
		bee_buf_add(reply,
			    bytes.at + start + (read->places[i] - (uintptr_t)runs[run].iov_base),
			    sizeof(uint64_t));
	}
	free(bytes.at);
	return result;
}

bool bee_proc_read_words(uint32_t pid, uint32_t tid, uint64_t *words, size_t count)
{
	struct words_request request;
	struct bee_buf read = { 0 };
	bool is_read = sizeof(void *) == sizeof(*words);

	request.pid = pid;
	request.tid = tid;
	errno = ENOSYS;
	for (; is_read && count; words += request.count, count -= request.count) {
		request.count = BEE_MIN(count, WORDS_IN_REQUEST);
		memcpy(request.places, words, request.count * sizeof(*words));
		is_read = bee_proxy_call(serve_words, &request,
					 (size_t)((char *)&request.places[request.count] -
						  (char *)&request),
					 &read) == 0;
		if (is_read)
			memcpy(words, read.at, read.len);
	}
	free(read.at);
	return is_read;
}

/* It waits for neither lock. */
static bool read_status(uint32_t id, struct bee_buf *out)
{
	return bee_read_file(AT_FDCWD, proc_path(id, "status").text, MAX_FILE_BYTES, out) == 0;
}

/* The last number in that line of @status, or 0. */
static uint64_t number_in_status(char *status, const char *key)
{
	char *needle = bee_format("\n%s:", key), *at = strstr(status, needle);
	uint64_t number = 0;

	if (at)
		for (at += strlen(needle); *at == '\t';)
			number = strtoull(at + 1, &at, 10);
	free(needle);
	return number;
}

static bool stat_from_status(uint32_t tid, struct bee_proc_stat *out)
{
	static const char name_key[] = "Name:\t", state_key[] = "\nState:\t";
	struct bee_buf status = { 0 };
	const char *state = read_status(tid, &status) ? strstr(bee_buf_text(&status), state_key) :
							NULL;

	if (state) {
		const char *name = bee_buf_text(&status) + strlen(name_key);

		*out = (struct bee_proc_stat){
			.state = state[strlen(state_key)],
			.parent_pid = (uint32_t)number_in_status(bee_buf_text(&status), "PPid"),
			.nr_threads = (uint32_t)number_in_status(bee_buf_text(&status), "Threads"),
			.priority = BEE_DEFAULT_PRIORITY,
		};
		memcpy(out->name, name, BEE_MIN(strcspn(name, "\n"), sizeof(out->name) - 1));
	}
	free(status.at);
	return state;
}

uint64_t bee_proc_status_number(uint32_t id, const char *key)
{
	struct bee_buf status = { 0 };
	uint64_t number = read_status(id, &status) ? number_in_status(bee_buf_text(&status), key) :
						     0;

	free(status.at);
	return number;
}

static struct bee_id_finder id_finder;

void bee_proc_set_id_finder(struct bee_id_finder finder)
{
	id_finder = finder;
}

static bool is_in_other_pid_namespace(uint32_t tid)
{
	struct stat ours, theirs;

	return stat("/proc/self/ns/pid", &ours) == 0 &&
	       stat(proc_path(tid, "ns/pid").text, &theirs) == 0 && ours.st_ino != theirs.st_ino;
}

struct bee_inner_ids bee_proc_inner_ids(uint32_t tid)
{
	struct bee_inner_ids ids = { .size = sizeof(ids), .tid = tid };
	struct bee_buf status = { 0 };

	if (read_status(tid, &status)) {
		char *text = bee_buf_text(&status);
		bool has_lines = strstr(text, "\nNSpid:");

		if (has_lines || !is_in_other_pid_namespace(tid)) {
			ids.inner_tid =
				(uint32_t)number_in_status(text, has_lines ? "NSpid" : "Pid");
			ids.inner_pid =
				(uint32_t)number_in_status(text, has_lines ? "NStgid" : "Tgid");
		} else if (!id_finder.find || !id_finder.find(id_finder.context, &ids)) {
			ids.inner_tid = ids.inner_pid = BEE_UNKNOWN_ID;
		}
	}
	free(status.at);
	return ids;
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

	bool found = bee_proc_read(tid, name, &text) ?
			     parse_stat(bee_buf_text(&text), out) :
			     errno == ETIMEDOUT && stat_from_status(tid, out);

	free(text.at);
	return found;
}

char *bee_proc_cgroup(uint32_t pid)
{
	struct bee_buf text = { 0 };
	char *path = NULL;

	if (bee_read_file(AT_FDCWD, proc_path(pid, "cgroup").text, MAX_FILE_BYTES, &text) == 0)
		path = bee_cgroup_choose(bee_buf_text(&text));
	free(text.at);
	return path;
}

static void read_arguments(uint32_t tid, struct bee_details *out)
{
	struct bee_buf text = { 0 };

	if (read_by_proxy((struct read_request){ .path = proc_path(tid, "cmdline"),
						 .pid = tid,
						 .size = BEE_MAX_ARGUMENT_BYTES },
			  &text) &&
	    text.len)
		bee_details_set_arguments(out, (const char *)text.at, text.len);
	free(text.at);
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
void bee_proc_details(uint32_t tid, bool with_arguments, struct bee_details *out)
{
	int dir_fd = open(proc_path(tid, "").text, O_PATH | O_CLOEXEC);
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
		if (with_arguments)
			read_arguments(tid, out);
		out->cgroup = bee_proc_cgroup(tid);
	}
	close(dir_fd);
}

bool bee_proc_has_open(uint32_t pid, const char *suffix)
{
	DIR *dir = opendir(proc_path(pid, "fd").text);
	const struct dirent *entry;
	bool is_open = false;

	if (!dir)
		return false;
	for (size_t left = MAX_DESCRIPTORS; left && !is_open && (entry = readdir(dir)); left--) {
		char *path = read_link(dirfd(dir), entry->d_name);

		is_open = path && strlen(path) >= strlen(suffix) &&
			  strcmp(path + strlen(path) - strlen(suffix), suffix) == 0;
		free(path);
	}
	closedir(dir);
	return is_open;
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

bool bee_proc_has_ended(uint32_t pid)
{
	struct bee_proc_stat stat;

	return bee_proc_is_gone(pid) ||
	       (stat_from_status(pid, &stat) && stat.state == 'Z' && stat.nr_threads <= 1);
}

bool bee_proc_descends(uint32_t pid, uint32_t ancestor)
{
	struct bee_proc_stat stat;

	for (int left = MAX_GENERATIONS; left && pid > 1 && pid != ancestor; left--)
		pid = bee_proc_stat(pid, &stat) && !stat.is_kernel ? stat.parent_pid : 0;
	return pid == ancestor;
}

void bee_proc_list_family(uint32_t ancestor, struct bee_ids *out)
{
	struct bee_ids pids = { 0 }, tids = { 0 };

	out->len = 0;
	bee_proc_list(0, &pids);
	bee_vec_for_each(pid, &pids) {
		if (!bee_proc_descends(*pid, ancestor))
			continue;
		bee_proc_list(*pid, &tids);
		bee_vec_for_each(tid, &tids)
			bee_vec_push(out, *tid);
	}
	free(tids.at);
	free(pids.at);
}
