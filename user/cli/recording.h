/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Records, and then writes the outputs. */
#ifndef BEE_CLI_RECORDING_H
#define BEE_CLI_RECORDING_H

#include "cli/options.h"

/* @command_status is as a shell gives it: 126 or 127 if the command could not be run. */
int bee_run_recording(struct bee_options *options, struct bee_error *err, int *command_status);

#endif
