/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where records come from: the module, perf's rings, the side-band, scope buffers or a file. */
#ifndef BEE_RECORD_ENCODE_SOURCE_H
#define BEE_RECORD_ENCODE_SOURCE_H

#include "base/error.h"
#include "base/util.h"

/* A record with this time, or a later one, is never due. */
#define BEE_NEVER_NS (UINT64_MAX >> 2)
/* The most records of any size in one drain, so that a full segment is soon noticed. */
#define BEE_DRAIN_RECORDS 16

/* Records of the same time are encoded in this order. */
enum bee_rank { BEE_RANK_SIDEBAND, BEE_RANK_KERNEL, BEE_RANK_MARKS };

/* Records in time order, such as those of one ring. A source has any number of queues. */
struct bee_queue {
	uint64_t next_ns; /* the time of its next record, or BEE_NEVER_NS */
	enum bee_rank rank;
	/*
	 * Hands the encoder at least one record, and others while they are older than @until_ns.
	 * Updates @next_ns. Gives how many it took, or -1.
	 */
	int (*drain)(struct bee_queue *queue, uint64_t until_ns, struct bee_error *err);
};

/* What the sources find out in one round. Each sees what those before it have set. */
struct bee_look {
	uint64_t handled_ns; /* given: all records before this have been encoded */
	uint64_t now_ns; /* a live source sets it, before it looks at its rings */
	/* No record older than this is still to come. It starts as BEE_NEVER_NS: lower it. */
	uint64_t complete_ns;
	uint64_t new_cpus_since_ns; /* if not 0, CPUs have been taken up since then */
};

struct bee_merge;

/* Embed it in the source's own state. */
struct bee_record_source {
	int fd; /* readable when the source should be drained soon; or -1 */
	uint64_t clock_offset_ns; /* from our CLOCK_MONOTONIC to the clock of its records */
	/* Finds what has come, and calls bee_merge_add() for each of its queues. */
	int (*look)(struct bee_record_source *source, struct bee_look *look,
		    struct bee_merge *merge, struct bee_error *err);
};

#endif
