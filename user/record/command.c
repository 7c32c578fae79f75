// SPDX-License-Identifier: GPL-2.0-or-later
#include "record/command.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "record/user.h"

#define STATUS_CANNOT_RUN 126
#define STATUS_NOT_FOUND 127
#define STATUS_SIGNAL_BASE 128
#define PATIENCE_MS 3000
#define LOOK_EVERY_MS 10

/* What the child sends back if it cannot run the program. */
struct refusal {
	int code;
	bool is_about_user;
};

static void __attribute__((noreturn))
run_child(const struct bee_record_config *config, const struct bee_user *user, int socket,
	  const sigset_t *signal_mask)
{
	struct refusal refusal = { 0 };
	char go;

	/* If the recorder fails or dies first, the command must not run at all. */
	if (read(socket, &go, 1) != 1)
		_exit(0);
	if (config->command_output_to_stderr)
		dup2(STDERR_FILENO, STDOUT_FILENO);
	sigprocmask(SIG_SETMASK, signal_mask, NULL);
	refusal.is_about_user = config->user && bee_user_become(user) < 0;
	if (!refusal.is_about_user)
		execvp(config->command[0], config->command);
	refusal.code = errno;
	send(socket, &refusal, sizeof(refusal), MSG_NOSIGNAL);
	_exit(refusal.code == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN);
}

int bee_command_fork(struct bee_command *command, const struct bee_record_config *config,
		     const sigset_t *signal_mask, struct bee_error *err)
{
	struct bee_user user = { 0 };
	int ends[2];
	pid_t pid;

	if (config->user && bee_user_find(config->user, err, &user) < 0)
		return -1;
	/* If it were ignored, the kernel would reap the child and its status would be lost. */
	signal(SIGCHLD, SIG_DFL);
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0 || (pid = fork()) < 0) {
		bee_user_free(&user);
		return bee_fail(err, errno,
				"cannot start %s: %s; raise the limits on processes and files",
				config->command[0], strerror(errno));
	}
	close(ends[pid ? 1 : 0]);
	if (!pid)
		run_child(config, &user, ends[1], signal_mask);
	bee_user_free(&user);
	*command = (struct bee_command){ .words = config->command, .pid = pid, .socket = ends[0] };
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
	struct refusal refusal;

	send(command->socket, "", 1, MSG_NOSIGNAL);

	bool has_failed = read(command->socket, &refusal, sizeof(refusal)) == sizeof(refusal);

	close(command->socket);
	command->socket = -1;
	if (!has_failed)
		return 0;
	reap(command, 0);
	return bee_fail(err, refusal.code, "cannot run %s: %s; %s", command->words[0],
			strerror(refusal.code),
			refusal.is_about_user  ? "-u needs the rights to change user and groups" :
			refusal.code == ENOENT ? "check its name, or give its full path" :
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
