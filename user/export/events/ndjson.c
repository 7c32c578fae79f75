// SPDX-License-Identifier: GPL-2.0-or-later
#include "export/events/ndjson.h"

#include <inttypes.h>
#include <math.h>

#include "analysis/timeline/arguments.h"
#include "analysis/timeline/coverage.h"
#include "analysis/timeline/gaps.h"
#include "analysis/timeline/sample_events.h"
#include "analysis/timeline/waits.h"
#include "analysis/views/health.h"
#include "analysis/views/stack_text.h"
#include "analysis/views/source_notes.h"
#include "base/text.h"

#define SCHEMA_VERSION 1

static const char *const state_names[BEE_NR_THREAD_STATES] = {
	"preempted", "runnable", "sleeping", "uninterruptible", "stopped",
	"traced",    "dead",	 "zombie",   "parked",		"idle",
};
static const char *const context_names[BEE_NR_WAKE_CONTEXTS] = { "task", "softirq", "hardirq",
								 "unknown" };
static const char *const trigger_names[BEE_NR_TRIGGERS] = { "latency", "blocked", "request" };
static const char *const phase_names[BEE_NR_PHASES] = { "begin", "step", "end", "pause" };

struct log {
	struct bee_timeline *timeline;
	const struct bee_capture *capture;
	FILE *out;
	bool *is_private;
	BEE_VEC(bool) has_stack;
};

static void add_key(struct log *log, const char *prefix, const char *key)
{
	fputs(",\"", log->out);
	fputs(prefix, log->out);
	fputs(key, log->out);
	fputs("\":", log->out);
}

static void add_number(struct log *log, const char *key, uint64_t number)
{
	fprintf(log->out, ",\"%s\":%" PRIu64, key, number);
}

static void add_string(struct log *log, const char *key, const char *string)
{
	add_key(log, "", key);
	bee_text_print_json(log->out, string);
}

static void add_text(struct log *log, const char *key, uint32_t text)
{
	if (text)
		add_string(log, key, bee_capture_text(log->capture, text));
}

static void add_thread(struct log *log, const char *prefix, uint32_t thread)
{
	fprintf(log->out, ",\"%spid\":%" PRIu32 ",\"%stid\":%" PRIu32, prefix,
		bee_timeline_process_of(log->timeline, thread)->pid, prefix,
		log->capture->threads.at[thread].tid);
	add_key(log, prefix, "thread");
	bee_text_print_json(log->out, bee_timeline_thread_name(log->timeline, thread));
}

static void add_priority(struct log *log, const char *key, uint32_t thread)
{
	if (thread)
		fprintf(log->out, ",\"%s\":%" PRId32, key,
			log->capture->threads.at[thread].priority);
}

static void write_header(struct log *log)
{
	const struct bee_machine *machine = &log->capture->machine;
	uint64_t origin_ns = log->capture->start_ns;
	struct bee_buf text = { 0 };

	fputs("{\"type\":\"capture\"", log->out);
	add_number(log, "version", SCHEMA_VERSION);
	add_text(log, "host", machine->hostname);
	add_text(log, "kernel", machine->release);
	add_text(log, "architecture", machine->arch);
	if (machine->source)
		add_string(log, "source", bee_source_name(machine));
	add_number(log, "cpus", machine->nr_cpus);
	if (*bee_join_sample_events(log->capture, &text))
		add_string(log, "sample_event", bee_buf_text(&text));
	add_number(log, "sample_hz", machine->sample_hz);
	add_number(log, "origin_monotonic_ns", origin_ns);
	add_number(log, "origin_unix_ns",
		   machine->start_realtime_ns + (origin_ns - machine->start_ns));
	add_number(log, "start_ns", log->timeline->start_ns - origin_ns);
	add_number(log, "end_ns", log->timeline->end_ns - origin_ns);
	if (*bee_filters_text(log->timeline, &text))
		add_string(log, "filters", bee_buf_text(&text));
	bee_vec_free(&text);
	fputs("}\n", log->out);
}

