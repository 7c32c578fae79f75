// SPDX-License-Identifier: GPL-2.0-or-later
#include "export/perfetto.h"

#include "export/perfetto_trace.h"

static void add_clock(struct bee_buf *buf, uint32_t id, uint64_t time_ns)
{
	size_t mark = bee_proto_begin(buf, SNAPSHOT_CLOCK);

	bee_proto_uint(buf, CLOCK_FIELD_ID, id);
	bee_proto_uint(buf, CLOCK_FIELD_TIME, time_ns);
	bee_proto_end(buf, mark);
}

/* Importers take ftrace events as BOOTTIME whatever they are told, so that is the trace's clock. */
static void write_clocks(struct bee_trace *trace)
{
	const struct bee_machine *machine = &trace->capture->machine;
	size_t packet = bee_trace_begin_packet(trace, 0);
	size_t mark = bee_proto_begin(&trace->buf, PACKET_CLOCK_SNAPSHOT);

	add_clock(&trace->buf, CLOCK_ID_BOOTTIME, machine->start_boottime_ns);
	add_clock(&trace->buf, CLOCK_ID_MONOTONIC, machine->start_ns);
	add_clock(&trace->buf, CLOCK_ID_REALTIME, machine->start_realtime_ns);
	bee_proto_uint(&trace->buf, SNAPSHOT_PRIMARY_CLOCK, CLOCK_ID_BOOTTIME);
	bee_proto_end(&trace->buf, mark);
	bee_trace_end_packet(trace, packet);
}

/* The importer decodes thread states by the kernel's release. */
static void write_system(struct bee_trace *trace)
{
	const struct bee_capture *capture = trace->capture;
	const struct bee_machine *machine = &capture->machine;
	struct bee_buf *buf = &trace->buf;
	size_t packet = bee_trace_begin_packet(trace, 0);
	size_t system = bee_proto_begin(buf, PACKET_SYSTEM_INFO);
	size_t utsname = bee_proto_begin(buf, SYSTEM_UTSNAME);

	bee_proto_text(buf, UTS_SYSNAME, "Linux");
	bee_proto_text(buf, UTS_VERSION, bee_capture_text(capture, machine->version));
	bee_proto_text(buf, UTS_RELEASE, bee_capture_text(capture, machine->release));
	bee_proto_text(buf, UTS_MACHINE, bee_capture_text(capture, machine->arch));
	bee_proto_end(buf, utsname);
	bee_proto_uint(buf, SYSTEM_PAGE_SIZE, machine->page_size);
	bee_proto_uint(buf, SYSTEM_NUM_CPUS, machine->nr_cpus);
	bee_proto_end(buf, system);
	bee_trace_end_packet(trace, packet);
}

/* A trace reaches only as far as its events do, and the machine may have been quiet. */
static void write_extent(struct bee_trace *trace)
{
	const struct bee_capture *capture = trace->capture;

	bee_trace_track(trace, BEE_TRACK_RECORDING, "Recording");
	bee_trace_slice(trace, BEE_TRACK_RECORDING, trace->timeline->start_ns,
			trace->timeline->end_ns,
			bee_capture_text(capture, capture->machine.hostname));
}

static void write_event(struct bee_trace *trace, const struct bee_event *event)
{
	trace->event_ns = event->time_ns + trace->to_boottime_ns;
	switch (event->type) {
	case BEE_EVENT_SWITCH:
		bee_trace_switch(trace, event);
		break;
	case BEE_EVENT_WAKING:
		bee_trace_waking(trace, event);
		break;
	case BEE_EVENT_SAMPLE:
		bee_trace_sample(trace, event);
		break;
	case BEE_EVENT_RUNNING:
		if ((trace->capture->machine.recorded & BEE_RECORDED_SCHED) &&
		    !trace->cpus[event->cpu].is_in_gap)
			bee_trace_hold_cpu(trace, event->cpu, event->thread);
		break;
	case BEE_EVENT_THREAD:
		bee_trace_update_thread(trace, event->thread_def.id);
		break;
	case BEE_EVENT_FORK:
		bee_trace_fork(trace, event);
		break;
	case BEE_EVENT_EXEC:
		bee_trace_exec(trace, event);
		break;
	case BEE_EVENT_EXIT:
		bee_trace_exit(trace, event);
		break;
	case BEE_EVENT_LOST:
		bee_trace_loss(trace, event);
		break;
	default:
		break;
	}
}

static void finish(struct bee_trace *trace)
{
	uint32_t nr_cpus = trace->capture->machine.nr_cpus;

	trace->event_ns = trace->timeline->end_ns + trace->to_boottime_ns;
	for (uint32_t cpu = 0; cpu < nr_cpus; cpu++)
		bee_trace_release_cpu(trace, cpu);
	bee_trace_finish_losses(trace);
	bee_trace_finish_tasks(trace);
	bee_trace_finish_samples(trace);
	for (uint32_t cpu = 0; cpu < nr_cpus; cpu++)
		bee_bundle_finish(trace, cpu);
	bee_trace_flush(trace);
	bee_vec_free(&trace->buf);
	free(trace->cpus);
}

void bee_write_perfetto(struct bee_timeline *timeline, FILE *out)
{
	const struct bee_machine *machine = &timeline->capture->machine;
	struct bee_trace trace = {
		.timeline = timeline,
		.capture = timeline->capture,
		.out = out,
		.to_boottime_ns = machine->start_boottime_ns - machine->start_ns,
		.cpus = bee_alloc(machine->nr_cpus, sizeof(*trace.cpus)),
	};

	write_clocks(&trace);
	write_system(&trace);
	bee_trace_begin_samples(&trace);
	bee_trace_begin_losses(&trace);
	write_extent(&trace);
	bee_timeline_for_each(event, timeline)
		write_event(&trace, event);
	finish(&trace);
}
