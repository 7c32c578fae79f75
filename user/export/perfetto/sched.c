// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Switches and wakings. A compact switch names only the incoming thread, so where the recording
 * starts or resumes a full one is made up to say who holds the CPU.
 */
#include "export/perfetto/trace.h"

#define IDLE_PRIORITY 120
/* No thread has this priority: as prev_prio, it marks a switch as made up. */
#define MADE_UP_PRIORITY 1000

/* As sched_switch reports them since Linux 4.14. */
static const uint16_t reported_states[BEE_NR_THREAD_STATES] = {
	[BEE_THREAD_PREEMPTED] = 0x100,	    [BEE_THREAD_RUNNABLE] = 0,	[BEE_THREAD_SLEEPING] = 0x1,
	[BEE_THREAD_UNINTERRUPTIBLE] = 0x2, [BEE_THREAD_STOPPED] = 0x4, [BEE_THREAD_TRACED] = 0x8,
	[BEE_THREAD_DEAD] = 0x10,	    [BEE_THREAD_ZOMBIE] = 0x20, [BEE_THREAD_PARKED] = 0x40,
	[BEE_THREAD_IDLE] = 0x80,
};

/* Before 4.14, states are the scheduler's own bits, and the one for preemption moved up in 4.8. */
#define OLD_PARKED 0x200
#define OLD_IDLE 0x402
#define PREEMPTED_BEFORE_4_8 0x800
#define PREEMPTED_BEFORE_4_14 0x1000
#define RELEASE(major, minor) ((uint64_t)(major) << 32 | (minor))

static const uint8_t context_flags[BEE_NR_WAKE_CONTEXTS] = {
	[BEE_WAKE_SOFTIRQ] = FTRACE_FLAG_SOFTIRQ,
	[BEE_WAKE_HARDIRQ] = FTRACE_FLAG_HARDIRQ,
};

/* 0 unless it starts as "6.1." does. The importer reads no other form, and v47 crashes on some. */
static uint64_t parse_release(const char *text)
{
	char major[4], minor[4], dot[2];

	if (sscanf(text, "%3[0-9].%3[0-9]%1[.]", major, minor, dot) != 3)
		return 0;
	return RELEASE(strtoul(major, NULL, 10), strtoul(minor, NULL, 10));
}

void bee_trace_begin_sched(struct bee_trace *trace)
{
	const struct bee_capture *capture = trace->capture;
	uint64_t release = parse_release(bee_capture_text(capture, capture->machine.release));
	uint16_t *states = trace->reported_states;

	/* Given none, the importer takes the kernel for 4.4. */
	trace->tells_release = release;
	memcpy(states, reported_states, sizeof(reported_states));
	if (release >= RELEASE(4, 14))
		return;
	states[BEE_THREAD_PARKED] = OLD_PARKED;
	states[BEE_THREAD_IDLE] = OLD_IDLE;
	states[BEE_THREAD_PREEMPTED] = release >= RELEASE(4, 8) ? PREEMPTED_BEFORE_4_14 :
								  PREEMPTED_BEFORE_4_8;
}

const char *bee_trace_thread_name(const struct bee_trace *trace, uint32_t thread)
{
	return thread ? bee_timeline_thread_name(trace->timeline, thread) : "swapper";
}

static int64_t priority(const struct bee_trace *trace, uint32_t thread)
{
	return thread ? trace->capture->threads.at[thread].priority : IDLE_PRIORITY;
}

static void seat(struct bee_trace *trace, uint32_t cpu, uint32_t thread, uint32_t tid)
{
	trace->cpus[cpu].thread = thread;
	trace->cpus[cpu].tid = tid;
	if (thread)
		trace->threads.at[thread].cpu = cpu;
}

static void make_up_switch(struct bee_trace *trace, uint32_t cpu, uint32_t next, uint32_t next_tid)
{
	struct bee_trace_cpu *state = &trace->cpus[cpu];
	struct bee_ftrace_event made = bee_ftrace_begin(trace, cpu, bee_trace_tick(trace),
							state->tid, FTRACE_SCHED_SWITCH);
	/* Perfetto has no state for "unknown". This one is drawn blank, and blames nothing. */
	enum bee_thread_state left_as = state->thread ? BEE_THREAD_IDLE : BEE_THREAD_RUNNABLE;

	bee_proto_text(made.buf, SWITCH_PREV_COMM, bee_trace_thread_name(trace, state->thread));
	bee_proto_int(made.buf, SWITCH_PREV_PID, state->tid);
	bee_proto_int(made.buf, SWITCH_PREV_PRIO, MADE_UP_PRIORITY);
	bee_proto_int(made.buf, SWITCH_PREV_STATE, trace->reported_states[left_as]);
	bee_proto_text(made.buf, SWITCH_NEXT_COMM, bee_trace_thread_name(trace, next));
	bee_proto_int(made.buf, SWITCH_NEXT_PID, next_tid);
	bee_proto_int(made.buf, SWITCH_NEXT_PRIO, priority(trace, next));
	bee_ftrace_end(trace, &made);
	seat(trace, cpu, next, next_tid);
	state->is_open = true;
}

static uint32_t unless_hidden(struct bee_trace *trace, uint32_t thread)
{
	return bee_timeline_shows_thread(trace->timeline, thread) ? thread : 0;
}

