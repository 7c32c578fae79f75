/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Starts the subscriber that keeps a history. */
#ifndef BEE_CLI_HISTORY_RECORDING_H
#define BEE_CLI_HISTORY_RECORDING_H

#include "cli/options.h"

/* Fails before anything is recorded if the folder cannot be had. */
int bee_history_subscribe(const struct bee_options *options, struct bee_error *err,
			  struct bee_subscriber *out);

#endif
