// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A guest's process 1: runs the host's commands, one at a time.
 *
 * Standard input is a virtio port that carries frames both ways: a kind, a length, and that
 * many bytes. scripts/lib/channel.py is the other end.
 */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pty.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#define PORT STDIN_FILENO
#define OUTPUT_CHUNK_BYTES 16384

enum frame_kind {
	FRAME_VARIABLE = 'V', /* a name, a NUL and a value, for every later command */
	FRAME_TERMINAL = 'T', /* a struct winsize: the next command gets a terminal */
	FRAME_RUN = 'R', /* the directory, then the arguments, each ended by a NUL */
	FRAME_INPUT = 'I', /* at most PIPE_BUF bytes; empty at the end */
	FRAME_SIGNAL = 'S', /* one byte, for the command's process group */
	FRAME_WANT_INPUT = 'W', /* allows one FRAME_INPUT, which then cannot block us */
	FRAME_STDOUT = 'O',
	FRAME_STDERR = 'E',
	FRAME_EXIT = 'X', /* one byte, as a shell reports it; also sent once at boot */
};

struct frame_header {
	uint32_t kind;
	uint32_t size;
};

struct job {
	pid_t pid;
	int input, output, errors;
	bool input_requested;
	struct winsize terminal; /* no rows: pipes */
};

/* The kernel panics when process 1 ends, which the host reports along with this message. */
static void require(bool ok, const char *what)
{
	if (ok)
		return;
	perror(what);
	exit(1);
}

static void port_read(void *data, size_t size)
{
	for (ssize_t done; size; size -= done, data = (char *)data + done) {
		done = read(PORT, data, size);
		require(done > 0, "reading from the host");
	}
}

static void port_write(const void *data, size_t size)
{
	for (ssize_t done; size; size -= done, data = (const char *)data + done) {
		done = write(PORT, data, size);
		require(done > 0, "writing to the host");
	}
}

static void send_frame(enum frame_kind kind, const void *data, uint32_t size)
{
	struct frame_header header = { kind, size };

	port_write(&header, sizeof(header));
	port_write(data, size);
}

static void close_stream(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

static void execute(char *request, size_t size)
{
	char **argv = calloc(size + 1, sizeof(*argv));
	size_t count = 0;
	sigset_t none;

	require(argv, "calloc");
	for (char *word = request; word < request + size; word += strlen(word) + 1)
		argv[count++] = word;
	require(count >= 2, "empty command");
	/* The shell that started us may have left signals ignored. */
	for (int number = 1; number < NSIG; number++)
		signal(number, SIG_DFL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	require(!chdir(argv[0]), argv[0]);
	execvp(argv[1], argv + 1);
	int status = errno == ENOENT ? 127 : 126;

	perror(argv[1]);
	_exit(status);
}

static void fork_with_terminal(struct job *job)
{
	job->pid = forkpty(&job->output, NULL, NULL, &job->terminal);
	if (job->pid > 0)
		job->input = dup(job->output);
}

static void fork_with_pipes(struct job *job)
{
	int in[2], out[2], err[2];

	require(!pipe2(in, O_CLOEXEC), "pipe");
	require(!pipe2(out, O_CLOEXEC), "pipe");
	require(!pipe2(err, O_CLOEXEC), "pipe");
	job->pid = fork();
	if (!job->pid) {
		setsid();
		dup2(in[0], STDIN_FILENO);
		dup2(out[1], STDOUT_FILENO);
		dup2(err[1], STDERR_FILENO);
		return;
	}
	close(in[0]);
	close(out[1]);
	close(err[1]);
	job->input = in[1];
	job->output = out[0];
	job->errors = err[0];
}

static void start_job(struct job *job, char *request, size_t size)
{
	if (job->terminal.ws_row)
		fork_with_terminal(job);
	else
		fork_with_pipes(job);
	require(job->pid >= 0, "fork");
	if (!job->pid)
		execute(request, size);
}

static void obey_host(struct job *job)
{
	struct frame_header header;
	char *data;

	port_read(&header, sizeof(header));
	data = calloc(header.size + sizeof(struct winsize), 1);
	require(data, "calloc");
	port_read(data, header.size);
	switch (header.kind) {
	case FRAME_VARIABLE:
		setenv(data, data + strlen(data) + 1, 1);
		break;
	case FRAME_TERMINAL:
		memcpy(&job->terminal, data, sizeof(job->terminal));
		break;
	case FRAME_RUN:
		start_job(job, data, header.size);
		break;
	case FRAME_INPUT:
		job->input_requested = false;
		if (!header.size || write(job->input, data, header.size) < 0)
			close_stream(&job->input);
		break;
	case FRAME_SIGNAL:
		if (job->pid)
			kill(-job->pid, data[0]);
		break;
	}
	free(data);
}

static ssize_t forward(int *fd, enum frame_kind kind)
{
	char chunk[OUTPUT_CHUNK_BYTES];
	ssize_t size = read(*fd, chunk, sizeof(chunk));

	if (size > 0)
		send_frame(kind, chunk, size);
	else
		close_stream(fd);
	return size;
}

/* Does not wait for the end: a process in the background may hold the stream for ever. */
static void drain(int *fd, enum frame_kind kind)
{
	ssize_t budget = 1 << 20;

	if (*fd >= 0)
		fcntl(*fd, F_SETFL, O_NONBLOCK);
	while (*fd >= 0 && budget > 0)
		budget -= forward(fd, kind);
	close_stream(fd);
}

static void finish_job(struct job *job, int status)
{
	uint8_t code = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);

	drain(&job->output, FRAME_STDOUT);
	drain(&job->errors, FRAME_STDERR);
	close_stream(&job->input);
	*job = (struct job){ .input = -1, .output = -1, .errors = -1 };
	send_frame(FRAME_EXIT, &code, 1);
}

static void reap(struct job *job, int signals)
{
	struct signalfd_siginfo info;
	int status;
	pid_t pid;

	require(read(signals, &info, sizeof(info)) > 0, "signalfd");
	while ((pid = waitpid(-1, &status, WNOHANG)) > 0)
		if (pid == job->pid)
			finish_job(job, status);
}

static void serve(struct job *job, int signals)
{
	struct pollfd fds[] = {
		{ .fd = job->output, .events = POLLIN },
		{ .fd = job->errors, .events = POLLIN },
		{ .fd = job->input_requested ? -1 : job->input, .events = POLLOUT },
		{ .fd = PORT, .events = POLLIN },
		{ .fd = signals, .events = POLLIN },
	};

	if (poll(fds, sizeof(fds) / sizeof(fds[0]), -1) < 0)
		return;
	if (fds[0].revents)
		forward(&job->output, FRAME_STDOUT);
	if (fds[1].revents)
		forward(&job->errors, FRAME_STDERR);
	if (fds[2].revents) {
		job->input_requested = true;
		send_frame(FRAME_WANT_INPUT, NULL, 0);
	}
	if (fds[3].revents)
		obey_host(job);
	if (fds[4].revents)
		reap(job, signals);
}

int main(void)
{
	struct job job = { .input = -1, .output = -1, .errors = -1 };
	sigset_t children;
	int signals;

	signal(SIGPIPE, SIG_IGN);
	sigemptyset(&children);
	sigaddset(&children, SIGCHLD);
	sigprocmask(SIG_BLOCK, &children, NULL);
	signals = signalfd(-1, &children, SFD_CLOEXEC);
	require(signals >= 0, "signalfd");
	finish_job(&job, 0);
	for (;;)
		serve(&job, signals);
}
