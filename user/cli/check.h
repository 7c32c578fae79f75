/* SPDX-License-Identifier: GPL-2.0-or-later */
/* --check: what this kernel can give, and what would change that. */
#ifndef BEE_CLI_CHECK_H
#define BEE_CLI_CHECK_H

#include "base/error.h"
#include "capture/event.h"

/* Prints a line for each ability. Fails if nothing at all could be recorded. */
int bee_check(enum bee_from from, struct bee_error *err);

#endif
