/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Pairs the beginnings and ends of the scopes of the threads that are shown. */
#ifndef BEE_ANALYSIS_TIMELINE_SCOPES_H
#define BEE_ANALYSIS_TIMELINE_SCOPES_H

#include "analysis/timeline/scope_split.h"
#include "analysis/timeline/timeline.h"

struct bee_scope {
	uint32_t thread, depth;
	uint32_t name; /* text */
	bool is_nameless; /* its beginning is not in the capture: only what is inside tells of it */
	bool is_cut; /* at either end, so its length is not the true one */
	uint64_t start_ns, end_ns;
	uint64_t inner_ns; /* in the scopes directly inside it */
	uint64_t allocated_bytes; /* also in those */

	/* For the callbacks' own use. */
	uint64_t cookie;
	struct bee_split split;
};

struct bee_scope_stack {
	struct bee_scope *at;
	size_t len, cap;
};

/* Set the first four fields, and zero the rest. */
struct bee_scopes {
	struct bee_timeline *timeline;
	/* Each may be NULL. @outer is NULL for the outermost. */
	void (*on_begin)(void *context, struct bee_scope *scope, struct bee_scope *outer);
	void (*on_end)(void *context, struct bee_scope *scope, struct bee_scope *outer);
	void *context;
	BEE_VEC(struct bee_scope_stack) threads;
};

/* Takes every event of the timeline. */
void bee_scopes_add(struct bee_scopes *scopes, const struct bee_event *event);
/* Cuts those that are still open, and frees the memory. */
void bee_scopes_finish(struct bee_scopes *scopes);

/* Or NULL. */
static inline struct bee_scope *bee_scopes_innermost(struct bee_scopes *scopes, uint32_t thread)
{
	struct bee_scope_stack *stack = bee_vec_slot(&scopes->threads, thread);

	return stack->len ? &stack->at[stack->len - 1] : NULL;
}

/* Never empty. */
const char *bee_mark_name(const struct bee_capture *capture, uint32_t text);

static inline const char *bee_scope_name(const struct bee_capture *capture,
					 const struct bee_scope *scope)
{
	return scope->is_nameless ? "[earlier scope]" : bee_mark_name(capture, scope->name);
}

static inline double bee_mark_real(const struct bee_mark *mark)
{
	double real;

	memcpy(&real, &mark->value, sizeof(real));
	return real;
}

#endif
