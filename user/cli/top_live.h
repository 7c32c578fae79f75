/* SPDX-License-Identifier: GPL-2.0-or-later */
/* --top on a recording. The recorder is a process of its own, which never touches the terminal. */
#ifndef BEE_CLI_TOP_LIVE_H
#define BEE_CLI_TOP_LIVE_H

#include "cli/options.h"

/*
 * Returns in both processes. The recorder's result becomes its message and its exit status, which
 * the screen's process passes on in @status.
 */
int bee_top_record(struct bee_options *options, struct bee_error *err, int *status);

#endif
