/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the parts of the Perfetto writer share. */
#ifndef BEE_EXPORT_PERFETTO_TRACE_H
#define BEE_EXPORT_PERFETTO_TRACE_H

#include <stdio.h>

#include "analysis/gaps.h"
#include "analysis/timeline.h"
#include "base/map.h"
#include "base/proto.h"
#include "export/perfetto_fields.h"

/* The ftrace events of one CPU that wait to be written as a packet. */
struct bee_trace_bundle {
	struct bee_buf events;
	struct bee_buf columns[COMPACT_NR_FIELDS]; /* the compact records, by field */
	struct bee_map name_indexes; /* into COMPACT_NAMES, plus 1; by text */
	uint64_t last_switch_ns, last_waking_ns;
	size_t nr_records;
	bool has_loss;
};

struct bee_trace_cpu {
	struct bee_trace_bundle bundle;
	bool is_open; /* the importer has seen a switch here */
	bool is_in_gap;
	uint32_t thread, tid; /* who holds it in the trace */
	uint64_t sampled; /* the sum of the samples' periods */
};

struct bee_trace_thread {
	uint32_t tid; /* in the trace; 0 while it is not there */
	uint32_t name; /* text, as the trace last gave it */
	uint32_t cpu; /* where it last ran */
	uint64_t since_ns;
	uint64_t exited_ns; /* with no switches: the last that was seen of it after its exit */
	bool is_defined;
};

struct bee_trace_process {
	uint64_t since_ns; /* 0 while it is not in the trace */
	uint64_t last_exit_ns;
	uint32_t forker_pid;
	bool was_forked;
	bool is_headless; /* its main thread has left the trace */
	bool has_survivor; /* a thread of it outlives the trace */
};

struct bee_trace_stacks {
	struct bee_intern function_names, paths, build_ids;
	struct bee_buf interned; /* entries that the next sample brings along */
	BEE_VEC(bool) has_stack, has_file;
	BEE_VEC(struct bee_name_span) frames; /* the trace's frames, one for each inline level */
	uint32_t last_frame;
	BEE_VEC(uint32_t) path;
};

struct bee_trace {
	struct bee_timeline *timeline;
	const struct bee_capture *capture;
	FILE *out;
	struct bee_buf buf;
	uint64_t to_boottime_ns; /* what to add to an event's time */
	uint64_t event_ns, last_tick_ns; /* on the trace's clock */

	struct bee_trace_cpu *cpus;
	BEE_VEC(struct bee_trace_thread) threads;
	BEE_VEC(struct bee_trace_process) processes;
	struct bee_map tid_owners, pid_owners, used_numbers;
	struct bee_trace_stacks stacks;
	struct bee_gaps gaps;
	struct bee_map loss_tracks;
};

/*
 * The time of the current event, or just after it if that is taken. The importer sorts by time, and
 * would shuffle what happened in one nanosecond.
 */
static inline uint64_t bee_trace_tick(struct bee_trace *trace)
{
	trace->last_tick_ns = BEE_MAX(trace->event_ns, trace->last_tick_ns + 1);
	return trace->last_tick_ns;
}

/* For what must precede the current event. */
static inline uint64_t bee_trace_tick_before(struct bee_trace *trace)
{
	trace->last_tick_ns = BEE_MAX(trace->event_ns - 1, trace->last_tick_ns + 1);
	return trace->last_tick_ns;
}

/* perfetto_packets.c */

/* Opens a packet in @trace->buf, and gives its mark. A time of 0 is left out. */
size_t bee_trace_begin_packet(struct bee_trace *trace, uint64_t time_ns);
void bee_trace_end_packet(struct bee_trace *trace, size_t mark);
void bee_trace_flush(struct bee_trace *trace);

/* Tracks of our own. Those of losses are numbered from BEE_TRACK_LOSSES. */
enum { BEE_TRACK_RECORDING = 1, BEE_TRACK_LOSSES };

void bee_trace_track(struct bee_trace *trace, uint64_t track, const char *name);
/* One that takes no time is an instant. Times are the timeline's. */
void bee_trace_slice(struct bee_trace *trace, uint64_t track, uint64_t start_ns, uint64_t end_ns,
		     const char *name);

/* An ftrace event whose fields are being added to @buf. */
struct bee_ftrace_event {
	struct bee_buf *buf;
	uint32_t cpu;
	size_t outer_mark, inner_mark;
};

struct bee_ftrace_event bee_ftrace_begin(struct bee_trace *trace, uint32_t cpu, uint64_t time_ns,
					 uint32_t tid, uint32_t field);
void bee_ftrace_end(struct bee_trace *trace, const struct bee_ftrace_event *event);
/* Counts a record that was added to the CPU's bundle, and writes the bundle if it is full. */
void bee_bundle_count(struct bee_trace *trace, uint32_t cpu);
void bee_bundle_finish(struct bee_trace *trace, uint32_t cpu);

/* perfetto_sched.c */

const char *bee_trace_thread_name(const struct bee_trace *trace, uint32_t thread);
/* Makes @thread hold @cpu, with a made-up switch if it does not already. */
void bee_trace_hold_cpu(struct bee_trace *trace, uint32_t cpu, uint32_t thread);
/* Ends the CPU's slice, since what it does from here on is unknown. */
void bee_trace_release_cpu(struct bee_trace *trace, uint32_t cpu);
void bee_trace_switch(struct bee_trace *trace, const struct bee_event *event);
void bee_trace_waking(struct bee_trace *trace, const struct bee_event *event);

/* perfetto_tasks.c */

uint32_t bee_trace_show_thread(struct bee_trace *trace, uint32_t thread);

/* Gives the thread's tid, and first brings it into the trace if need be. */
static inline uint32_t bee_trace_tid(struct bee_trace *trace, uint32_t thread)
{
	if (thread < trace->threads.len && trace->threads.at[thread].tid)
		return trace->threads.at[thread].tid;
	return thread ? bee_trace_show_thread(trace, thread) : 0;
}

void bee_trace_update_thread(struct bee_trace *trace, uint32_t thread);
void bee_trace_fork(struct bee_trace *trace, const struct bee_event *event);
void bee_trace_exec(struct bee_trace *trace, const struct bee_event *event);
void bee_trace_exit(struct bee_trace *trace, const struct bee_event *event);
/* The thread has left its CPU for good. */
void bee_trace_bury(struct bee_trace *trace, uint32_t thread);
void bee_trace_finish_tasks(struct bee_trace *trace);

/* perfetto_samples.c */

void bee_trace_begin_samples(struct bee_trace *trace);
void bee_trace_sample(struct bee_trace *trace, const struct bee_event *event);
void bee_trace_finish_samples(struct bee_trace *trace);

/* perfetto_losses.c */

void bee_trace_begin_losses(struct bee_trace *trace);
void bee_trace_loss(struct bee_trace *trace, const struct bee_event *event);
void bee_trace_finish_losses(struct bee_trace *trace);

#endif