static void add_frames(struct log *log, uint32_t frame, bool is_first)
{
	const struct bee_frame *place = &log->capture->frames.at[frame];
	const struct bee_function *functions;

	for (size_t i = bee_name_frame(log->timeline->namer, frame, &functions); i--;) {
		fputs(is_first ? "{\"function\":" : ",{\"function\":", log->out);
		is_first = false;
		bee_text_print_json(log->out, functions[i].name);
		add_text(log, "file", log->capture->files.at[place->file].path);
		add_number(log, "offset", place->offset);
		if (*functions[i].source) {
			add_string(log, "source", functions[i].source);
			add_number(log, "line", functions[i].line);
		}
		if (functions[i].is_inlined)
			fputs(",\"inlined\":true", log->out);
		if (bee_frame_is_kernel(log->capture, frame))
			fputs(",\"kernel\":true", log->out);
		fputc('}', log->out);
	}
}

static void define_stack(struct log *log, uint32_t stack)
{
	const struct bee_stack_node *nodes = log->capture->stacks.at;

	if (!stack || *bee_vec_slot(&log->has_stack, stack))
		return;
	log->has_stack.at[stack] = true;
	fputs("{\"type\":\"stack\"", log->out);
	add_number(log, "id", stack);
	add_string(log, "ending", bee_stop_key(nodes[stack].stop));
	fputs(",\"frames\":[", log->out);
	for (uint32_t node = stack; nodes[node].caller; node = nodes[node].caller)
		add_frames(log, nodes[node].frame, node == stack);
	fputs("]}\n", log->out);
}

static void add_process(struct log *log, const struct bee_event *event)
{
	const struct bee_process_info *info = &event->process.info;
	struct bee_words words =
		bee_shown_arguments(log->timeline, event->process.id, log->is_private);

	add_number(log, "pid", info->pid);
	add_number(log, "parent_pid", info->parent_pid);
	if (info->flags & BEE_PROCESS_HAS_UID)
		add_number(log, "uid", info->uid);
	if (info->flags & BEE_PROCESS_KERNEL)
		fputs(",\"kernel\":true", log->out);
	fputs(",\"command\":[", log->out);
	for (const char *word = words.first; word < words.end; word += strlen(word) + 1) {
		fputs(word == words.first ? "" : ",", log->out);
		bee_text_print_json(log->out, word);
	}
	fputc(']', log->out);
	add_text(log, "executable", info->executable);
	add_text(log, "directory", info->directory);
	add_text(log, "cgroup", info->cgroup);
}

static void add_thread_def(struct log *log, const struct bee_event *event)
{
	add_thread(log, "", event->thread_def.id);
	add_priority(log, "priority", event->thread_def.id);
}

static void add_sample(struct log *log, const struct bee_event *event)
{
	const char *name = bee_sampler_name(log->capture, event->sample.sampler);

	add_number(log, "period", event->sample.period);
	if (event->sample.slowdown)
		add_number(log, "slowdown", 1U << event->sample.slowdown);
	if (name)
		add_string(log, "event", name);
}

static void add_wait(struct log *log, uint32_t wait, uint32_t holder, uint32_t stack)
{
	const struct bee_wait_info *info = &log->capture->waits.at[wait];
	const char *name = bee_wait_name(log->timeline, wait);

	if (!wait)
		return;
	add_string(log, "wait_kind",
		   bee_wait_kind_name(bee_wait_kind_at(log->timeline, wait, stack)));
	add_text(log, "wait_call", info->call);
	if (*name)
		add_string(log, "wait_object", name);
	if (info->flags & BEE_WAIT_UNCONFIRMED)
		fputs(",\"wait_object_unconfirmed\":true", log->out);
	if (info->identity)
		fprintf(log->out, ",\"wait_object_id\":\"%016" PRIx64 "\"", info->identity);
	if (info->peer_pid)
		add_number(log, "peer_pid", info->peer_pid);
	if (holder)
		add_thread(log, "holder_", holder);
}

static void add_blocked_on(struct log *log, const struct bee_event *event)
{
	add_thread(log, "", event->blocked_on.waiter);
	add_wait(log, event->blocked_on.wait, event->blocked_on.holder, 0);
}

