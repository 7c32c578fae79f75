/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Gives a wait for a page its file, from perf's event for major faults. */
#ifndef BEE_RECORD_FAULTS_H
#define BEE_RECORD_FAULTS_H

#include "process/waits/examiner.h"
#include "record/encode/live_source.h"
#include "record/perf/buffer.h"
#include "record/recent_mappings.h"

struct bee_fault {
	uint64_t time_ns; /* when it had been served */
	uint64_t pc, address;
	uint32_t pid, tid;
	uint32_t serial; /* of its wait; 0 if it had none, or needs no more */
	bool is_asked;
};

/* A zeroed one does nothing. */
struct bee_faults {
	struct bee_queue queue;
	struct bee_encoder *encoder;
	const struct bee_live_source *live;
	struct bee_perf_buffer *buffers; /* by CPU */
	BEE_VEC(struct bee_fault) list;
	size_t nr_encoded; /* the rest of the list awaits its time */
	struct bee_recent_mappings mappings;
	uint64_t paused_until_ns; /* the telling of those, on CLOCK_MONOTONIC; or 0 */
};

/* Where perf refuses to watch whole CPUs, faults stay nameless. */
void bee_faults_start(struct bee_faults *faults, struct bee_encoder *encoder,
		      const struct bee_live_source *live);
void bee_faults_stop(struct bee_faults *faults);

/* Once a round. */
void bee_faults_look(struct bee_faults *faults, const struct bee_look *look,
		     struct bee_merge *merge);
/* Adds a question for each fault that needs its process's mappings read. */
void bee_faults_ask(struct bee_faults *faults, struct bee_questions *batch);
/* Writes the names from @batch, which has been answered. */
void bee_faults_take_answers(struct bee_faults *faults, const struct bee_questions *batch);

#endif
