/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the side-band and /proc tell about processes, applied in time order among the records. */
#ifndef BEE_PROCESS_SIDEBAND_EVENT_H
#define BEE_PROCESS_SIDEBAND_EVENT_H

#include "process/tasks.h"

enum bee_sideband_type {
	BEE_SIDEBAND_FORK, /* of a thread, or of a process, which starts with its parent's mappings */
	BEE_SIDEBAND_EXEC, /* comes before the new image is mapped */
	BEE_SIDEBAND_EXIT,
	BEE_SIDEBAND_MAP,
	BEE_SIDEBAND_THREAD, /* it exists */
	BEE_SIDEBAND_DETAILS,
	BEE_SIDEBAND_SNAPSHOT, /* the mappings that follow are all that the process has */
	BEE_SIDEBAND_LOSS, /* no mapping can be trusted until its process's next snapshot */
};

struct bee_sideband_event {
	enum bee_sideband_type type;
	uint64_t time_ns;
	uint64_t order; /* among events of the same time */
	uint32_t pid, tid;
	union {
		struct {
			uint32_t pid, tid;
		} parent;
		struct {
			uint64_t start, end, file_offset;
			struct bee_file *file; /* a reference */
		} map;
		struct bee_task thread;
		struct bee_details *details; /* owned */
		struct {
			uint32_t cpu;
			uint64_t count;
		} loss;
	};
};

struct bee_sideband_events {
	struct bee_sideband_event *at;
	size_t len, cap;
};

/* Uses up what @event owns. Gives the thread whose facts, or whose process's, are new; or NULL. */
struct bee_thread *bee_sideband_event_apply(const struct bee_sideband_event *event,
					    struct bee_tasks *tasks);
void bee_sideband_events_sort(struct bee_sideband_events *events);
/* For events that were never applied. */
void bee_sideband_events_free(struct bee_sideband_events *events, struct bee_files *files);

#endif
