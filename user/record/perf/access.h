/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds out what perf's events may record for this user, and holds a recording to that. */
#ifndef BEE_RECORD_PERF_ACCESS_H
#define BEE_RECORD_PERF_ACCESS_H

#include "base/error.h"
#include "record/config/config.h"
#include "record/perf/sched_format.h"

struct bee_perf_access {
	bool sees_kernel; /* or only user code */
	bool sees_all; /* or only the user's own threads */
	const char *sched_remedy; /* NULL if the scheduler's tracepoints can be used */
	struct bee_sched_format switches, wakings;
	bool has_partial_regs; /* as in the feed */
	uint64_t
		sys_enter_id; /* of the tracepoint that then makes system calls save the sp; or 0 */
	uint32_t available; /* as in the config */
};

/* Fails if nothing at all can be recorded. */
int bee_perf_access_find(struct bee_error *err, struct bee_perf_access *out);
/* What would give perf's events one of the features that they lack. */
const char *bee_perf_access_remedy(const struct bee_perf_access *access, uint32_t feature);
/* Refuses what @config cannot do without, and takes out the rest with a note. */
int bee_perf_access_limit(const struct bee_perf_access *access, struct bee_record_config *config,
			  struct bee_error *err);

#endif
