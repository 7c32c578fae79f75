/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Appends user names to a capture, from the files that the recorder has held on to. */
#ifndef BEE_RECORD_ENCODE_NAMING_H
#define BEE_RECORD_ENCODE_NAMING_H

#include "analysis/naming/names.h"
#include "process/files.h"

/* @fd holds at least the capture's tables, and @writer appends to the capture. */
int bee_name_recording(int fd, const char *path, const struct bee_naming_options *options,
		       struct bee_files *files, struct bee_writer *writer, struct bee_error *err);

#endif
