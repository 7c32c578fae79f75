/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Gets hold of the file behind a mapping, and makes sure that it is that very file. */
#ifndef BEE_RECORD_OPENER_H
#define BEE_RECORD_OPENER_H

#include "process/space.h"

struct bee_mapping {
	uint32_t pid, tid;
	uint64_t start, end, file_offset;
	uint64_t device, inode;
	const char *path;
	uint64_t realtime_ns; /* it was there by then */
};

#define BEE_NR_RECENT_FILES 128

/* Set @files, and zero the rest. */
struct bee_opener {
	struct bee_files *files;
	/* By inode. While one is open, no other file has its number, so no path needs walking. */
	struct bee_recent_file {
		bool is_open;
		int fd;
	} recent[BEE_NR_RECENT_FILES];
};

void bee_opener_free(struct bee_opener *opener);
/* Gives a reference. A file that is out of reach still gets an entry, with no descriptor. */
struct bee_file *bee_open_mapping(struct bee_opener *opener, const struct bee_mapping *mapping);
/* A child's generated code soon differs from its parent's, so only its own map may name it. */
void bee_disown_jit(struct bee_files *files, struct bee_space *space, uint32_t child_pid);
/* @pid is a new process or runs a new program, so its anonymous code is not what it was. */
void bee_forget_jit(struct bee_files *files, uint32_t pid);
/* The process's perf map as it is now, which stays the file's; or -1. */
int bee_open_jit_map(struct bee_file *file);

#endif
