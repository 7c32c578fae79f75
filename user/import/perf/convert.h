/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Turns a perf.data file into a capture. */
#ifndef BEE_IMPORT_PERF_CONVERT_H
#define BEE_IMPORT_PERF_CONVERT_H

#include "import/import.h"

/* By its first 8 bytes. True also of the kinds that the conversion refuses by name. */
bool bee_is_perf_data(const void *bytes, size_t size);
/* Whether @fd is the folder that perf record --threads makes. */
bool bee_is_perf_folder(int fd);

/*
 * Reads @fd, a regular file; or with -1, the import's bytes. The capture goes to @out_fd, which
 * must be open for reading too, and which messages call @out_path.
 */
int bee_perf_data_convert(const struct bee_import *import, int fd, int out_fd,
			  const char *out_path);

#endif
