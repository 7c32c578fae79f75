/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Outputs that are written more than once, as out.1.svg, out.2.svg and so on. */
#ifndef BEE_CLI_NUMBERED_OUTPUTS_H
#define BEE_CLI_NUMBERED_OUTPUTS_H

#include "cli/options.h"

/* The highest number that a file of any output's series has, or 0. */
unsigned int bee_last_output_number(const struct bee_options *options);

/* A copy of @plain that shares all but the list of outputs. Number 0 changes no name. */
struct bee_options bee_number_outputs(const struct bee_options *plain, unsigned int number);
void bee_free_numbered_outputs(struct bee_options *numbered);

#endif
