// SPDX-License-Identifier: GPL-2.0-or-later
/* Goes through /proc/PID/fd in the proxy. It reads only links' texts, and never follows one. */
#include "process/waits/descriptors.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/intern.h"
#include "base/io.h"
#include "base/map.h"
#include "base/proxy.h"
#include "process/procfs.h"

#define MAX_CPU_NS (500 * BEE_NS_PER_MS)
#define DESCRIPTORS_PER_CLOCK_READ 256
/* How far to look for others, once the waiters themselves have been found to have everything. */
#define NEAR_PROCESSES 64
#define MAX_INFO_BYTES BEE_MIB

struct request {
	uint32_t first_pid, count;
	bool are_locks;
	struct bee_sought_descriptor sought[];
};

struct search {
	struct bee_sought_descriptor *sought;
	struct bee_map numbers; /* by key: the first that has it, plus 1 */
	size_t nr_unfound, nr_unsettled, nr_seen;
	uint64_t deadline_ns;
	bool are_locks, is_late;
	uint32_t pid;
	int process_fd;
	struct bee_buf text;
};

uint64_t bee_key_of_link(const char *link, bool is_for_writing)
{
	return bee_hash_bytes(link, strlen(link)) + is_for_writing;
}

uint64_t bee_key_of_lock(const char *line)
{
	return bee_hash_bytes(line, strcspn(line, "\n"));
}

static void offer(struct search *search, uint64_t key)
{
	size_t number = (size_t)bee_map_get(&search->numbers, key);
	struct bee_sought_descriptor *sought = number ? &search->sought[number - 1] : NULL;
	struct bee_buf name = { 0 };

	if (!sought || (sought->found.pid && sought->found.pid != sought->waiter_pid) ||
	    sought->found.pid == search->pid ||
	    bee_read_file(search->process_fd, "comm", BEE_KIB, &name) < 0)
		return;
	search->nr_unfound -= !sought->found.pid;
	search->nr_unsettled -= search->pid != sought->waiter_pid;
	sought->found.pid = search->pid;
	snprintf(sought->found.name, sizeof(sought->found.name), "%.*s",
		 (int)strcspn(bee_buf_text(&name), "\n"), bee_buf_text(&name));
	bee_vec_free(&name);
}

/* Each lock has a line such as "lock:\t1: FLOCK  ADVISORY  WRITE 812 08:01:4711 0 EOF". */
static void offer_locks(struct search *search, const char *fd)
{
	char path[NAME_MAX + sizeof("fdinfo/")];

	snprintf(path, sizeof(path), "fdinfo/%s", fd);
	if (bee_read_file(search->process_fd, path, MAX_INFO_BYTES, &search->text) < 0)
		return;
	for (const char *at = bee_buf_text(&search->text);
	     (at = strstr(at, "\nlock:\t")) && (at = strchr(at, ' '));)
		offer(search, bee_key_of_lock(++at));
}

static void look_at_descriptor(struct search *search, int dir_fd, const char *fd)
{
	char link[PATH_MAX];
	ssize_t size = readlinkat(dir_fd, fd, link, sizeof(link) - 1);
	struct stat st;

	if (size <= 0)
		return;
	link[size] = 0;
	if (search->are_locks) {
		if (*link == '/')
			offer_locks(search, fd);
		return;
	}

	uint64_t reading = bee_key_of_link(link, false), writing = bee_key_of_link(link, true);

	/* A link's own mode says how its file was opened. */
	if ((!bee_map_get(&search->numbers, reading) && !bee_map_get(&search->numbers, writing)) ||
	    fstatat(dir_fd, fd, &st, AT_SYMLINK_NOFOLLOW) < 0)
		return;
	if (st.st_mode & S_IRUSR)
		offer(search, reading);
	if (st.st_mode & S_IWUSR)
		offer(search, writing);
}

static void look_at_process(struct search *search, uint32_t pid)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%u/fd", pid);

	DIR *dir = bee_proxy_enter(BEE_SUBJECT_PROCESS(pid)) == 0 ? opendir(path) : NULL;

	if (!dir)
		return;
	search->pid = pid;
	search->process_fd = openat(dirfd(dir), "..", O_PATH | O_CLOEXEC);
	for (const struct dirent *entry;
	     search->nr_unsettled && !search->is_late && (entry = readdir(dir));) {
		if (entry->d_name[0] != '.')
			look_at_descriptor(search, dirfd(dir), entry->d_name);
		if (++search->nr_seen % DESCRIPTORS_PER_CLOCK_READ == 0)
			search->is_late = bee_clock_ns(CLOCK_THREAD_CPUTIME_ID) >
					  search->deadline_ns;
	}
	close(search->process_fd);
	closedir(dir);
}

/* /proc lists them in rising order. */
static void look_outwards(struct search *search, uint32_t first_pid)
{
	struct bee_ids pids = { 0 };
	size_t above = 0, below;

	bee_proc_list(0, &pids);
	while (above < pids.len && pids.at[above] < first_pid)
		above++;
	for (below = above; (below || above < pids.len) && search->nr_unsettled &&
			    !search->is_late &&
			    (search->nr_unfound || above - below < NEAR_PROCESSES);) {
		bool goes_up = !below ||
			       (above < pids.len &&
				pids.at[above] - first_pid <= first_pid - pids.at[below - 1]);

		look_at_process(search, goes_up ? pids.at[above++] : pids.at[--below]);
	}
	bee_vec_free(&pids);
}

static int64_t serve_search(const void *bytes, struct bee_buf *reply)
{
	const struct request *request = bytes;
	uint64_t start_ns = bee_clock_ns(CLOCK_THREAD_CPUTIME_ID);
	struct search search = { .deadline_ns = start_ns + MAX_CPU_NS,
				 .are_locks = request->are_locks };

	bee_buf_add(reply, request->sought, request->count * sizeof(*request->sought));
	search.sought = (void *)reply->at;
	for (size_t i = request->count; i--;)
		bee_map_put(&search.numbers, request->sought[i].key, i + 1);
	search.nr_unfound = search.nr_unsettled = search.numbers.len;
	for (size_t i = 0; i < request->count && !search.is_late; i++)
		if (search.sought[i].former_pid && !search.sought[i].found.pid)
			look_at_process(&search, search.sought[i].former_pid);
	look_outwards(&search, request->first_pid);
	for (struct bee_sought_descriptor *each = search.sought;
	     each < search.sought + request->count; each++)
		each->found = search.sought[bee_map_get(&search.numbers, each->key) - 1].found;
	bee_map_free(&search.numbers);
	bee_vec_free(&search.text);
	return (int64_t)(bee_clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns);
}

uint64_t bee_seek_descriptors(struct bee_sought_descriptor *sought, size_t count, bool are_locks,
			      uint32_t first_pid)
{
	if (!count)
		return 0;

	size_t size = count * sizeof(*sought);
	struct request *request = bee_alloc(1, sizeof(*request) + size);
	struct bee_buf reply = { 0 };

	request->first_pid = first_pid;
	request->count = (uint32_t)count;
	request->are_locks = are_locks;
	memcpy(request->sought, sought, size);

	int64_t cpu_ns = bee_proxy_call(serve_search, request, sizeof(*request) + size, &reply);

	if (cpu_ns >= 0)
		memcpy(sought, reply.at, size);
	bee_vec_free(&reply);
	free(request);
	return cpu_ns < 0 ? MAX_CPU_NS : (uint64_t)cpu_ns;
}
