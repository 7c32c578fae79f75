// SPDX-License-Identifier: GPL-2.0-or-later
/* Interrupts, work items, power states, migrations and counters. */
#include <math.h>

#include "analysis/views/sched_stats.h"
#include "analysis/profile/table.h"
#include "export/perfetto/trace.h"

/* As the running thread, unless that is hidden. */
static struct bee_ftrace_event begin_on_cpu(struct bee_trace *trace, uint32_t cpu, uint32_t field)
{
	return bee_ftrace_begin(trace, cpu, bee_trace_tick(trace), trace->cpus[cpu].tid, field);
}

static void begin_work(struct bee_trace *trace, const struct bee_event *event, const char *function)
{
	uint32_t tid = bee_trace_tid(trace, event->thread);
	struct bee_ftrace_event made =
		bee_ftrace_begin(trace, event->cpu, bee_trace_tick(trace), tid, FTRACE_WORK_START);

	bee_proto_uint(made.buf, WORK_FUNCTION,
		       bee_trace_intern_text(trace, INTERNED_KERNEL_SYMBOL,
					     *function ? function : "[unknown]"));
	bee_ftrace_end(trace, &made);
	trace->threads.at[event->thread].is_working = true;
}

static void end_work(struct bee_trace *trace, const struct bee_timed_span *span)
{
	struct bee_trace_thread *shown = bee_vec_slot(&trace->threads, span->thread);
	struct bee_ftrace_event made;

	if (!shown->is_working || !shown->tid)
		return;
	shown->is_working = false;
	made = bee_ftrace_begin(trace, span->cpu, bee_trace_tick(trace), shown->tid,
				FTRACE_WORK_END);
	bee_ftrace_end(trace, &made);
}

/* The importer makes no slice of an IPI, so one is written as an interrupt handler. */
void bee_trace_begin_span(struct bee_trace *trace, const struct bee_event *event)
{
	const char *name = bee_capture_text(trace->capture, event->span.name);
	bool is_soft = event->span.kind == BEE_SPAN_SOFTIRQ;
	struct bee_ftrace_event made;

	if (event->span.kind == BEE_SPAN_WORK) {
		begin_work(trace, event, name);
		return;
	}
	made = begin_on_cpu(trace, event->cpu, is_soft ? FTRACE_SOFTIRQ_ENTRY : FTRACE_IRQ_ENTRY);
	bee_proto_uint(made.buf, IRQ_NUMBER, event->span.number);
	if (event->span.kind == BEE_SPAN_IPI) {
		char *label = bee_format("IPI: %s", name);

		bee_proto_text(made.buf, IRQ_ENTRY_NAME, label);
		free(label);
	} else if (!is_soft) {
		bee_proto_text(made.buf, IRQ_ENTRY_NAME, name);
	}
	bee_ftrace_end(trace, &made);
}

void bee_trace_end_span(void *context, const struct bee_timed_span *span)
{
	struct bee_trace *trace = context;
	bool is_soft = span->kind == BEE_SPAN_SOFTIRQ;
	struct bee_ftrace_event made;

	if (span->kind == BEE_SPAN_WORK) {
		end_work(trace, span);
	} else if (bee_timeline_shows_cpu(trace->timeline, span->cpu)) {
		made = begin_on_cpu(trace, span->cpu,
				    is_soft ? FTRACE_SOFTIRQ_EXIT : FTRACE_IRQ_EXIT);
		bee_proto_uint(made.buf, IRQ_NUMBER, span->number);
		if (!is_soft)
			bee_proto_uint(made.buf, IRQ_EXIT_IS_HANDLED, true);
		bee_ftrace_end(trace, &made);
	}
}

static uint64_t cpu_track(struct bee_trace *trace, uint32_t cpu, const char *what, bool is_counter)
{
	char *name = bee_format("Cpu %u %s", cpu, what);
	uint64_t track = is_counter ? bee_trace_counter_track(trace, 0, name) :
				      bee_trace_track(trace, 0, name);

	free(name);
	return track;
}

