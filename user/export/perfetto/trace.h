/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the parts of the Perfetto writer share. */
#ifndef BEE_EXPORT_PERFETTO_TRACE_H
#define BEE_EXPORT_PERFETTO_TRACE_H

#include <stdio.h>

#include "analysis/timeline/gaps.h"
#include "analysis/timeline/timeline.h"
#include "base/map.h"
#include "base/proto.h"
#include "export/perfetto/fields.h"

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
	uint32_t slowdown; /* of the last sample */
	uint64_t rate_track;
	uint64_t ipi_track, counter_tracks[BEE_NR_COUNTERS + 1]; /* the last is for IPC */
};

struct bee_trace_thread {
	uint32_t tid; /* in the trace; 0 while it is not there */
	uint32_t name; /* text, as the trace last gave it */
	uint32_t cpu; /* where it last ran */
	uint64_t since_ns;
	uint64_t exited_ns; /* with no switches: the last that was seen of it after its exit */
	uint64_t own_track, wait_track, counter_track; /* 0 until they are needed */
	bool is_defined;
	bool is_working; /* the trace has the start of its work item */
};

struct bee_trace_process {
	uint64_t since_ns; /* 0 while it is not in the trace */
	uint64_t last_exit_ns;
	uint64_t main_track; /* its main thread's, whichever that is */
	uint32_t forker_pid;
	bool was_forked;
	bool is_headless; /* its main thread has left the trace */
	bool has_survivor; /* a thread of it outlives the trace */
};

struct bee_trace_stacks {
	BEE_VEC(bool) has_stack, has_file;
	BEE_VEC(struct bee_name_range) frames; /* the trace's frames, one for each inline level */
	uint32_t last_frame;
	BEE_VEC(uint32_t) path;
};

/* Ids of interned texts, made when a wait first has this stack. */
struct bee_trace_wait_texts {
	uint32_t stack, blocked_name, preempted_name;
};

struct bee_trace {
	struct bee_timeline *timeline;
	const struct bee_capture *capture;
	FILE *out;
	bool *is_private;
	bool tells_release; /* to the importer */
	uint16_t reported_states[BEE_NR_THREAD_STATES]; /* as the importer expects of this kernel */
	struct bee_buf buf, scratch, waker_name;
	struct bee_buf interned; /* entries that the next packet to use any brings along */
	struct bee_intern texts[INTERNED_NR_FIELDS];
	uint64_t nr_tracks;
	uint64_t to_boottime_ns; /* what to add to an event's time */
	uint64_t event_ns, last_tick_ns; /* on the trace's clock */

