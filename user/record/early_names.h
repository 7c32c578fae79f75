/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Names the frames of files that are to be let go, in a child, while the recording goes on. */
#ifndef BEE_RECORD_EARLY_NAMES_H
#define BEE_RECORD_EARLY_NAMES_H

#include "analysis/naming/names.h"
#include "base/detached.h"
#include "process/files.h"

/* Zeroed, it is idle. */
struct bee_early_namer {
	struct bee_file_list waiting; /* append to it; the first @nr_given are the child's */
	size_t nr_given;
	struct bee_detached child;
	int answers_fd;
	struct bee_buf answers;
};

/*
 * Moves from the waiting files to @done those that have got their names, or cannot: such a file's
 * names stay empty. Starts a child for the rest if none runs. Never waits.
 */
void bee_early_namer_poll(struct bee_early_namer *namer, const struct bee_naming_options *options,
			  size_t max_bytes, struct bee_file_list *done);
/* The files that still wait stay open. */
void bee_early_namer_free(struct bee_early_namer *namer);

#endif
