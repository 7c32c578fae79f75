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
	BEE_VEC(struct bee_slice_history) cpus;
};

struct bee_holder {
	uint32_t thread; /* 0 for idle */
	uint64_t held_ns; /* 0 if nothing is known */
};

void bee_cpu_history_add(struct bee_cpu_history *history, uint32_t cpu, uint32_t thread,
			 uint64_t time_ns);
/* Who held @cpu the longest between the two times. */
struct bee_holder bee_cpu_history_find(const struct bee_cpu_history *history, uint32_t cpu,
				       uint64_t start_ns, uint64_t end_ns);
void bee_cpu_history_free(struct bee_cpu_history *history);

#endif
