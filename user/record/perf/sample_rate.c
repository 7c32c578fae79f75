// SPDX-License-Identifier: GPL-2.0-or-later
#include "record/perf/sample_rate.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/error.h"
#include "process/procfs.h"

#define LIMIT_NAME "kernel.perf_event_max_sample_rate"
#define LIMIT_PATH "/proc/sys/kernel/perf_event_max_sample_rate"
#define NAP_US 10000

uint32_t bee_sample_rate_limit_hz(void)
{
	FILE *file = fopen(LIMIT_PATH, "re");
	char text[16] = "";

	if (!file)
		return 0;
	if (!fgets(text, sizeof(text), file))
		*text = 0;
	fclose(file);
	return (uint32_t)strtoul(text, NULL, 10);
}

static bool raise_limit_to(uint32_t hz)
{
	if (bee_sample_rate_limit_hz() >= hz)
		return true;

	FILE *file = fopen(LIMIT_PATH, "we");

	if (!file)
		return false;
	fprintf(file, "%u\n", hz);
	return fclose(file) == 0;
}

static void close_all_but(int kept)
{
	DIR *fds = opendir("/proc/self/fd");
	const struct dirent *entry;

	if (!fds)
		_exit(1);
	while ((entry = readdir(fds))) {
		int fd = *entry->d_name == '.' ? kept : (int)strtol(entry->d_name, NULL, 10);

		if (fd != kept && fd != dirfd(fds))
			close(fd);
	}
	closedir(fds);
}

/* The keeper waits for a byte from @recorder, or else for its death. */
static void __attribute__((noreturn)) keep_limit(pid_t recorder, int socket, uint32_t hz)
{
	sigset_t none;
	char byte;

	/* It must hold no device, pipe or mount, and outlive a signal to the recorder's group. */
	close_all_but(socket);
	if (setsid() < 0 || chdir("/") < 0)
		_exit(1);
	prctl(PR_SET_NAME, "beeread-limit");

	int lock = open(LIMIT_PATH, O_RDONLY | O_CLOEXEC);

	flock(lock, LOCK_SH | LOCK_NB);
	/*
	 * A dying process may close the socket, and lose its children, before its last thread has let
	 * go of the device. Until then it still samples.
	 */
	if (read(socket, &byte, 1) != 1)
		while (!bee_proc_has_ended((uint32_t)recorder))
			usleep(NAP_US);
	raise_limit_to(hz);
	if (flock(lock, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
		_exit(0);
	/* A recording that began later will lower it again, and never saw what it was. */
	close(socket);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	if (flock(lock, LOCK_EX) == 0)
		raise_limit_to(hz);
	_exit(0);
}

static int start_keeper(uint32_t hz)
{
	pid_t recorder = getpid();
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return -1;
	if (fork() == 0)
		keep_limit(recorder, ends[1], hz);
	close(ends[1]);
	return ends[0];
}

static bool samples_by_rate(const struct bee_record_config *config)
{
	return config->nr_samplers && config->samplers[0].event.flags & BEE_EVENT_BY_RATE;
}

struct bee_rate_limit bee_sample_rate_obey(struct bee_record_config *config)
{
	uint32_t limit_hz = samples_by_rate(config) ? bee_sample_rate_limit_hz() : 0;

	if (limit_hz && config->sample_hz > limit_hz) {
		bee_say("note: sampling at %u Hz, the most that " LIMIT_NAME " allows", limit_hz);
		config->sample_hz = limit_hz;
	}
	if (!limit_hz || config->samplers[0].event.type == PERF_TYPE_SOFTWARE)
		return (struct bee_rate_limit){ .socket = -1 };
	return (struct bee_rate_limit){ .hz = limit_hz, .socket = start_keeper(limit_hz) };
}

void bee_sample_rate_release(struct bee_rate_limit limit)
{
	if (limit.hz)
		send(limit.socket, "", 1, MSG_NOSIGNAL | MSG_DONTWAIT);
}

void bee_sample_rate_restore(const struct bee_record_config *config, struct bee_rate_limit limit)
{
	char byte;

	if (!limit.hz)
		return;

	uint32_t now_hz = bee_sample_rate_limit_hz();

	if (now_hz < config->sample_hz)
		bee_warn("the kernel held samples down to %u Hz, so the totals are low; lower -F",
			 now_hz);
	/* The keeper is done when its end closes. */
	if (send(limit.socket, "", 1, MSG_NOSIGNAL) == 1)
		recv(limit.socket, &byte, 1, 0);
	close(limit.socket);
	if (!raise_limit_to(limit.hz))
		bee_warn("the kernel lowered " LIMIT_NAME "; set it back to %u with sysctl",
			 limit.hz);
}
