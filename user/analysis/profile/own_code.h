/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Tells a program's own functions from those that it only waits through. */
#ifndef BEE_ANALYSIS_PROFILE_OWN_CODE_H
#define BEE_ANALYSIS_PROFILE_OWN_CODE_H

#include <stdbool.h>

/* A wait is charged to the innermost function of the highest rank in its stack. */
enum bee_code_rank {
	BEE_CODE_SCHEDULER, /* every wait ends there */
	BEE_CODE_KERNEL,
	BEE_CODE_RUNTIME, /* the C library, or a language's standard library or interpreter */
	BEE_CODE_OWN,
};

/* @name is as displayed, and @path is its file's, or "". */
enum bee_code_rank bee_code_rank(const char *name, const char *path, bool is_kernel);

#endif