static void add_switch(struct log *log, const struct bee_event *event)
{
	add_string(log, "state", state_names[event->sched_switch.state]);
	add_thread(log, "next_", event->sched_switch.next);
	add_priority(log, "next_priority", event->sched_switch.next);
	add_wait(log, event->sched_switch.wait, event->sched_switch.holder,
		 event->sched_switch.stack);
}

static void add_waking(struct log *log, const struct bee_event *event)
{
	add_string(log, "context", context_names[event->waking.context]);
	add_thread(log, "target_", event->waking.target);
	add_number(log, "target_cpu", event->waking.target_cpu);
}

static void add_fork(struct log *log, const struct bee_event *event)
{
	add_thread(log, "child_", event->fork.child);
}

static void add_loss(struct log *log, const struct bee_event *event)
{
	add_number(log, "cpu", event->cpu);
	add_string(log, "kind", bee_loss_names[event->lost.kind].key);
	add_string(log, "phase", bee_loss_opens_gap(event) ? "begin" : "end");
	if (bee_loss_opens_gap(event))
		return;
	add_number(log, "count", event->lost.count);
	add_number(log, "duration_ns", event->lost.duration_ns);
}

static void add_end(struct log *log, const struct bee_event *event)
{
	if (event->end.cutoff != BEE_CUTOFF_NONE)
		fputs(",\"stopped_early\":true", log->out);
	if (!event->end.produced)
		return;
	add_number(log, "produced", event->end.produced);
	add_number(log, "delivered", event->end.delivered);
}

static void add_waiting(struct log *log, const struct bee_event *event)
{
	add_thread(log, "", event->waiting.waiter);
	add_string(log, "state", state_names[event->waiting.state]);
	if (event->waiting.waited_ns)
		add_number(log, "waited_ns", event->waiting.waited_ns);
	add_wait(log, event->waiting.wait, event->waiting.holder, event->waiting.stack);
}

static void add_cpu(struct log *log, const struct bee_event *event)
{
	add_number(log, "cpu", event->cpu);
	add_number(log, "node", event->online.node);
}

static void add_span(struct log *log, const struct bee_event *event)
{
	add_string(log, "kind", bee_span_keys[event->span.kind]);
	add_number(log, "number", event->span.number);
	if (event->type == BEE_EVENT_SPAN_BEGIN)
		add_text(log, "name", event->span.name);
}

static void add_ipi(struct log *log, const struct bee_event *event)
{
	add_number(log, "target_cpu", event->ipi.target_cpu);
	add_text(log, "reason", event->ipi.reason);
}

static void add_power(struct log *log, const struct bee_event *event)
{
	add_number(log, "cpu", event->power.target_cpu);
	if (event->type == BEE_EVENT_FREQUENCY)
		add_number(log, "khz", event->power.value);
	else if (event->power.value)
		add_number(log, "state", event->power.value - 1);
}

static void add_migration(struct log *log, const struct bee_event *event)
{
	add_thread(log, "target_", event->migrate.target);
	add_number(log, "from_cpu", event->migrate.from_cpu);
	add_number(log, "to_cpu", event->migrate.to_cpu);
}

static void add_counters(struct log *log, const struct bee_event *event)
{
	const uint32_t *names = log->capture->machine.counters;

	fputs(",\"counts\":{", log->out);
	for (size_t i = 0; i < BEE_NR_COUNTERS && names[i]; i++) {
		fputs(i ? "," : "", log->out);
		bee_text_print_json(log->out, bee_capture_text(log->capture, names[i]));
		fprintf(log->out, ":%" PRIu64, event->counters.counts[i]);
	}
	fputc('}', log->out);
}

static void add_trigger(struct log *log, const struct bee_event *event)
{
	add_thread(log, "", event->trigger.waiter);
	add_string(log, "kind", trigger_names[event->trigger.kind]);
	add_number(log, "waited_ns", event->trigger.waited_ns);
	if (event->trigger.kind == BEE_TRIGGER_REQUEST)
		add_number(log, "id", event->trigger.request);
}