	struct bee_trace_cpu *cpus;
	BEE_VEC(struct bee_trace_thread) threads;
	BEE_VEC(struct bee_trace_process) processes;
	struct bee_map tid_owners, pid_owners, used_numbers;
	struct bee_trace_stacks stacks;
	struct bee_states states;
	BEE_VEC(struct bee_trace_wait_texts) wait_texts; /* by stack */
	struct bee_map wait_names; /* interned, by wait and stack */
	struct bee_gaps gaps;
	struct bee_map loss_tracks;
	struct bee_trace_marks *marks; /* NULL if none were recorded */
	struct bee_map nodes; /* plus 1, by CPU */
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

/* packets.c */

/* Opens a packet in @trace->buf, and gives its start. A time of 0 is left out. */
size_t bee_trace_begin_packet(struct bee_trace *trace, uint64_t time_ns);
void bee_trace_end_packet(struct bee_trace *trace, size_t start);
void bee_trace_flush(struct bee_trace *trace);

/* Gives the id of the bytes in one of the trace's tables, INTERNED_*. Text must be clean. */
uint32_t bee_trace_intern(struct bee_trace *trace, uint32_t field, const void *bytes, size_t size);
/* Cleans @text first. */
uint32_t bee_trace_intern_text(struct bee_trace *trace, uint32_t field, const char *text);
/* In a packet that uses interned ids, and after it has got them: says so, and adds the new ones. */
void bee_trace_add_interned(struct bee_trace *trace);

/* An ftrace event whose fields are being added to @buf. */
struct bee_ftrace_event {
	struct bee_buf *buf;
	uint32_t cpu;
	size_t outer_start, inner_start;
};

struct bee_ftrace_event bee_ftrace_begin(struct bee_trace *trace, uint32_t cpu, uint64_t time_ns,
					 uint32_t tid, uint32_t field);
void bee_ftrace_end(struct bee_trace *trace, const struct bee_ftrace_event *event);
/* Counts a record that was added to the CPU's bundle, and writes the bundle if it is full. */
void bee_bundle_count(struct bee_trace *trace, uint32_t cpu);
void bee_bundle_finish(struct bee_trace *trace, uint32_t cpu);

/* tracks.c */

/* An id that no other track has. */
static inline uint64_t bee_trace_new_track(struct bee_trace *trace)
{
	return ++trace->nr_tracks;
}

/* These describe a new track and give its id. @parent may be 0. */
uint64_t bee_trace_track(struct bee_trace *trace, uint64_t parent, const char *name);
uint64_t bee_trace_counter_track(struct bee_trace *trace, uint64_t parent, const char *name);
/* The one track of the thread itself: the importer takes a second for a reuse of its tid. */
uint64_t bee_trace_thread_track(struct bee_trace *trace, uint32_t thread);

/* A track event whose fields are being added to @trace->buf. Times are the timeline's. */
struct bee_track_event {
	size_t packet_start, event_start;
};

struct bee_track_event bee_track_event_begin(struct bee_trace *trace, uint64_t track, uint32_t type,
					     uint64_t time_ns);
void bee_track_event_end(struct bee_trace *trace, const struct bee_track_event *event);
/* Opens an annotation of that event. Add its value, and give the start to bee_proto_end(). */
size_t bee_trace_begin_annotation(struct bee_trace *trace, const char *name);
void bee_trace_end_slice(struct bee_trace *trace, uint64_t track, uint64_t time_ns);
/* One that takes no time is an instant. */
void bee_trace_slice(struct bee_trace *trace, uint64_t track, uint64_t start_ns, uint64_t end_ns,
		     const char *name);

/* sources.c */

void bee_trace_begin_span(struct bee_trace *trace, const struct bee_event *event);
/* The callback of the trace's spans. */
void bee_trace_end_span(void *context, const struct bee_timed_span *span);
/* For a sample that came at another rate than the one before it. */
void bee_trace_sample_rate(struct bee_trace *trace, const struct bee_event *event);
/* Any of the events for IPIs sent, power, migrations, counters, nodes and the trigger. */
void bee_trace_source(struct bee_trace *trace, const struct bee_event *event);

/* waits.c */

/* The callback of the trace's states. */
void bee_trace_interval(void *context, const struct bee_interval *interval);

/* sched.c */

const char *bee_trace_thread_name(const struct bee_trace *trace, uint32_t thread);
/* Makes @thread hold @cpu, with a made-up switch if need be. A hidden thread shows as idle. */
void bee_trace_begin_sched(struct bee_trace *trace);
void bee_trace_hold_cpu(struct bee_trace *trace, uint32_t cpu, uint32_t thread);
/* Ends the CPU's slice, since what it does from here on is unknown. */
void bee_trace_release_cpu(struct bee_trace *trace, uint32_t cpu);
void bee_trace_switch(struct bee_trace *trace, const struct bee_event *event);
void bee_trace_waking(struct bee_trace *trace, const struct bee_event *event);

/* tasks.c */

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

/* samples.c */

void bee_trace_begin_samples(struct bee_trace *trace);
void bee_trace_sample(struct bee_trace *trace, const struct bee_event *event);
void bee_trace_finish_samples(struct bee_trace *trace);

/* scopes.c */

void bee_trace_begin_marks(struct bee_trace *trace);
/* Takes every event, shown or not. */
void bee_trace_marks(struct bee_trace_marks *marks, const struct bee_event *event);
void bee_trace_finish_marks(struct bee_trace_marks *marks);

/* losses.c */

void bee_trace_begin_losses(struct bee_trace *trace);
void bee_trace_loss(struct bee_trace *trace, const struct bee_event *event);
void bee_trace_finish_losses(struct bee_trace *trace);

#endif
