/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Runs COMMAND: forked early, so that it can be followed, and held until all is ready. */
#ifndef BEE_RECORD_COMMAND_H
#define BEE_RECORD_COMMAND_H

#include <signal.h>
#include <sys/types.h>

#include "base/error.h"
#include "record/config/config.h"

struct bee_command {
	char **words;
	pid_t pid; /* 0 if there is none, or once it has been reaped */
	int socket; /* to the held child; -1 after its release */
	int exit_status; /* as a shell gives it */
};

/* The child gets @signal_mask. */
int bee_command_fork(struct bee_command *command, const struct bee_record_config *config,
		     const sigset_t *signal_mask, struct bee_error *err);
/* Returns once it runs the program. If it cannot, the exit status is 126 or 127. */
int bee_command_release(struct bee_command *command, struct bee_error *err);
bool bee_command_has_ended(struct bee_command *command);
/* Sends it @signal, unless that is 0, and waits a little. One that holds out is left running. */
void bee_command_end(struct bee_command *command, int signal);

#endif
