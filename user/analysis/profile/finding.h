/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A stall or a slow request, and the chain of its causes. It refers to no capture. */
#ifndef BEE_ANALYSIS_PROFILE_FINDING_H
#define BEE_ANALYSIS_PROFILE_FINDING_H

#include "base/intern.h"

enum bee_finding_kind {
	BEE_FOUND_STALL, /* one wait, up to the moment when the thread had a CPU again */
	BEE_FOUND_BUSY_LOOP, /* an event loop's time between two sleeps in its poll */
	BEE_FOUND_REQUEST,
	BEE_FOUND_DEADLOCK,
	BEE_NR_FINDING_KINDS
};

enum bee_cause_kind {
	BEE_CAUSE_RUNNING,
	BEE_CAUSE_BLOCKED,
	BEE_CAUSE_RUNNABLE, /* waiting for a CPU */
	BEE_CAUSE_THROTTLED,
	BEE_CAUSE_INTERRUPT,
	BEE_CAUSE_QUEUED, /* a request that no thread had */
	BEE_CAUSE_UNKNOWN,
	BEE_CAUSE_OTHER, /* the sum of those that are too small to list */
	BEE_NR_CAUSE_KINDS
};

/* "stall", "busy loop"...; "running", "blocked"... */
extern const char *const bee_finding_kind_names[BEE_NR_FINDING_KINDS];
extern const char *const bee_cause_kind_names[BEE_NR_CAUSE_KINDS];

/*
 * What one thread did for a part of the time. Those of depth 0 add up to the finding. The causes
 * of one, if it has any, follow it at the next depth, the longest first, and add up to it.
 */
struct bee_cause {
	uint32_t depth;
	enum bee_cause_kind kind;
	uint64_t ns;
	uint32_t tid, pid; /* 0 if it is no thread's */
	const char *thread;
	const char *function; /* the program's own innermost one */
	const char *object; /* "fsync of /data/journal", a cgroup, an interrupt */
	const char *stack; /* innermost first, parted by " < " */
	const char *
		text; /* "flusher (820) spent 790 ms in fsync of /data/journal, under write_batch" */
};

/* For drawing the threads of a chain side by side. Those of one thread are together, in order. */
struct bee_finding_interval {
	uint32_t tid;
	const char *thread;
	enum bee_cause_kind kind;
	uint64_t start_ns, end_ns;
};

/* Times count from the capture's start. Texts are clean, and "" if there is none. */
struct bee_finding {
	enum bee_finding_kind kind;
	uint32_t tid, pid;
	const char *thread, *function, *object, *stack; /* as in a cause */
	uint64_t start_ns, end_ns;
	uint64_t earlier_ns; /* how long before @start_ns it began, if that is known */
	bool is_partial; /* its start or its end was not seen */
	bool is_unended; /* its end was not */
	bool is_repeated; /* another finding in the list has it among its causes */
	uint64_t nr_alike, alike_ns; /* it is the longest of so many at one place; their sum */
	const char *headline; /* "api (812) stalled 840 ms at 14:02:07, in handle_order, on..." */
	BEE_VEC(const char *) sentences; /* the chain, to follow the headline */
	BEE_VEC(struct bee_cause) causes;
	BEE_VEC(struct bee_finding_interval) intervals;
	struct bee_intern texts;
};

struct bee_finding_list {
	struct bee_finding **at;
	size_t len, cap;
};

void bee_finding_destroy(struct bee_finding *finding);
/* Destroys the findings too. */
void bee_finding_list_free(struct bee_finding_list *list);

#endif
