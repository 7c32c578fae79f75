/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Remembers each CPU's latest slices, to tell who kept a thread waiting. A zeroed one is empty. */
#ifndef BEE_ANALYSIS_TIMELINE_CPU_HISTORY_H
#define BEE_ANALYSIS_TIMELINE_CPU_HISTORY_H

#include "base/vec.h"

#define BEE_REMEMBERED_SLICES 1024

struct bee_slice_history {
	struct {
		uint64_t start_ns;
		uint32_t thread;
	} * slices; /* a ring */
	uint64_t count;
};

struct bee_cpu_history {
	unsigned int nr_doublings; /* of what is remembered; may be set while it is empty */
	BEE_VEC(struct bee_slice_history) cpus;
};

struct bee_holder {
	uint32_t thread; /* 0 for idle */
	uint64_t held_ns; /* 0 if nothing is known */
};

struct bee_slice {
	uint32_t thread;
	uint64_t start_ns, end_ns;
	uint64_t age; /* 1 for the latest */
};

void bee_cpu_history_add(struct bee_cpu_history *history, uint32_t cpu, uint32_t thread,
			 uint64_t time_ns);
/*
 * Steps back to the slice before @slice->start_ns, cut to that time and to @start_ns. Begin with a
 * slice that is zeroed but for that field. False when no more is remembered.
 */
bool bee_cpu_history_before(const struct bee_cpu_history *history, uint32_t cpu, uint64_t start_ns,
			    struct bee_slice *slice);
/* Who held @cpu the longest between the two times. */
struct bee_holder bee_cpu_history_find(const struct bee_cpu_history *history, uint32_t cpu,
				       uint64_t start_ns, uint64_t end_ns);
void bee_cpu_history_free(struct bee_cpu_history *history);

#endif
