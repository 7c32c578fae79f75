/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Gets hold of the file behind a mapping, and makes sure that it is that very file. */
#ifndef BEE_PROCESS_OPENER_H
#define BEE_PROCESS_OPENER_H

#include "process/fresh_files.h"
#include "process/jit_files.h"

struct bee_mapping {
	uint32_t pid, tid;
	uint64_t start, end, file_offset;
	uint64_t device, inode;
	const char *path;
	uint64_t realtime_ns; /* it was there by then */
	bool is_from_snapshot;
	const uint8_t *build_id; /* where a source has it in place of the inode; or NULL */
	size_t build_id_size;
};

#define BEE_NR_RECENT_FILES 128

/* Set @files, and zero the rest. */
struct bee_opener {
	struct bee_files *files;
	/* By inode. While one is held, no other file has its number, so no path needs walking. */
	struct bee_recent_file {
		struct bee_file_key key;
		uint64_t trusted_until_ns; /* it is taken to be unchanged without a look */
	} recent[BEE_NR_RECENT_FILES];
	struct bee_fresh_files fresh;
	struct bee_map stuck_devices; /* a set: those that have been warned of */
};

void bee_opener_free(struct bee_opener *opener);
/* Gives a reference. A file that is out of reach still gets an entry, with no handle. */
struct bee_file *bee_open_mapping(struct bee_opener *opener, const struct bee_mapping *mapping);
/* Stands for all the code of a process whose mappings cannot be read, since it holds their lock. */
struct bee_file *bee_open_unknown_mappings(struct bee_files *files, uint32_t tid);
/* Whether the process, of which @tid runs, no longer has a file mapped at just this range. */
bool bee_mapping_is_gone(uint32_t pid, uint32_t tid, uint64_t start, uint64_t end);

#endif
