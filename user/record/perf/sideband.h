/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Follows mappings and lifetimes on a thread of its own, which opens each new file at once. */
#ifndef BEE_RECORD_PERF_SIDEBAND_H
#define BEE_RECORD_PERF_SIDEBAND_H

#include <beeprof/abi.h>

#include "base/error.h"
#include "process/sideband_event.h"

struct bee_sideband;

struct bee_sideband_config {
	struct bee_files *files;
	uint32_t nr_cpus;
	size_t ring_bytes;
	uint32_t followed_pid;
	uint64_t clock_offset_ns; /* from our CLOCK_MONOTONIC to the module's */
	bool awaits_arguments; /* of each exec, since the module does not send them */
	const struct bee_cpu_set
		*spared; /* get no event; read at the start and at each reopening */
	bool maps_all; /* the mappings of every process are read at the start */
	bool follows_only; /* we may watch no other process than the followed ones */
};

/* Its first events are a snapshot of what already runs. */
int bee_sideband_start(const struct bee_sideband_config *config, struct bee_error *err,
		       struct bee_sideband **out);
void bee_sideband_stop(struct bee_sideband *sideband);
/* An eventfd, or -1, that counts the times that a language's runtime may have been mapped. */
int bee_sideband_runtime_fd(const struct bee_sideband *sideband);

/* Appends to @events all that has happened up to this call, and sorts them. */
void bee_sideband_take(struct bee_sideband *sideband, struct bee_sideband_events *events);
/* Has the mappings of one process read again, through its thread @tid. */
void bee_sideband_reread(struct bee_sideband *sideband, uint32_t pid, uint32_t tid);
/* For a CPU that has gone unwatched since @since_ns: it has come online, or was spared. */
int bee_sideband_reopen(struct bee_sideband *sideband, uint64_t since_ns, struct bee_error *err);

#endif
