/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which files to write, and how. */
#ifndef BEE_CLI_OUTPUT_OPTIONS_H
#define BEE_CLI_OUTPUT_OPTIONS_H

#include "base/vec.h"

struct bee_output_options {
	BEE_VEC(const char *) paths;
};

#endif
