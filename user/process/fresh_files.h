/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Watches the files that were just written to a disk with little room. A job that makes, runs and
 * deletes programs would fill it sooner than their frames can be named, so they are moved to memory.
 */
#ifndef BEE_PROCESS_FRESH_FILES_H
#define BEE_PROCESS_FRESH_FILES_H

#include "process/files.h"

/* Zeroed, it watches none. Only for the thread that adds files. */
struct bee_fresh_files {
	struct bee_fresh_file *at;
	size_t len, cap;
	uint64_t checked_ns;
};

/* Watches @file if it is such a one. @link, in map_files, is there while @pid maps it. */
void bee_fresh_files_add(struct bee_fresh_files *fresh, const struct bee_file *file,
			 const struct bee_held_facts *facts, uint32_t pid, const char *link);
/* Frees the space of the deleted and unmapped, if a disk could have filled since the last time. */
void bee_fresh_files_tend(struct bee_fresh_files *fresh, struct bee_files *files);
void bee_fresh_files_free(struct bee_fresh_files *fresh);

#endif
