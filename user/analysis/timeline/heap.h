/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Keeps the heap samples that are live, process by process. */
#ifndef BEE_ANALYSIS_TIMELINE_HEAP_H
#define BEE_ANALYSIS_TIMELINE_HEAP_H

#include "base/map.h"
#include "capture/reader.h"

struct bee_process_heap {
	struct bee_map live; /* by id: copies of the samples' events */
	uint64_t live_bytes, allocated_bytes, peak_bytes, peak_ns;
	uint64_t nr_samples, nr_samples_at_peak;
	uint32_t thread; /* of its latest sample */
};

/* Set @capture, and zero the rest. */
struct bee_heap {
	const struct bee_capture *capture;
	BEE_VEC(struct bee_process_heap) processes;
};

/* Takes any event. Gives the heap that it has changed, or NULL. */
struct bee_process_heap *bee_heap_add(struct bee_heap *heap, const struct bee_event *event);
void bee_heap_clear(struct bee_heap *heap);

#endif