void bee_trace_hold_cpu(struct bee_trace *trace, uint32_t cpu, uint32_t thread)
{
	struct bee_trace_cpu *state = &trace->cpus[cpu];
	uint32_t tid;

	if (!bee_timeline_shows_cpu(trace->timeline, cpu))
		return;
	thread = unless_hidden(trace, thread);
	tid = bee_trace_tid(trace, thread);
	if (!state->is_open || state->thread != thread || state->tid != tid)
		make_up_switch(trace, cpu, thread, tid);
}

void bee_trace_release_cpu(struct bee_trace *trace, uint32_t cpu)
{
	if (trace->cpus[cpu].thread)
		make_up_switch(trace, cpu, 0, 0);
}

static uint64_t name_index(struct bee_trace *trace, struct bee_trace_bundle *bundle,
			   uint32_t thread)
{
	uint64_t key = thread ? trace->capture->threads.at[thread].name : UINT64_MAX;
	uint64_t number = bee_map_get(&bundle->name_indexes, key);

	if (!number) {
		number = bundle->name_indexes.len + 1;
		bee_map_put(&bundle->name_indexes, key, number);
		bee_proto_text(&bundle->columns[COMPACT_NAMES], COMPACT_NAMES,
			       bee_trace_thread_name(trace, thread));
	}
	return number - 1;
}

static void add_time(struct bee_trace *trace, struct bee_buf *column, uint64_t *last_ns)
{
	uint64_t time_ns = bee_trace_tick(trace);

	bee_buf_varint(column, time_ns - *last_ns);
	*last_ns = time_ns;
}

void bee_trace_switch(struct bee_trace *trace, const struct bee_event *event)
{
	struct bee_trace_bundle *bundle = &trace->cpus[event->cpu].bundle;
	uint32_t next = unless_hidden(trace, event->sched_switch.next), next_tid;
	uint32_t state = event->sched_switch.state;
	struct bee_buf *columns = bundle->columns;

	bee_trace_hold_cpu(trace, event->cpu, event->thread);
	if (!trace->cpus[event->cpu].thread)
		state = BEE_THREAD_RUNNABLE;
	next_tid = bee_trace_tid(trace, next);
	add_time(trace, &columns[COMPACT_SWITCH_TIME], &bundle->last_switch_ns);
	bee_buf_varint(&columns[COMPACT_SWITCH_PREV_STATE], trace->reported_states[state]);
	bee_buf_varint(&columns[COMPACT_SWITCH_NEXT_PID], next_tid);
	bee_buf_varint(&columns[COMPACT_SWITCH_NEXT_PRIO], (uint64_t)priority(trace, next));
	bee_buf_varint(&columns[COMPACT_SWITCH_NEXT_NAME], name_index(trace, bundle, next));
	bee_bundle_count(trace, event->cpu);
	seat(trace, event->cpu, next, next_tid);
	if (state == BEE_THREAD_DEAD || state == BEE_THREAD_ZOMBIE)
		bee_trace_bury(trace, event->thread);
}

/* The full form names its waker, or for an unknown one the idle task. The importer ignores its context. */
static void add_full_waking(struct bee_trace *trace, const struct bee_event *event, uint32_t tid)
{
	uint32_t target = event->waking.target;
	uint32_t waker_tid =
		event->waking.context == BEE_WAKE_UNKNOWN ? 0 : bee_trace_tid(trace, event->thread);
	struct bee_ftrace_event made = bee_ftrace_begin(trace, event->cpu, bee_trace_tick(trace),
							waker_tid, FTRACE_SCHED_WAKING);

	bee_proto_text(made.buf, WAKING_COMM, bee_trace_thread_name(trace, target));
	bee_proto_int(made.buf, WAKING_PID, tid);
	bee_proto_int(made.buf, WAKING_PRIO, priority(trace, target));
	bee_proto_int(made.buf, WAKING_TARGET_CPU, event->waking.target_cpu);
	bee_ftrace_end(trace, &made);
}

void bee_trace_waking(struct bee_trace *trace, const struct bee_event *event)
{
	struct bee_trace_cpu *cpu = &trace->cpus[event->cpu];
	struct bee_buf *columns = cpu->bundle.columns;
	uint32_t target = event->waking.target, tid = bee_trace_tid(trace, target);

	if (!cpu->is_open || cpu->thread != event->thread ||
	    event->waking.context == BEE_WAKE_UNKNOWN) {
		add_full_waking(trace, event, tid);
		return;
	}
	add_time(trace, &columns[COMPACT_WAKING_TIME], &cpu->bundle.last_waking_ns);
	bee_buf_varint(&columns[COMPACT_WAKING_PID], tid);
	bee_buf_varint(&columns[COMPACT_WAKING_TARGET_CPU], event->waking.target_cpu);
	bee_buf_varint(&columns[COMPACT_WAKING_PRIO], (uint64_t)priority(trace, target));
	bee_buf_varint(&columns[COMPACT_WAKING_NAME], name_index(trace, &cpu->bundle, target));
	bee_buf_varint(&columns[COMPACT_WAKING_FLAGS], context_flags[event->waking.context]);
	bee_bundle_count(trace, event->cpu);
}
