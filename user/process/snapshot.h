/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads from /proc what the side-band has not told: at the start, and after a loss. */
#ifndef BEE_PROCESS_SNAPSHOT_H
#define BEE_PROCESS_SNAPSHOT_H

#include "process/sideband_event.h"
#include "process/opener.h"

#define BEE_NR_LATEST_TEXTS 64

/* A file's code that a process has just mapped, and may be about to move. */
struct bee_latest_text {
	struct bee_file_key key;
	uint32_t pid, tries_left;
	uint64_t start, end, file_offset;
};

/* Where events are made. */
struct bee_sideband_sink {
	struct bee_sideband_events events;
	struct bee_opener opener;
	struct bee_latest_text latest_texts[BEE_NR_LATEST_TEXTS];
	size_t nr_texts; /* so far */
	struct bee_map newcomers; /* by pid: the drains until their details are read */
	uint64_t clock_offset_ns; /* from our CLOCK_MONOTONIC to the source's */
	uint64_t last_order;
	bool awaits_arguments; /* the source does not send them */
};

uint64_t bee_sink_now_ns(const struct bee_sideband_sink *sink);
void bee_sink_add(struct bee_sideband_sink *sink, struct bee_sideband_event event);
/* Opens the file, too. */
void bee_sink_add_mapping(struct bee_sideband_sink *sink, struct bee_mapping mapping,
			  uint64_t time_ns);

/* For a process that has just been born, or is in the middle of an exec. */
void bee_sink_add_newcomer(struct bee_sideband_sink *sink, uint32_t pid, bool is_exec);
/* Reads the details of those that are due. */
void bee_snapshot_newcomers(struct bee_sideband_sink *sink);
/* The mappings of one process, through its thread @tid. False if it holds their lock. */
bool bee_snapshot_mappings(struct bee_sideband_sink *sink, uint32_t pid, uint32_t tid);
/*
 * All processes, and the mappings of those that descend from @followed_pid. After a loss, ask for
 * @maps_all: a followed process may have been orphaned, and its ancestry gone.
 */
void bee_snapshot_all(struct bee_sideband_sink *sink, uint32_t followed_pid, bool maps_all);

#endif
