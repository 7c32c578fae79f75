/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Makes perf.data a capture in memory, and saves that for -o x.bee. */
#ifndef BEE_CLI_PERF_INPUT_H
#define BEE_CLI_PERF_INPUT_H

#include "import/import.h"

/* Reads @fd, or with -1 the import's bytes. Gives the capture's descriptor, or -1. */
int bee_perf_input_convert(const struct bee_import *import, int fd);
int bee_perf_input_save(int capture_fd, const char *path, struct bee_error *err);

#endif
