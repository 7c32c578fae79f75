// SPDX-License-Identifier: GPL-2.0-or-later
#include "record/command.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define STATUS_CANNOT_RUN 126
#define STATUS_NOT_FOUND 127
#define STATUS_SIGNAL_BASE 128
#define PATIENCE_MS 3000
#define LOOK_EVERY_MS 10

static void __attribute__((noreturn))
run_child(char **words, int socket, bool output_to_stderr, const sigset_t *signal_mask)
{
	char go;

	/* If the recorder fails or dies first, the command must not run at all. */
	if (read(socket, &go, 1) != 1)
		_exit(0);
	if (output_to_stderr)
		dup2(STDERR_FILENO, STDOUT_FILENO);
	sigprocmask(SIG_SETMASK, signal_mask, NULL);
	execvp(words[0], words);

	int code = errno;

	send(socket, &code, sizeof(code), MSG_NOSIGNAL);
	_exit(code == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN);
}

int bee_command_fork(struct bee_command *command, char **words, bool output_to_stderr,
		     const sigset_t *signal_mask, struct bee_error *err)
{
	int ends[2];
	pid_t pid;

	/* If it were ignored, the kernel would reap the child and its status would be lost. */
	signal(SIGCHLD, SIG_DFL);
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0 || (pid = fork()) < 0)
		return bee_fail(err, errno,
				"cannot start %s: %s; raise the limits on processes and files",
				words[0], strerror(errno));
	close(ends[pid ? 1 : 0]);
	if (!pid)
		run_child(words, ends[1], output_to_stderr, signal_mask);
	*command = (struct bee_command){ words, pid, ends[0] };
	return 0;
}

static bool reap(struct bee_command *command, int options)
{
	int status;

	if (command->pid && waitpid(command->pid, &status, options) == command->pid) {
		command->exit_status = WIFEXITED(status) ? WEXITSTATUS(status) :
							   STATUS_SIGNAL_BASE + WTERMSIG(status);
		command->pid = 0;
	}
	return !command->pid;
}

int bee_command_release(struct bee_command *command, struct bee_error *err)
{
	int code = 0;

	send(command->socket, "", 1, MSG_NOSIGNAL);

	bool has_failed = read(command->socket, &code, sizeof(code)) == sizeof(code);

	close(command->socket);
	command->socket = -1;
	if (!has_failed)
		return 0;
	reap(command, 0);
	return bee_fail(err, code, "cannot run %s: %s; %s", command->words[0], strerror(code),
			code == ENOENT ? "check its name, or give its full path" :
					 "check that it is an executable file");
}

bool bee_command_has_ended(struct bee_command *command)
{
	return reap(command, WNOHANG);
}

void bee_command_end(struct bee_command *command, int signal)
{
	if (command->pid && command->socket >= 0) {
		close(command->socket);
		reap(command, 0);
	}
	if (bee_command_has_ended(command))
		return;
	if (signal)
		kill(command->pid, signal);
	for (int waited_ms = 0; waited_ms < PATIENCE_MS; waited_ms += LOOK_EVERY_MS) {
		if (bee_command_has_ended(command))
			return;
		usleep(LOOK_EVERY_MS * 1000);
	}
	bee_warn("%s is still running, as process %d", command->words[0], (int)command->pid);
	command->pid = 0;
}
