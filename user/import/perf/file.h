/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The frame of a perf.data file, in file or pipe form: its events, its facts, and its records. */
#ifndef BEE_IMPORT_PERF_FILE_H
#define BEE_IMPORT_PERF_FILE_H

#include "import/import.h"
#include "record/perf/feed.h"

#define BEE_PERF_BUILD_ID_BYTES 20
#define BEE_PERF_KERNEL_PATH "[kernel.kallsyms]"
/* perf itself reads all that it writes. */
#define BEE_PERF_TO_TEXT "run 'perf script' on it, and give the text"

struct bee_perf_file_event {
	struct bee_perf_stream stream;
	uint32_t name; /* a text, or 0 */
	uint64_t nr_ids; /* one for each CPU and thread that it was opened on */
	uint64_t nr_samples;
};

/* A shorter one is padded with zeros, as perf does. */
struct bee_perf_build_id {
	uint8_t bytes[BEE_PERF_BUILD_ID_BYTES];
	uint32_t size; /* 0 if there is none */
};

/* Some bytes of the file. */
struct bee_perf_window {
	uint64_t offset;
	struct bee_buf bytes;
};

/* Set the first two, and zero the rest. */
struct bee_perf_file {
	const struct bee_import *import;
	int fd; /* or -1, if the import holds the bytes */

	uint64_t size, next_offset, data_end;
	BEE_VEC(struct bee_perf_window) windows; /* the most recently used first */
	struct bee_perf_window section;
	int64_t mtime_s; /* 0 for a pipe */
	bool is_cut;

	/* In pipe form these come among the records, so they are whole only after the last. */
	BEE_VEC(struct bee_perf_file_event) events;
	struct bee_map events_by_id; /* their index, plus 1 */
	BEE_VEC(struct bee_sched_format) formats;
	struct bee_intern texts;
	uint32_t hostname, release, arch; /* texts */
	uint32_t nr_cpus, nr_online_cpus; /* 0 if unknown */
	uint64_t realtime_offset_ns; /* from the records' clock; 0 if unknown */
	uint32_t followed_pid; /* 0 if there are several, or it is not told */
	bool is_system_wide;
	BEE_VEC(struct bee_perf_build_id) build_ids; /* by the text of the path */
};

int bee_perf_file_open(struct bee_perf_file *file);
void bee_perf_file_close(struct bee_perf_file *file);

/*
 * Finds the kernel's next record, in the file's order, and takes note of perf's own on the way.
 * Gives 1, 0 at the end, or -1.
 */
int bee_perf_file_next(struct bee_perf_file *file, uint64_t *offset, size_t *size);
/* Gives the record's event, or NULL if it fails. @out lasts until the next call. */
struct bee_perf_file_event *bee_perf_file_decode(struct bee_perf_file *file, uint64_t offset,
						 size_t size, struct bee_perf_record *out);
int bee_perf_file_fail_damaged(const struct bee_perf_file *file, uint64_t offset);

struct bee_perf_build_id bee_perf_build_id_of(struct bee_cursor bytes);
struct bee_perf_build_id bee_perf_file_build_id(const struct bee_perf_file *file, const char *path);
/* False if either is missing. */
bool bee_perf_is_build(const struct bee_perf_build_id *id, const void *bytes, size_t size);

/* sections.c: each takes in one part of the file, and gives false if that is damaged. */

bool bee_perf_is_wanted_feature(uint64_t feature);
bool bee_perf_read_feature(struct bee_perf_file *file, uint64_t feature, struct bee_cursor cur);
bool bee_perf_read_build_ids(struct bee_perf_file *file, struct bee_cursor cur);
bool bee_perf_read_tracing_data(struct bee_perf_file *file, struct bee_cursor cur);

#endif
