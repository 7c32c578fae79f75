/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads the scheduler's tracepoints, whose layouts come from their format files in tracefs. */
#ifndef BEE_RECORD_PERF_SCHED_FORMAT_H
#define BEE_RECORD_PERF_SCHED_FORMAT_H

#include <beeprof/abi.h>

#include "base/cursor.h"
#include "capture/event.h"

enum bee_sched_kind {
	BEE_SCHED_NONE, /* another event, or one that lacks a field */
	BEE_SCHED_SWITCH,
	BEE_SCHED_WAKING,
	BEE_SCHED_WAKEUP, /* as WAKING, but it may fire on the target's CPU, away from the waker */
	BEE_SCHED_WAKEUP_NEW,
};

struct bee_trace_field {
	uint32_t offset, size; /* the size is 0 if there is no such field */
	bool is_indirect; /* __data_loc: it holds the offset and size of its data */
};

struct bee_sched_task_fields {
	struct bee_trace_field name, tid, priority;
};

struct bee_sched_format {
	enum bee_sched_kind kind;
	uint64_t id; /* the config of its perf event */
	char name[64];
	struct bee_trace_field flags, actor, state, target_cpu;
	struct bee_sched_task_fields previous, target;
	char state_letters[32]; /* by bit, as ps shows them; kernels number them differently */
	enum { BEE_STATES_AS_LETTERED, BEE_STATES_SHIFTED, BEE_STATES_NUMBERED } states;
};

/* The id is that of the initial pid namespace, and no process is given. */
struct bee_sched_task {
	uint32_t tid;
	int16_t priority;
	char name[BEE_TASK_NAME_BYTES]; /* padded with NULs */
};

struct bee_sched_hit {
	uint32_t actor_tid; /* of the thread that holds the CPU */
	struct bee_sched_task previous; /* a switch's */
	struct bee_sched_task target; /* the next thread, or the one that is woken */
	enum bee_thread_state state; /* of @previous */
	bool may_be_idle; /* @state is PREEMPTED, but this kernel reports IDLE in the same way */
	enum bee_wake_context context;
	uint32_t target_cpu; /* a waking's */
};

/* Fills in the name and id of any event. */
void bee_sched_format_parse(const char *text, struct bee_sched_format *out);
/* False if @raw, a sample's, is too short. */
bool bee_sched_decode(const struct bee_sched_format *format, struct bee_cursor raw,
		      struct bee_sched_hit *out);

#endif
