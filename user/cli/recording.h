/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Records, and then writes the outputs. */
#ifndef BEE_CLI_RECORDING_H
#define BEE_CLI_RECORDING_H

#include "cli/options.h"
#include "record/request.h"

/* @command_status is as a shell gives it: 126 or 127 if the command could not be run. */
int bee_run_recording(struct bee_options *options, struct bee_error *err, int *command_status);
/* The part of it that records, and writes the outputs. It sees the subscribers to their end. */
int bee_record_request(const struct bee_options *options, const struct bee_record_request *request,
		       struct bee_error *err, int *command_status);

#endif
