/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The file that a recording goes to. The one that had its name is kept as NAME.old. */
#ifndef BEE_RECORD_STORE_CAPTURE_FILE_H
#define BEE_RECORD_STORE_CAPTURE_FILE_H

#include "base/outfile.h"

#define BEE_DEFAULT_CAPTURE "beeprof.bee"
/* A capture shows what every process was doing. */
#define BEE_CAPTURE_MODE 0600

/* With no @path, takes the default; or if that is in use or cannot be written, one in $TMPDIR. */
int bee_capture_file_open(const char *path, bool has_windows, struct bee_error *err,
			  struct bee_outfile *out);
/*
 * Gives it its name, or another if a recording has taken that meanwhile. Until then, earlier captures
 * are untouched.
 */
int bee_capture_file_publish(struct bee_outfile *file, struct bee_error *err);
/* Takes a little of its disk, to end the capture with if others fill that. Gives -1 or a file to close. */
int bee_capture_file_reserve(const struct bee_outfile *file);

#endif