static void add_throttle(struct log *log, const struct bee_event *event)
{
	add_thread(log, "", event->throttled.waiter);
	add_text(log, "cgroup", event->throttled.cgroup);
	add_number(log, "ago_ns", event->throttled.ago_ns);
	add_number(log, "duration_ns", event->throttled.duration_ns);
}

static void add_culprit(struct log *log, const struct bee_event *event)
{
	add_thread(log, "", event->culprit.thread);
}

static void add_scope(struct log *log, const struct bee_event *event)
{
	add_number(log, "depth", event->mark.depth);
	if (event->type == BEE_EVENT_SCOPE_END && event->mark.is_cut)
		fputs(",\"cut\":true", log->out);
}

static void add_value(struct log *log, const struct bee_event *event)
{
	uint32_t kind = event->type == BEE_EVENT_GAUGE ? BEE_VALUE_REAL : event->mark.kind;
	double real;

	memcpy(&real, &event->mark.value, sizeof(real));
	add_key(log, "", "value");
	if (kind == BEE_VALUE_TEXT)
		bee_text_print_json(log->out, bee_capture_text(log->capture, event->mark.text));
	else if (kind == BEE_VALUE_INTEGER)
		fprintf(log->out, "%" PRId64, (int64_t)event->mark.value);
	else if (isfinite(real))
		fprintf(log->out, "%.17g", real);
	else
		fputs("null", log->out);
}

static void add_phase(struct log *log, const struct bee_event *event)
{
	add_number(log, "id", event->mark.id);
	add_string(log, "phase", phase_names[event->mark.kind]);
}

static void add_allocation(struct log *log, const struct bee_event *event)
{
	add_number(log, "id", event->mark.id);
	if (event->type == BEE_EVENT_FREE)
		return;
	add_number(log, "bytes", event->mark.value);
	add_number(log, "weight_bytes", event->mark.weight_bytes);
}

enum { ON_CPU = 1 << 0, NAMED = 1 << 1 };

static const struct {
	const char *type;
	unsigned int flags;
	void (*add_fields)(struct log *log, const struct bee_event *event);
} kinds[BEE_NR_EVENT_TYPES] = {
	[BEE_EVENT_PROCESS] = { "process", 0, add_process },
	[BEE_EVENT_THREAD] = { "thread", 0, add_thread_def },
	[BEE_EVENT_RUNNING] = { "running", ON_CPU },
	[BEE_EVENT_SAMPLE] = { "sample", ON_CPU, add_sample },
	[BEE_EVENT_SWITCH] = { "switch", ON_CPU, add_switch },
	[BEE_EVENT_WAKING] = { "waking", ON_CPU, add_waking },
	[BEE_EVENT_FORK] = { "fork", ON_CPU, add_fork },
	[BEE_EVENT_EXEC] = { "exec", ON_CPU },
	[BEE_EVENT_EXIT] = { "exit", ON_CPU },
	[BEE_EVENT_LOST] = { "lost", 0, add_loss },
	[BEE_EVENT_END] = { "end", 0, add_end },
	[BEE_EVENT_WAITING] = { "waiting", 0, add_waiting },
	[BEE_EVENT_BLOCKED_ON] = { "blocked_on", 0, add_blocked_on },
	[BEE_EVENT_CPU] = { "cpu", 0, add_cpu },
	[BEE_EVENT_SPAN_BEGIN] = { "span_begin", ON_CPU, add_span },
	[BEE_EVENT_SPAN_END] = { "span_end", ON_CPU, add_span },
	[BEE_EVENT_IPI_SEND] = { "ipi_send", ON_CPU, add_ipi },
	[BEE_EVENT_IDLE] = { "idle", 0, add_power },
	[BEE_EVENT_FREQUENCY] = { "frequency", 0, add_power },
	[BEE_EVENT_MIGRATE] = { "migrate", ON_CPU, add_migration },
	[BEE_EVENT_COUNTERS] = { "counters", ON_CPU, add_counters },
	[BEE_EVENT_TRIGGER] = { "trigger", 0, add_trigger },
	[BEE_EVENT_THROTTLED] = { "throttled", 0, add_throttle },
	[BEE_EVENT_CULPRIT] = { "culprit", 0, add_culprit },
	[BEE_EVENT_SCOPE_BEGIN] = { "scope_begin", NAMED, add_scope },
	[BEE_EVENT_SCOPE_END] = { "scope_end", 0, add_scope },
	[BEE_EVENT_TAG] = { "tag", NAMED, add_value },
	[BEE_EVENT_INSTANT] = { "instant", NAMED },
	[BEE_EVENT_GAUGE] = { "gauge", NAMED, add_value },
	[BEE_EVENT_FLOW] = { "flow", 0, add_phase },
	[BEE_EVENT_REQUEST] = { "request", NAMED, add_phase },
	[BEE_EVENT_ALLOC] = { "alloc", 0, add_allocation },
	[BEE_EVENT_FREE] = { "free", 0, add_allocation },
};

