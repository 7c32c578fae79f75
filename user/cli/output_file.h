/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One output while it is written. If that fails or is interrupted, an earlier file stays as it was. */
#ifndef BEE_CLI_OUTPUT_FILE_H
#define BEE_CLI_OUTPUT_FILE_H

#include "cli/options.h"

struct bee_output_file;

/* Gives NULL on failure. Several may be open at once; close the latest first. */
struct bee_output_file *bee_output_open(const struct bee_output *output, struct bee_error *err);
/* What the format writes to. */
struct bee_export *bee_output_export(struct bee_output_file *file);
/* Gives the file its name, unless a write has failed. Frees @file. */
int bee_output_close(struct bee_output_file *file, struct bee_error *err);

/* All three steps, for a format that takes a profile. */
int bee_output_write_profile(const struct bee_output *output, const struct bee_profile *profile,
			     struct bee_error *err);

#endif
