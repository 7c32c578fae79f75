/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which files to write, and how. */
#ifndef BEE_CLI_OUTPUT_OPTIONS_H
#define BEE_CLI_OUTPUT_OPTIONS_H

#include "base/vec.h"
#include "export/format.h"

struct bee_output {
	const char *path; /* "-" is standard output */
	const struct bee_format *format; /* for -o, NULL until bee_outputs_check() */
	bool is_numbered; /* one of a series, so it never replaces a file */
};

struct bee_base {
	const char *path;
	int fd; /* opened before a recording, which may take its name; else -1 */
};

struct bee_output_options {
	BEE_VEC(struct bee_output) files;
	const struct bee_format *format; /* --format */
	const char *capture; /* -o x.bee */
	BEE_VEC(struct bee_base) bases;
	bool normalize, source_text;
	const char *metric, *table; /* or NULL */
};

#endif
