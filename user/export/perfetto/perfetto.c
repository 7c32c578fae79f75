// SPDX-License-Identifier: GPL-2.0-or-later
#include "export/perfetto/perfetto.h"

#include "export/perfetto/trace.h"
#include "analysis/timeline/coverage.h"
#include "analysis/views/source_notes.h"

static void add_clock(struct bee_buf *buf, uint32_t id, uint64_t time_ns)
{
	size_t start = bee_proto_begin(buf, SNAPSHOT_CLOCK);

	bee_proto_uint(buf, CLOCK_FIELD_ID, id);
	bee_proto_uint(buf, CLOCK_FIELD_TIME, time_ns);
	bee_proto_end(buf, start);
}

/* Importers take ftrace events as BOOTTIME whatever they are told, so that is the trace's clock. */
static void write_clocks(struct bee_trace *trace)
{
	const struct bee_machine *machine = &trace->capture->machine;
	size_t packet = bee_trace_begin_packet(trace, 0);
	size_t start = bee_proto_begin(&trace->buf, PACKET_CLOCK_SNAPSHOT);

	add_clock(&trace->buf, CLOCK_ID_BOOTTIME, machine->start_boottime_ns);
	add_clock(&trace->buf, CLOCK_ID_MONOTONIC, machine->start_ns);
	add_clock(&trace->buf, CLOCK_ID_REALTIME, machine->start_realtime_ns);
	bee_proto_uint(&trace->buf, SNAPSHOT_PRIMARY_CLOCK, CLOCK_ID_BOOTTIME);
	bee_proto_end(&trace->buf, start);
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
	if (trace->tells_release)
		bee_proto_text(buf, UTS_RELEASE, bee_capture_text(capture, machine->release));
	bee_proto_text(buf, UTS_MACHINE, bee_capture_text(capture, machine->arch));
	bee_proto_end(buf, utsname);
	bee_proto_uint(buf, SYSTEM_PAGE_SIZE, machine->page_size);
	bee_proto_uint(buf, SYSTEM_NUM_CPUS, machine->nr_cpus);
	bee_proto_end(buf, system);
	bee_trace_end_packet(trace, packet);
}

/* Perfetto has no field for a CPU's NUMA node, so that is an annotation. */
static void add_node(struct bee_trace *trace, uint32_t cpu)
{
	uint64_t node = bee_map_get(&trace->nodes, cpu);
	char name[sizeof("NUMA node of CPU 4294967295")];
	size_t start;

	if (!node)
		return;
	snprintf(name, sizeof(name), "NUMA node of CPU %u", cpu);
	start = bee_trace_begin_annotation(trace, name);
	bee_proto_uint(&trace->buf, ANNOTATION_UINT, node - 1);
	bee_proto_end(&trace->buf, start);
}

/* A trace reaches only as far as its events do, and the machine may have been quiet. */
static void write_extent(struct bee_trace *trace)
{
	const struct bee_capture *capture = trace->capture;
	uint64_t track = bee_trace_track(trace, 0, "Recording");
	struct bee_track_event made =
		bee_track_event_begin(trace, track, EVENT_TYPE_BEGIN, trace->timeline->start_ns);

	bee_proto_text(&trace->buf, EVENT_NAME,
		       bee_capture_text(capture, capture->machine.hostname));
	for (uint32_t cpu = 0; cpu < capture->machine.nr_cpus; cpu++)
		add_node(trace, cpu);
	bee_track_event_end(trace, &made);
	bee_trace_end_slice(trace, track, trace->timeline->end_ns);
}

/* Each note is a slice on a track of its own, as long as the recording so that its text fits. */
static void write_notes(struct bee_trace *trace)
{
	const struct bee_timeline *timeline = trace->timeline;
	struct bee_report report = { 0 };

	bee_namer_add_notes(timeline->namer, &report);

	size_t nr_on_names = report.notes.len;

	bee_source_add_notes(timeline->capture, &report);
	for (size_t i = 0; i < report.notes.len; i++)
		bee_trace_slice(trace,
				bee_trace_track(trace, 0,
						i < nr_on_names ? "Lost: names" : "Source"),
				timeline->start_ns, timeline->end_ns, report.notes.at[i]);
	bee_report_free(&report);
}