static uint32_t stack_of(const struct bee_event *event)
{
	switch (event->type) {
	case BEE_EVENT_SAMPLE:
		return event->sample.stack;
	case BEE_EVENT_SWITCH:
		return event->sched_switch.stack;
	case BEE_EVENT_WAKING:
		return event->waking.stack;
	case BEE_EVENT_WAITING:
		return event->waiting.stack;
	case BEE_EVENT_CULPRIT:
		return event->culprit.stack;
	case BEE_EVENT_ALLOC:
		return event->mark.stack;
	default:
		return 0;
	}
}

static void write_event(struct log *log, const struct bee_event *event)
{
	uint32_t stack = stack_of(event);

	define_stack(log, stack);
	fprintf(log->out, "{\"type\":\"%s\",\"time_ns\":%" PRId64, kinds[event->type].type,
		(int64_t)(event->time_ns - log->capture->start_ns));
	if (kinds[event->type].flags & ON_CPU) {
		add_number(log, "cpu", event->cpu);
		add_thread(log, "", event->thread);
	} else if (bee_is_mark(event->type)) {
		add_thread(log, "", event->mark.thread);
	}
	if (kinds[event->type].flags & NAMED)
		add_text(log, "name", event->mark.name);
	if (kinds[event->type].add_fields)
		kinds[event->type].add_fields(log, event);
	if (stack)
		add_number(log, "stack", stack);
	fputs("}\n", log->out);
}

/* Under a filter, only a thread that passes tells that its process is wanted. */
static void write_process_of(struct log *log, const struct bee_event *thread_def)
{
	uint32_t id = thread_def->thread_def.info.process;

	write_event(log, &(struct bee_event){ BEE_EVENT_PROCESS, .time_ns = thread_def->time_ns,
					      .process = { log->capture->processes.at[id], id } });
}

static void write_name_notes(struct log *log)
{
	struct bee_report report = { 0 };

	bee_namer_add_notes(log->timeline->namer, &report);
	bee_source_add_notes(log->capture, &report);
	bee_vec_for_each(note, &report.notes) {
		fputs("{\"type\":\"note\"", log->out);
		add_string(log, "text", *note);
		fputs("}\n", log->out);
	}
	bee_report_free(&report);
}

static void add_event(void *self, const struct bee_event *event)
{
	struct log *log = self;
	struct bee_timeline *timeline = log->timeline;

	if (ferror(log->out) || !kinds[event->type].type ||
	    !bee_timeline_shows_event(timeline, event))
		return;
	if (timeline->hides_threads && event->type == BEE_EVENT_THREAD)
		write_process_of(log, event);
	if (!timeline->hides_threads || event->type != BEE_EVENT_PROCESS)
		write_event(log, event);
}

static void finish(void *self)
{
	struct log *log = self;

	write_name_notes(log);
	bee_vec_free(&log->has_stack);
	free(log);
}

struct bee_view bee_ndjson_begin(struct bee_timeline *timeline, struct bee_export *to)
{
	struct log *log = bee_new(struct log);

	*log = (struct log){ .timeline = timeline,
			     .capture = timeline->capture,
			     .out = to->out,
			     .is_private = &to->is_private };
	write_header(log);
	return (struct bee_view){ .self = log, .add = add_event, .finish = finish };
}
