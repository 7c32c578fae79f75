// SPDX-License-Identifier: MIT
/* Runs work that may block for good in a child, and notices when a task has stalled. */
#include "base/detached.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/children.h"
#include "base/io.h"

#define POLL_MS 50
#define REAP_POLL_MS 1
#define REAP_PATIENCE_MS 250
#define MAX_STATUS_BYTES BEE_MIB

static int passed_on_fd = -1;

void bee_detached_pass_on(int fd)
{
	passed_on_fd = fd;
}

static void close_others(const int *kept_fds, size_t nr_kept)
{
	DIR *dir = opendir("/proc/self/fd");

	if (!dir)
		return;
	for (const struct dirent *entry; (entry = readdir(dir));) {
		int fd = (int)strtol(entry->d_name, NULL, 10);
		bool is_kept = fd <= STDERR_FILENO || fd == passed_on_fd || fd == dirfd(dir);

		for (size_t i = 0; i < nr_kept; i++)
			is_kept |= fd == kept_fds[i];
		if (!is_kept)
			close(fd);
	}
	closedir(dir);
}

pid_t bee_detached_fork(const int *kept_fds, size_t nr_kept, struct bee_detached *out)
{
	int ends[2];

	*out = (struct bee_detached){ 0 };
	if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
		return -1;

	pid_t pid = bee_child_fork();

	if (pid == 0) {
		for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
			dup2(ends[1], fd);
		close(ends[0]);
		close_others(kept_fds, nr_kept);
		return 0;
	}
	close(ends[1]);
	if (pid < 0)
		close(ends[0]);
	else
		*out = (struct bee_detached){ .pid = pid, .stderr_fd = ends[0] };
	return pid;
}

/*
 * Whether the task has run since the last call. /proc's status, unlike stat, takes none of its
 * locks.
 */
static bool has_run(struct bee_stall_timer *timer)
{
	static const char key[] = "\nvoluntary_ctxt_switches:";
	char *path = bee_format("/proc/%d/status", timer->tid);
	uint64_t before = timer->switches;
	struct bee_buf status = { 0 };

	bee_read_file(AT_FDCWD, path, MAX_STATUS_BYTES, &status);

	const char *text = bee_buf_text(&status), *switches = strstr(text, key);
	bool is_runnable = strstr(text, "\nState:\tR");

	if (switches)
		timer->switches = strtoull(switches + strlen(key), NULL, 10);
	free(status.at);
	free(path);
	return is_runnable || (before && timer->switches != before);
}

/*
 * Waits for @fd. Time is counted in polls, since the clock also runs while we or the machine are
 * stopped.
 */
static bool poll_for(struct bee_stall_timer *timer, int fd, unsigned int limit_ms)
{
	if (poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, (int)limit_ms) > 0)
		return true;
	timer->waited_ms += limit_ms;
	timer->blocked_ms = has_run(timer) ? 0 : timer->blocked_ms + limit_ms;
	return false;
}

bool bee_stall_timer_poll(struct bee_stall_timer *timer, int fd)
{
	return poll_for(timer, fd, POLL_MS);
}

bool bee_detached_await(const struct bee_detached *child, int fd)
{
	struct bee_stall_timer timer = { .tid = child->pid };

	while (!bee_stall_timer_poll(&timer, fd))
		if (timer.blocked_ms >= BEE_PATIENCE_MS)
			return false;
	return true;
}

int bee_detached_end(struct bee_detached *child, int signal_number)
{
	struct bee_stall_timer timer = { .tid = child->pid };
	char text[4096];
	int status = 0;

	if (!child->pid)
		return 0;
	kill(child->pid, signal_number);
	while (!bee_child_wait(child->pid, &status, WNOHANG) && timer.blocked_ms < REAP_PATIENCE_MS)
		poll_for(&timer, -1, REAP_POLL_MS);
	bee_child_forget(child->pid);
	for (ssize_t size; (size = read(child->stderr_fd, text, sizeof(text))) > 0;)
		bee_write_all(STDERR_FILENO, text, (size_t)size);
	close(child->stderr_fd);
	child->pid = 0;
	return status;
}