/* The native event holds its targets in a mask, which stops at CPU 31. */
static void add_ipi(struct bee_trace *trace, const struct bee_event *event)
{
	uint64_t *track = &trace->cpus[event->cpu].ipi_track;
	char *name = bee_format("IPI to CPU %u: %s", event->ipi.target_cpu,
				bee_capture_text(trace->capture, event->ipi.reason));

	if (!*track)
		*track = cpu_track(trace, event->cpu, "IPIs sent", false);
	bee_trace_slice(trace, *track, event->time_ns, event->time_ns, name);
	free(name);
}

static void add_power(struct bee_trace *trace, const struct bee_event *event, uint32_t field,
		      uint32_t state)
{
	struct bee_ftrace_event made = begin_on_cpu(trace, event->cpu, field);

	bee_proto_uint(made.buf, POWER_STATE, state);
	bee_proto_uint(made.buf, POWER_CPU, event->power.target_cpu);
	bee_ftrace_end(trace, &made);
}

static void add_migration(struct bee_trace *trace, const struct bee_event *event)
{
	uint32_t target = event->migrate.target, tid = bee_trace_tid(trace, target);
	struct bee_ftrace_event made = begin_on_cpu(trace, event->cpu, FTRACE_MIGRATE_TASK);

	bee_proto_text(made.buf, MIGRATE_COMM, bee_trace_thread_name(trace, target));
	bee_proto_int(made.buf, MIGRATE_PID, tid);
	bee_proto_int(made.buf, MIGRATE_PRIO, trace->capture->threads.at[target].priority);
	bee_proto_int(made.buf, MIGRATE_FROM, event->migrate.from_cpu);
	bee_proto_int(made.buf, MIGRATE_TO, event->migrate.to_cpu);
	bee_ftrace_end(trace, &made);
}

static const char *counter_name(const struct bee_capture *capture, size_t index)
{
	return index < BEE_NR_COUNTERS ?
		       bee_capture_text(capture, capture->machine.counters[index]) :
		       "IPC";
}

static void plot(struct bee_trace *trace, uint64_t track, uint64_t time_ns, double value)
{
	struct bee_track_event made =
		bee_track_event_begin(trace, track, EVENT_TYPE_COUNTER, time_ns);

	bee_proto_double(&trace->buf, EVENT_REAL_COUNT, value);
	bee_track_event_end(trace, &made);
}

void bee_trace_sample_rate(struct bee_trace *trace, const struct bee_event *event)
{
	struct bee_trace_cpu *cpu = &trace->cpus[event->cpu];
	double hz = trace->capture->machine.sample_hz;

	if (!cpu->rate_track) {
		cpu->rate_track = cpu_track(trace, event->cpu, "sample rate", true);
		plot(trace, cpu->rate_track, trace->timeline->start_ns, hz);
	}
	cpu->slowdown = event->sample.slowdown;
	plot(trace, cpu->rate_track, event->time_ns, hz / (1 << cpu->slowdown));
}

static void plot_counter(struct bee_trace *trace, uint32_t cpu, size_t index, uint64_t time_ns,
			 double value)
{
	uint64_t *track = &trace->cpus[cpu].counter_tracks[index];

	if (!*track)
		*track = cpu_track(trace, cpu, counter_name(trace->capture, index), true);
	plot(trace, *track, time_ns, value);
}

