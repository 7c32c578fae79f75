// SPDX-License-Identifier: GPL-2.0-or-later
#include "export/events/describe.h"

#include <inttypes.h>
#include <time.h>

#include "analysis/timeline/arguments.h"
#include "analysis/timeline/coverage.h"
#include "analysis/timeline/gaps.h"
#include "analysis/timeline/sample_events.h"
#include "analysis/views/health.h"
#include "analysis/views/source_notes.h"
#include "base/map.h"
#include "base/text.h"

struct description {
	struct bee_timeline *timeline;
	FILE *out;
	BEE_VEC(bool) is_listed; /* by process */
	BEE_VEC(uint64_t) keys; /* of those: pid and id, so that they sort by pid and then by age */
};

/* What is not known is left out. */
static void print_text(FILE *out, const char *key, const char *text)
{
	if (!*text)
		return;
	fprintf(out, "  %s: ", key);
	bee_text_print(out, text);
	fputc('\n', out);
}

static void print_number(FILE *out, const char *key, uint64_t number)
{
	fprintf(out, "  %s: %" PRIu64 "\n", key, number);
}

/* @words names each bit, from the lowest, and ends with NULL. */
static void print_flags(FILE *out, const char *key, uint32_t flags, const char *const *words)
{
	struct bee_buf text = { 0 };

	for (; *words; words++, flags >>= 1) {
		if (!(flags & 1))
			continue;
		bee_buf_add_text(&text, text.len ? " " : "");
		bee_buf_add_text(&text, *words);
	}
	print_text(out, key, bee_buf_text(&text));
	bee_vec_free(&text);
}

static void print_machine(const struct bee_capture *capture, FILE *out)
{
	const struct bee_machine *machine = &capture->machine;

	fputs("machine\n", out);
	print_text(out, "host", bee_capture_text(capture, machine->hostname));
	print_text(out, "kernel", bee_capture_text(capture, machine->release));
	print_text(out, "build", bee_capture_text(capture, machine->version));
	print_text(out, "architecture", bee_capture_text(capture, machine->arch));
	print_number(out, "cpus", machine->nr_cpus);
}

static void print_start(const struct bee_timeline *timeline, FILE *out)
{
	const struct bee_machine *machine = &timeline->capture->machine;
	uint64_t start_ns = machine->start_realtime_ns + (timeline->start_ns - machine->start_ns);
	time_t seconds = (time_t)(start_ns / BEE_NS_PER_S);
	char text[64];
	struct tm tm;

	if (machine->start_realtime_ns && gmtime_r(&seconds, &tm) &&
	    strftime(text, sizeof(text), "%F %T UTC", &tm))
		print_text(out, "start", text);
}

static void print_counters(const struct bee_capture *capture, FILE *out)
{
	struct bee_buf text = { 0 };

	for (size_t i = 0; i < BEE_NR_COUNTERS && capture->machine.counters[i]; i++) {
		bee_buf_add_text(&text, i ? " " : "");
		bee_buf_add_text(&text, bee_capture_text(capture, capture->machine.counters[i]));
	}
	print_text(out, "counters", bee_buf_text(&text));
	bee_vec_free(&text);
}

static void print_coverage(const struct bee_timeline *timeline, FILE *out)
{
	struct bee_buf text = { 0 };

	print_text(out, "window", bee_window_text(timeline, &text));
	print_text(out, "filters", bee_filters_text(timeline, &text));
	bee_vec_free(&text);
}

static void print_recording(struct bee_timeline *timeline, FILE *out)
{
	static const char *const sources[] = { "samples", "sched",  "tasks", "offcpu", "waker",
					       "irq",	  "ipi",    "wq",    "idle",   "freq",
					       "pmu",	  "scopes", NULL };
	const struct bee_capture *capture = timeline->capture;
	const struct bee_machine *machine = &capture->machine;
	bool has_end = timeline->health->events[BEE_EVENT_END];
	uint64_t duration_ns = timeline->end_ns - timeline->start_ns;

	fputs("recording\n", out);
	print_text(out, "recorder", bee_capture_text(capture, machine->recorder));
	if (machine->source)
		print_text(out, "source", bee_source_name(machine));
	print_start(timeline, out);
	fprintf(out, "  duration: %.3f s\n", (double)duration_ns / BEE_NS_PER_S);
	print_coverage(timeline, out);
	print_flags(out, "sources", machine->recorded, sources);
	if (machine->recorded & BEE_RECORDED_SAMPLES) {
		struct bee_buf events = { 0 };

		print_text(out, "event", bee_join_sample_events(capture, &events));
		bee_vec_free(&events);
		fprintf(out, "  rate: %" PRIu32 " Hz\n", machine->sample_hz);
	}
	print_counters(capture, out);
	print_number(out, "stack bytes", machine->stack_bytes);
	if (machine->followed_pid)
		print_number(out, "followed pid", machine->followed_pid);
	if (timeline->health->overhead_ppm)
		fprintf(out, "  module's overhead: %.2f%%\n", timeline->health->overhead_ppm / 1e4);
	if (capture->is_cut)
		print_text(out, "ending", "cut short");
	else if (timeline->health->cutoff != BEE_CUTOFF_NONE)
		print_text(out, "ending", "stopped early");
	else if (!timeline->ends_early)
		print_text(out, "ending", has_end ? "complete" : "unfinished");
}

