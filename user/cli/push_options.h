/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The options that send profiles to a fleet's store. */
#ifndef BEE_CLI_PUSH_OPTIONS_H
#define BEE_CLI_PUSH_OPTIONS_H

#include "base/error.h"

struct bee_options;

/* After all options have been read. */
int bee_push_options_settle(struct bee_options *options, struct bee_error *err);

#endif