static void add_counted_slice(struct bee_trace *trace, const struct bee_event *event,
			      uint64_t start_ns, double ipc)
{
	uint64_t parent = bee_trace_thread_track(trace, event->thread);
	uint64_t *track = &trace->threads.at[event->thread].counter_track;
	struct bee_track_event made;
	size_t start;

	if (!*track)
		*track = bee_trace_track(trace, parent, "Counters");
	made = bee_track_event_begin(trace, *track, EVENT_TYPE_BEGIN, start_ns);
	bee_proto_uint(&trace->buf, EVENT_NAME_ID,
		       bee_trace_intern_text(trace, INTERNED_EVENT_NAME, "running"));
	for (size_t i = 0; i < BEE_NR_COUNTERS && trace->capture->machine.counters[i]; i++) {
		start = bee_trace_begin_annotation(trace, counter_name(trace->capture, i));
		bee_proto_uint(&trace->buf, ANNOTATION_UINT, event->counters.counts[i]);
		bee_proto_end(&trace->buf, start);
	}
	if (!isnan(ipc)) {
		start = bee_trace_begin_annotation(trace, "IPC");
		bee_proto_double(&trace->buf, ANNOTATION_REAL, ipc);
		bee_proto_end(&trace->buf, start);
	}
	bee_track_event_end(trace, &made);
	bee_trace_end_slice(trace, *track, event->time_ns);
}

/* A slice's values are known at its end, and drawn from its start. */
static void add_counters(struct bee_trace *trace, const struct bee_event *event)
{
	const struct bee_cpu_status *cpu = bee_vec_slot(&trace->states.cpus, event->cpu);
	double ipc = bee_ipc(trace->capture, event->counters.counts);

	if (!cpu->is_known || cpu->thread != event->thread)
		return;
	for (size_t i = 0; i < BEE_NR_COUNTERS && trace->capture->machine.counters[i]; i++)
		plot_counter(trace, event->cpu, i, cpu->since_ns,
			     (double)event->counters.counts[i]);
	if (!isnan(ipc))
		plot_counter(trace, event->cpu, BEE_NR_COUNTERS, cpu->since_ns, ipc);
	if (event->thread)
		add_counted_slice(trace, event, cpu->since_ns, ipc);
}

static void add_trigger(struct bee_trace *trace, const struct bee_event *event)
{
	static const char *const words[BEE_NR_TRIGGERS][2] = {
		[BEE_TRIGGER_LATENCY] = { "waited", " for a CPU" },
		[BEE_TRIGGER_BLOCKED] = { "was blocked for", "" },
		[BEE_TRIGGER_REQUEST] = { "took", " over a request" },
	};
	const char *const *said = words[event->trigger.kind];
	uint32_t waiter = event->trigger.waiter;
	uint64_t waited_ns = event->trigger.waited_ns;
	char *name = bee_format("%s (%u) %s %s%s", bee_trace_thread_name(trace, waiter),
				trace->capture->threads.at[waiter].tid, said[0],
				bee_amount(BEE_UNIT_NS, (double)waited_ns).text, said[1]);

	waited_ns = BEE_MIN(waited_ns, event->time_ns - trace->timeline->start_ns);
	bee_trace_slice(trace, bee_trace_track(trace, 0, "Trigger"), event->time_ns - waited_ns,
			event->time_ns, name);
	free(name);
}

void bee_trace_source(struct bee_trace *trace, const struct bee_event *event)
{
	switch (event->type) {
	case BEE_EVENT_IPI_SEND:
		add_ipi(trace, event);
		break;
	case BEE_EVENT_IDLE:
		/* Leaving it, 0, wraps to the kernel's own value for that. */
		add_power(trace, event, FTRACE_CPU_IDLE, event->power.value - 1);
		break;
	case BEE_EVENT_FREQUENCY:
		add_power(trace, event, FTRACE_CPU_FREQUENCY, event->power.value);
		break;
	case BEE_EVENT_MIGRATE:
		add_migration(trace, event);
		break;
	case BEE_EVENT_COUNTERS:
		add_counters(trace, event);
		break;
	case BEE_EVENT_CPU:
		bee_map_put(&trace->nodes, event->cpu, (uint64_t)event->online.node + 1);
		break;
	case BEE_EVENT_TRIGGER:
		add_trigger(trace, event);
		break;
	default:
		break;
	}
}
