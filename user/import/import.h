/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads other programs' profiles, which are recognised by their content. */
#ifndef BEE_IMPORT_IMPORT_H
#define BEE_IMPORT_IMPORT_H

#include "analysis/naming/names.h"
#include "analysis/profile/profile.h"
#include "base/buf.h"

#define BEE_IMPORT_MAX_BYTES (1024 * BEE_MIB) /* after decompression */
#define BEE_IMPORT_MAX_DEPTH 10000
#define BEE_IMPORT_MAX_NODES 50000000 /* distinct calls, in all inputs together */
#define BEE_IMPORT_MAX_FRAMES 500000000 /* in one file, counting repeats */
#define BEE_IMPORT_MAX_WEIGHT 1e19
#define BEE_IMPORT_MIN_WEIGHT 1e-100 /* other than 0; so that no ratio of weights overflows */

struct bee_import {
	const char *path; /* for messages */
	struct bee_buf bytes; /* followed by a NUL; importers may write in them */
	int64_t mtime_s; /* 0 for a pipe */
	const char *view; /* --view, which tells what folded weights mean; or NULL */
	bool is_alone; /* there is no other input, and no base */
	const struct bee_naming_options *naming;
	struct bee_profile *profile;
	struct bee_error *err;

	uint32_t default_view; /* a result: the one to show, unless another is asked for */

	size_t line; /* the number of the latest line, in a text format */
	size_t next_line_at;
	/* The bytes may be only a piece of a plain file of text, which ends with a line. */
	int fd;
	uint64_t piece_end, file_bytes; /* both 0 if they are all */
	uint64_t nr_frames;
};

/* Fills in the bytes and the time from @fd, which may be a pipe, and stays open. It undoes gzip. */
int bee_import_read(struct bee_import *import, int fd);
/* Adds the bytes' stacks to the profile. */
int bee_import(struct bee_import *import);

/* For the importers. */

bool bee_is_pprof(const struct bee_buf *bytes);
int bee_import_pprof(struct bee_import *import);
bool bee_is_jemalloc(const char *text);
int bee_import_jemalloc(struct bee_import *import);
bool bee_is_perf_script(const char *text);
int bee_import_perf_script(struct bee_import *import);
int bee_import_folded(struct bee_import *import);

/* The next line, with no byte-order mark before it and no blanks after; NULL after the last. */
char *bee_import_line(struct bee_import *import, size_t *length);
/* Replaces the bytes, and so all lines, with the next piece. Gives 1, 0 at the end, or -1. */
int bee_import_next_piece(struct bee_import *import);
/* If the bytes are only a piece, replaces them with the whole, and goes back to its first line. */
int bee_import_read_whole(struct bee_import *import);
/* Fails with "PATH:LINE: ...", or with "PATH: ..." before any line. */
int bee_import_fail(const struct bee_import *import, const char *format, ...) BEE_PRINTF(2, 3);
/* For a file that holds a comparison: the views that are added from now on are its base. */
int bee_import_begin_base(struct bee_import *import);
/* Counts a stack of @depth frames against the limits. */
int bee_import_count_stack(struct bee_import *import, size_t depth);
/* The kind of a frame of which only the name is known. */
enum bee_frame_kind bee_kind_of_name(const char *name);

#endif
