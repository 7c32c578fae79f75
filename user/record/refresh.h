/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Notices what no record tells: that a process has moved to another cgroup, or taken a title. */
#ifndef BEE_RECORD_REFRESH_H
#define BEE_RECORD_REFRESH_H

#include "record/encode/encoder.h"

/* A zeroed one is ready. */
struct bee_refresh {
	uint64_t tended_ns;
	size_t nr_active; /* processes, in the last round */
};

/* Looks again at the processes that have run lately. It paces itself. */
void bee_refresh_tend(struct bee_refresh *refresh, struct bee_encoder *encoder,
		      uint64_t handled_ns);
/* Does so now for @thread's process. */
void bee_refresh_process(struct bee_encoder *encoder, struct bee_thread *thread, uint64_t time_ns);

#endif
