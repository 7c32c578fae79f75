/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Tells which parts of the waits for a CPU were due to a cgroup's limit. */
#ifndef BEE_RECORD_THROTTLING_H
#define BEE_RECORD_THROTTLING_H

#include "process/cpu_limits.h"
#include "record/encode/encoder.h"

/* The latest switch on a CPU. */
struct bee_run {
	uint64_t start_ns;
	bool was_woken; /* its thread had slept, and had not just been preempted */
};

/* A zeroed one does nothing. */
struct bee_throttling {
	struct bee_encoder *encoder;
	struct bee_cpu_limits limits;
	struct bee_run *runs; /* by CPU */
	uint64_t swept_ns;
	uint64_t checks_since_ns;
	uint32_t nr_checks; /* of processes' cgroups, since then */
};

/*
 * Has @encoder show it the switches, if there are any and the CPU controller is mounted. @root
 * stands before every path: "" for this machine. @throttling must not move.
 */
void bee_throttling_start(struct bee_throttling *throttling, struct bee_encoder *encoder,
			  const char *root, uint64_t clock_offset_ns);
void bee_throttling_stop(struct bee_throttling *throttling);

void bee_throttling_tend(struct bee_throttling *throttling, uint64_t handled_ns);
/* Before a capture or a segment ends: tells of the throttles that still go on. */
void bee_throttling_settle(struct bee_throttling *throttling, uint64_t time_ns);

#endif
