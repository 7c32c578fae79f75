/* SPDX-License-Identifier: GPL-2.0-or-later */
/* --top: shows files, or a recording as it goes, in the terminal. */
#ifndef BEE_CLI_TOP_H
#define BEE_CLI_TOP_H

#include "cli/options.h"

int bee_run_top(struct bee_options *options, struct bee_error *err, int *command_status);

#endif
