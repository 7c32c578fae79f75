/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Follows requests from thread to thread, and accounts for their time. */
#ifndef BEE_ANALYSIS_TIMELINE_REQUESTS_H
#define BEE_ANALYSIS_TIMELINE_REQUESTS_H

#include "analysis/timeline/scopes.h"

struct bee_request {
	uint64_t id;
	uint32_t kind; /* text */
	uint32_t process, first_thread;
	bool is_cut; /* its end was not seen */
	uint64_t start_ns, end_ns;
	uint64_t held_ns; /* on some thread; for the rest it was queued */
	uint64_t inner_ns; /* in scopes that began while it was held */
	uint64_t allocated_bytes;
	struct bee_split split; /* of @held_ns */
	uint32_t worst_stack; /* the one that it was blocked in the longest, or 0 */
	uint64_t worst_stack_ns;
	uint64_t cookie; /* for the callbacks */

	uint32_t thread; /* 0 while it is queued */
	uint64_t held_since_ns, inner_since_ns;
	uint32_t inner_depth; /* of the scope that it is in, plus 1; or 0 */
	struct bee_split split_then;
	struct bee_map blocked_ns; /* by stack */
};

/* Set the first four fields, zero the rest, and call bee_requests_init(). */
struct bee_requests {
	struct bee_timeline *timeline;
	void (*on_begin)(void *context, struct bee_request *request); /* may be NULL */
	void (*on_end)(void *context, struct bee_request *request);
	void *context;
	/* May be set. The request is about to leave its thread. */
	void (*on_release)(void *context, struct bee_request *request, uint64_t time_ns);
	struct bee_splitter splitter;
	BEE_VEC(struct bee_map) open; /* by process, then by id */
	BEE_VEC(struct bee_request *) held; /* by thread */
};

void bee_requests_init(struct bee_requests *requests);
/* Takes every event of the timeline, and feeds the splitter. */
void bee_requests_add(struct bee_requests *requests, const struct bee_event *event);
/* Cuts those that are still open, and frees the memory. */
void bee_requests_finish(struct bee_requests *requests);

static inline uint64_t bee_request_queued_ns(const struct bee_request *request)
{
	return request->end_ns - request->start_ns - request->held_ns;
}

#endif