static void print_counts(const struct bee_health *health, FILE *out)
{
	fputs("events\n", out);
	print_number(out, "samples", health->events[BEE_EVENT_SAMPLE]);
	print_number(out, "idle samples", health->idle_samples);
	print_number(out, "slowed samples", health->slowed_samples);
	print_number(out, "late milliseconds", health->late_ns / BEE_NS_PER_MS);
	print_number(out, "switches", health->events[BEE_EVENT_SWITCH]);
	print_number(out, "wakings", health->events[BEE_EVENT_WAKING]);
	print_number(out, "forks", health->events[BEE_EVENT_FORK]);
	print_number(out, "execs", health->events[BEE_EVENT_EXEC]);
	print_number(out, "exits", health->events[BEE_EVENT_EXIT]);
	print_number(out, "migrations", health->events[BEE_EVENT_MIGRATE]);
	print_number(out, "interrupts and work items", health->events[BEE_EVENT_SPAN_BEGIN]);
	print_number(out, "scopes", health->events[BEE_EVENT_SCOPE_BEGIN]);
	print_number(out, "heap samples", health->events[BEE_EVENT_ALLOC]);

	fputs("stacks\n", out);
	for (size_t stop = 0; stop < BEE_NR_STOPS; stop++)
		if (!bee_stop_is_cut(stop) || health->stops[stop].stacks)
			print_number(out, bee_stop_key(stop), health->stops[stop].stacks);
}

static void print_losses(const struct bee_health *health, FILE *out)
{
	uint64_t unfinished_gaps = 0;

	fputs("losses\n", out);
	for (size_t kind = 0; kind < BEE_NR_LOSSES; kind++) {
		if (kind < BEE_LOSS_THROTTLED || health->losses[kind].count)
			print_number(out, bee_loss_names[kind].key, health->losses[kind].count);
		unfinished_gaps += health->losses[kind].unfinished_gaps;
	}
	if (unfinished_gaps)
		print_number(out, "uncounted gaps", unfinished_gaps);
	if (health->produced) {
		print_number(out, "records produced", health->produced);
		print_number(out, "records delivered", health->delivered);
	}
}

static void print_namespaces(const struct bee_process_info *process, FILE *out)
{
	static const char *const names[BEE_NR_NAMESPACES] = { "mnt", "pid", "net",   "user",
							      "uts", "ipc", "cgroup" };
	bool has_any = false;

	for (size_t i = 0; i < BEE_NR_NAMESPACES; i++) {
		if (!process->namespaces[i])
			continue;
		fprintf(out, "%s %s=%" PRIu32, has_any ? "" : "  namespaces:", names[i],
			process->namespaces[i]);
		has_any = true;
	}
	if (has_any)
		fputc('\n', out);
}

static void print_process(const struct bee_timeline *timeline, uint32_t id, FILE *out)
{
	static const char *const flags[] = { "kernel", "outsider", "followed", "recorder", NULL };
	const struct bee_capture *capture = timeline->capture;
	const struct bee_process_info *process = &capture->processes.at[id];
	struct bee_buf scratch = { 0 };

	fprintf(out, "process %" PRIu32 "\n", process->pid);
	print_text(out, "name", bee_timeline_process_name(timeline, id));
	if (process->parent_pid)
		print_number(out, "parent", process->parent_pid);
	if (process->flags & BEE_PROCESS_HAS_UID)
		print_number(out, "uid", process->uid);
	print_flags(out, "flags", process->flags, flags);
	print_text(out, "command", bee_join_words(bee_recorded_arguments(capture, id), &scratch));
	print_text(out, "executable", bee_capture_text(capture, process->executable));
	print_text(out, "directory", bee_capture_text(capture, process->directory));
	print_text(out, "cgroup", bee_capture_text(capture, process->cgroup));
	print_namespaces(process, out);
	bee_vec_free(&scratch);
}

static void list_process(void *self, const struct bee_event *event)
{
	struct description *description = self;
	struct bee_timeline *timeline = description->timeline;
	uint32_t id = 0;

	if (event->type == BEE_EVENT_PROCESS && !timeline->hides_threads)
		id = event->process.id;
	else if (event->type == BEE_EVENT_THREAD && bee_timeline_shows_event(timeline, event))
		id = event->thread_def.info.process;
	if (!id || *bee_vec_slot(&description->is_listed, id))
		return;
	description->is_listed.at[id] = true;
	bee_vec_push(&description->keys, bee_pair(timeline->capture->processes.at[id].pid, id));
}

static void finish(void *self)
{
	struct description *description = self;
	struct bee_timeline *timeline = description->timeline;
	FILE *out = description->out;

	print_machine(timeline->capture, out);
	print_recording(timeline, out);
	print_counts(timeline->health, out);
	print_losses(timeline->health, out);
	bee_vec_sort(&description->keys, bee_compare_u64);
	bee_vec_for_each(key, &description->keys)
		print_process(timeline, (uint32_t)*key, out);
	bee_vec_free(&description->keys);
	bee_vec_free(&description->is_listed);
	free(description);
}

struct bee_view bee_description_begin(struct bee_timeline *timeline, struct bee_export *to)
{
	struct description *description = bee_new(struct description);

	description->timeline = timeline;
	description->out = to->out;
	return (struct bee_view){ .self = description, .add = list_process, .finish = finish };
}