static void write_coverage(struct bee_trace *trace)
{
	const struct bee_timeline *timeline = trace->timeline;
	struct bee_buf text = { 0 };

	if (*bee_coverage_text(timeline, &text))
		bee_trace_slice(trace, bee_trace_track(trace, 0, "Covers"), timeline->start_ns,
				timeline->end_ns, bee_buf_text(&text));
	bee_vec_free(&text);
}

static void write_shown_event(struct bee_trace *trace, const struct bee_event *event)
{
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
	case BEE_EVENT_WAITING:
		if (event->waiting.stack)
			bee_trace_tid(trace, event->waiting.waiter);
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
		bee_trace_source(trace, event);
	}
}

/* A new name can also bring a running thread through the filters, or hide it. */
static void update_thread(struct bee_trace *trace, uint32_t thread)
{
	const struct bee_interval *now = bee_states_now(&trace->states, thread);

	bee_trace_update_thread(trace, thread);
	if (trace->timeline->hides_threads && now->activity == BEE_RUNNING)
		bee_trace_hold_cpu(trace, now->cpu, thread);
}

static void write_event(void *self, const struct bee_event *event)
{
	struct bee_trace *trace = self;
	bool begins_span;

	trace->event_ns = event->time_ns + trace->to_boottime_ns;
	if (trace->marks)
		bee_trace_marks(trace->marks, event);
	if (bee_is_mark(event->type))
		return;
	begins_span = bee_states_add(&trace->states, event);
	if (event->type == BEE_EVENT_THREAD) {
		update_thread(trace, event->thread_def.id);
	} else if (event->type == BEE_EVENT_RUNNING) {
		if ((trace->capture->machine.recorded & BEE_RECORDED_SCHED) &&
		    !trace->cpus[event->cpu].is_in_gap)
			bee_trace_hold_cpu(trace, event->cpu, event->thread);
	} else if (bee_timeline_shows_event(trace->timeline, event)) {
		if (begins_span)
			bee_trace_begin_span(trace, event);
		else
			write_shown_event(trace, event);
	}
}

static void free_trace(struct bee_trace *trace)
{
	for (size_t field = 0; field < INTERNED_NR_FIELDS; field++)
		bee_intern_free(&trace->texts[field]);
	bee_vec_free(&trace->buf);
	bee_vec_free(&trace->scratch);
	bee_vec_free(&trace->waker_name);
	bee_vec_free(&trace->interned);
	bee_vec_free(&trace->wait_texts);
	bee_map_free(&trace->wait_names);
	bee_map_free(&trace->nodes);
	free(trace->cpus);
	free(trace);
}

static void finish(void *self)
{
	struct bee_trace *trace = self;
	uint32_t nr_cpus = trace->capture->machine.nr_cpus;

	trace->event_ns = trace->timeline->end_ns + trace->to_boottime_ns;
	bee_states_finish(&trace->states, trace->timeline->end_ns);
	bee_trace_finish_marks(trace->marks);
	write_extent(trace);
	for (uint32_t cpu = 0; cpu < nr_cpus; cpu++)
		bee_trace_release_cpu(trace, cpu);
	bee_trace_finish_losses(trace);
	bee_trace_finish_tasks(trace);
	bee_trace_finish_samples(trace);
	write_coverage(trace);
	write_notes(trace);
	for (uint32_t cpu = 0; cpu < nr_cpus; cpu++)
		bee_bundle_finish(trace, cpu);
	bee_trace_flush(trace);
	free_trace(trace);
}

struct bee_view bee_perfetto_begin(struct bee_timeline *timeline, struct bee_export *to)
{
	const struct bee_machine *machine = &timeline->capture->machine;
	struct bee_trace *trace = bee_new(struct bee_trace);

	*trace = (struct bee_trace){
		.timeline = timeline,
		.capture = timeline->capture,
		.out = to->out,
		.is_private = &to->is_private,
		.to_boottime_ns = machine->start_boottime_ns - machine->start_ns,
		.cpus = bee_alloc(machine->nr_cpus, sizeof(*trace->cpus)),
		.states = { .on_interval = bee_trace_interval,
			    .context = trace,
			    .start_ns = timeline->start_ns,
			    .spans = { .on_span = bee_trace_end_span, .context = trace } },
	};
	write_clocks(trace);
	bee_trace_begin_sched(trace);
	write_system(trace);
	bee_trace_begin_samples(trace);
	bee_trace_begin_losses(trace);
	bee_trace_begin_marks(trace);
	return (struct bee_view){ .self = trace, .add = write_event, .finish = finish };
}
