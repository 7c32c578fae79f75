/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Keeps the latest segments of a recording, each in a file with no name, beside the capture. */
#ifndef BEE_RECORD_STORE_SEGMENT_STORE_H
#define BEE_RECORD_STORE_SEGMENT_STORE_H

#include "base/error.h"
#include "base/vec.h"
#include "record/config/config.h"

/* Whole segments are dropped, so a window is off by up to one of these parts. */
#define BEE_PARTS_OF_WINDOW 8

struct bee_stored_segment {
	int fd;
	uint64_t start_ns;
};

/* Set the first three, and zero the rest. */
struct bee_segment_store {
	const struct bee_window_config *config;
	char *capture_path; /* the store's own */
	uint64_t disk_bytes; /* what the disk can spare for a flight recorder's window */
	bool has_been_clipped; /* by that */
	uint64_t pinned_ns; /* if not 0, the window is counted back from here, and grows after it */
	BEE_VEC(struct bee_stored_segment) segments; /* oldest first; the last is being written */
};

void bee_segment_store_free(struct bee_segment_store *store);

/* Gives the file for a new segment, or -1. Drops the segments that the window no longer needs. */
int bee_segment_store_add(struct bee_segment_store *store, uint64_t time_ns, struct bee_error *err);
/* Whether the last segment has lasted so large a part of the window that another should begin. */
bool bee_segment_store_wants_cut(const struct bee_segment_store *store, uint64_t time_ns);
uint64_t bee_segment_store_bytes(const struct bee_segment_store *store);
/*
 * Writes all but the last segment to @fd. With @consumes, it frees their space as it goes. Gives 0, or
 * -1 with errno set.
 */
int bee_segment_store_copy(const struct bee_segment_store *store, int fd, bool consumes);
/* Drops all but the last. */
void bee_segment_store_drop(struct bee_segment_store *store);

#endif
