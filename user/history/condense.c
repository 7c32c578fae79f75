// SPDX-License-Identifier: GPL-2.0-or-later
/* Has the usual views weigh a period, and carries their profile over to a history's items. */
#include "history/condense.h"

#include <inttypes.h>

#include "analysis/timeline/coverage.h"
#include "analysis/views/frame_projection.h"
#include "analysis/views/health.h"
#include "analysis/views/profile_views.h"
#include "analysis/views/source_notes.h"
#include "analysis/views/views.h"

#define MAX_ANCESTORS 64
#define KEPT_FLAGS (BEE_PROCESS_KERNEL | BEE_PROCESS_OUTSIDER | BEE_PROCESS_RECORDER)

static const char *const trigger_words[BEE_NR_TRIGGERS] = {
	[BEE_TRIGGER_LATENCY] = "waited for a CPU",
	[BEE_TRIGGER_BLOCKED] = "was blocked",
	[BEE_TRIGGER_REQUEST] = "had a request open",
};

enum life { WAS_BORN = 1 << 0, HAS_EXITED = 1 << 1 };

struct condensing {
	struct bee_timeline *timeline;
	struct bee_step_writer *writer;
	struct bee_profile *profile;
	struct bee_map process_by_pid; /* the capture's */
	BEE_VEC(uint8_t) lives; /* by the capture's process: enum life */
	BEE_VEC(struct bee_event) triggers;
	/* The writer's items, by the capture's id for the first, and by the profile's for the rest. */
	BEE_VEC(uint32_t) ancestors, threads, functions, stacks;
	struct bee_map tickets; /* the writer's texts, by the profile's location */
};

static uint32_t add_text(struct bee_step_writer *writer, const char *text)
{
	return bee_step_text(writer, text, strlen(text));
}

static void add_note(struct bee_step_writer *writer, const char *note)
{
	bee_step_record(writer, BEE_STEP_NOTE,
			&(union bee_history_fields){ .note = add_text(writer, note) });
}

static uint32_t add_profile_text(const struct condensing *c, uint32_t text)
{
	return bee_step_text(c->writer, bee_profile_text(c->profile, text),
			     bee_intern_size(&c->profile->texts, text));
}

static uint32_t views_of(const struct bee_machine *machine)
{
	return (machine->recorded & BEE_RECORDED_SAMPLES ? 1 << BEE_HISTORY_CPU : 0) |
	       (machine->recorded & BEE_RECORDED_SCHED ? 1 << BEE_HISTORY_OFF_CPU : 0);
}

void bee_condense_machine(const struct bee_capture *capture, struct bee_step_writer *writer)
{
	const struct bee_machine *machine = &capture->machine;
	union bee_history_fields fields = { .machine = { .sample_hz = machine->sample_hz,
							 .views = views_of(machine),
							 .source = machine->source,
							 .nr_cpus = machine->nr_cpus } };

	fields.machine.hostname = add_text(writer, bee_capture_text(capture, machine->hostname));
	fields.machine.release = add_text(writer, bee_capture_text(capture, machine->release));
	fields.machine.recorder = add_text(writer, bee_capture_text(capture, machine->recorder));
	bee_step_record(writer, BEE_STEP_MACHINE, &fields);
}

static void note_life(struct condensing *c, uint32_t thread, enum life life)
{
	const struct bee_thread_info *info = &c->timeline->capture->threads.at[thread];

	if (thread && info->tid == bee_timeline_process_of(c->timeline, thread)->pid)
		*bee_vec_slot(&c->lives, info->process) |= life;
}

static void add_event(void *self, const struct bee_event *event)
{
	struct condensing *c = self;

	if (event->type == BEE_EVENT_PROCESS)
		bee_map_put(&c->process_by_pid, event->process.info.pid, event->process.id);
	else if (event->type == BEE_EVENT_FORK)
		note_life(c, event->fork.child, WAS_BORN);
	else if (event->type == BEE_EVENT_EXIT)
		note_life(c, event->thread, HAS_EXITED);
	else if (event->type == BEE_EVENT_TRIGGER)
		bee_vec_push(&c->triggers, *event);
}

static uint32_t add_ancestor(struct condensing *c, uint32_t pid, int depth);

/* Without their ids, the thousands of compilers in a build are one item. */
static uint32_t add_process(struct condensing *c, uint32_t process, const char *name, int depth)
{
	const struct bee_capture *capture = c->timeline->capture;
	const struct bee_process_info *info = &capture->processes.at[process];
	bool is_brief = *bee_vec_slot(&c->lives, process) == (WAS_BORN | HAS_EXITED);
	union bee_history_fields fields = { .process = { .pid = is_brief ? 0 : info->pid,
							 .flags = info->flags & KEPT_FLAGS } };

	fields.process.parent = add_ancestor(c, info->parent_pid, depth + 1);
	fields.process.name = add_text(c->writer, name);
	fields.process.cgroup = add_text(c->writer, bee_capture_text(capture, info->cgroup));
	return bee_step_item(c->writer, BEE_ITEM_PROCESS, &fields);
}

static uint32_t add_ancestor(struct condensing *c, uint32_t pid, int depth)
{
	uint32_t process = pid ? (uint32_t)bee_map_get(&c->process_by_pid, pid) : 0;

	if (!process || depth > MAX_ANCESTORS)
		return 0;
	if (!*bee_vec_slot(&c->ancestors, process)) {
		uint32_t item = add_process(c, process,
					    bee_timeline_process_name(c->timeline, process), depth);

		c->ancestors.at[process] = item;
	}
	return c->ancestors.at[process];
}

static uint32_t add_thread(struct condensing *c, uint32_t pid, const char *process_name,
			   const char *name)
{
	union bee_history_fields fields = { .thread.has_process_name =
						    !strcmp(name, process_name) };

	if (!fields.thread.has_process_name)
		fields.thread.name = add_text(c->writer, name);
	fields.thread.process =
		add_process(c, (uint32_t)bee_map_get(&c->process_by_pid, pid), process_name, 0);
	return bee_step_item(c->writer, BEE_ITEM_THREAD, &fields);
}

static uint32_t thread_item(struct condensing *c, uint32_t id)
{
	const struct bee_profile_thread *thread = bee_profile_thread(c->profile, id);
	uint32_t *item = bee_vec_slot(&c->threads, id);

	if (id && !*item)
		*item = add_thread(c, thread->pid,
				   bee_profile_text(c->profile, thread->process_name),
				   bee_profile_text(c->profile, thread->name));
	return *item;
}

static uint32_t wait_item(struct condensing *c, uint32_t id)
{
	const struct bee_profile_thread *thread = bee_profile_thread(c->profile, id);

	return thread->wait ?
		       bee_step_wait(c->writer, bee_profile_text(c->profile, thread->wait_kind),
				     bee_profile_text(c->profile, thread->wait)) :
		       0;
}

static enum bee_history_code code_of(enum bee_frame_kind kind)
{
	if (kind == BEE_FRAME_USER || kind == BEE_FRAME_KERNEL)
		return kind == BEE_FRAME_USER ? BEE_HISTORY_USER : BEE_HISTORY_KERNEL;
	return kind <= BEE_FRAME_LAST_CODE ? BEE_HISTORY_GENERATED : BEE_HISTORY_MARKER;
}

/* Offsets and lines would make several times as many stacks, and C++'s full names twice the text. */
static uint32_t function_item(struct condensing *c, uint32_t location_id)
{
	uint32_t *item = bee_vec_slot(&c->functions, location_id);

	if (*item)
		return *item;

	const struct bee_profile_location *location = bee_profile_location(c->profile, location_id);
	const struct bee_profile_function *function =
		bee_profile_function(c->profile, location->function);
	const struct bee_profile_mapping *mapping =
		bee_profile_mapping(c->profile, function->mapping);
	union bee_history_fields file = { .file = { .path = add_profile_text(c, mapping->path),
						    .build_id =
							    add_profile_text(c, mapping->build_id),
						    .kind = code_of(function->kind),
						    .language = bee_language_of(function->kind) } };
	union bee_history_fields fields = {
		.function = { .file = bee_step_item(c->writer, BEE_ITEM_FILE, &file),
			      .name = add_profile_text(c, function->name),
			      .source = add_profile_text(c, function->source),
			      .ticket = (uint32_t)bee_map_get(&c->tickets, location_id),
			      .flags = location->is_inlined ? BEE_FUNCTION_INLINED : 0 }
	};

	return *item = bee_step_item(c->writer, BEE_ITEM_FUNCTION, &fields);
}

static bool is_named_by_server(const struct bee_capture *capture, uint32_t frame)
{
	const struct bee_file_info *file = &capture->files.at[capture->frames.at[frame].file];

	return file->kind == BEE_FILE_ELF || file->kind == BEE_FILE_VDSO ||
	       file->kind == BEE_FILE_JIT;
}

/* A file's serial holds for a recording. But a runtime may put other code at the same address. */
static uint32_t add_ticket(const struct bee_capture *capture, uint32_t frame,
			   struct bee_step_writer *writer)
{
	const struct bee_frame *place = &capture->frames.at[frame];
	const struct bee_file_info *file = &capture->files.at[place->file];
	uint64_t since_ns = file->kind == BEE_FILE_JIT ? capture->start_ns :
							 capture->machine.start_ns;
	char *text = bee_format("%" PRIx64 " %" PRIx32 " %" PRIx64, since_ns, file->serial,
				place->offset);
	uint32_t id = add_text(writer, text);

	free(text);
	return id;
}

/* In a draft they get tickets, under which their names will follow. */
static void find_unnamed(struct condensing *c, bool is_draft)
{
	const struct bee_capture *capture = c->timeline->capture;
	struct bee_frame_projection projection = { .namer = c->timeline->namer,
						   .profile = c->profile };

	for (uint32_t frame = 1; frame < capture->frames.len; frame++) {
		if (capture->frame_names.at[frame].count || !is_named_by_server(capture, frame))
			continue;
		if (!is_draft) {
			add_note(c->writer, BEE_UNNAMED_NOTE);
			break;
		}

		uint32_t stack = bee_project_frame(&projection, 0, frame);

		bee_map_put(&c->tickets, c->profile->nodes.at[stack].location,
			    add_ticket(capture, frame, c->writer));
	}
	bee_frame_projection_free(&projection);
}

void bee_condense_late_names(struct bee_timeline *timeline, struct bee_step_writer *writer)
{
	const struct bee_capture *capture = timeline->capture;
	const struct bee_function *function;

	for (uint32_t frame = 1; frame < capture->frames.len; frame++) {
		if (!capture->frame_names.at[frame].count || !is_named_by_server(capture, frame))
			continue;
		bee_name_frame(timeline->namer, frame, &function);
		bee_step_record(
			writer, BEE_ITEM_LATE_NAME,
			&(union bee_history_fields){
				.late_name = { .ticket = add_ticket(capture, frame, writer),
					       .name = add_text(writer, function->name) } });
	}
}

static enum bee_history_view view_of(const struct bee_profile_view *view)
{
	if (!strcmp(view->name, bee_view_name(BEE_VIEW_CPU)))
		return BEE_HISTORY_CPU;
	return strcmp(view->name, bee_view_name(BEE_VIEW_OFF_CPU)) ? BEE_NR_HISTORY_VIEWS :
								     BEE_HISTORY_OFF_CPU;
}

static void add_weights(struct condensing *c)
{
	const struct bee_profile *profile = c->profile;

	bee_vec_push(&c->stacks, 0);
	for (size_t id = 1; id < profile->nodes.len; id++) {
		union bee_history_fields fields = {
			.stack = { .caller = c->stacks.at[profile->nodes.at[id].caller],
				   .function = function_item(c, profile->nodes.at[id].location) }
		};

		bee_vec_push(&c->stacks, bee_step_item(c->writer, BEE_ITEM_STACK, &fields));
	}
	bee_vec_for_each(sample, &profile->samples) {
		enum bee_history_view view = view_of(&profile->views.at[sample->view]);

		if (view == BEE_NR_HISTORY_VIEWS)
			continue;

		union bee_history_fields fields = { .row = { .thread =
								     thread_item(c, sample->thread),
							     .stack = c->stacks.at[sample->stack],
							     .wait = wait_item(c, sample->thread),
							     .view = view } };

		bee_step_weigh(c->writer, bee_step_item(c->writer, BEE_ITEM_ROW, &fields),
			       (uint64_t)(sample->weight + 0.5));
	}
}

static uint32_t clamp(uint64_t number)
{
	return (uint32_t)BEE_MIN(number, UINT32_MAX);
}

static void note_narrowing(const struct bee_timeline *timeline, struct bee_report *report)
{
	struct bee_timeline_filter rules = { .rules = timeline->filter->rules };
	struct bee_buf text = { 0 };

	if (timeline->capture->machine.followed_pid)
		bee_report_note(report, "only process %u and its descendants were recorded",
				timeline->capture->machine.followed_pid);
	if (rules.rules.len)
		bee_report_note(report, "only what passed %s was kept",
				bee_filters_text(&(struct bee_timeline){ .filter = &rules },
						 &text));
	free(text.at);
}

static void add_health(const struct condensing *c)
{
	const struct bee_health *health = c->timeline->health;
	struct bee_report report = { 0 };

	bee_step_record(
		c->writer, BEE_STEP_STACKS,
		&(union bee_history_fields){
			.stacks = { .user = clamp(health->user_stacks),
				    .whole = clamp(health->stops[BEE_STOP_ROOT].stacks) } });
	/* A loss that goes on is counted by the step in which it ends. */
	for (uint32_t kind = 0; kind < BEE_NR_LOSSES; kind++)
		if (health->losses[kind].count || health->losses[kind].unfinished_gaps)
			bee_step_record(
				c->writer, BEE_STEP_LOSS,
				&(union bee_history_fields){
					.loss = { .kind = kind,
						  .count = clamp(health->losses[kind].count) } });
	note_narrowing(c->timeline, &report);
	bee_namer_add_notes(c->timeline->namer, &report);
	bee_source_add_notes(c->timeline->capture, &report);
	bee_vec_for_each(note, &report.notes)
		add_note(c->writer, *note);
	bee_report_free(&report);
}

static struct bee_tripped add_triggers(struct condensing *c, uint64_t step_start_ns)
{
	struct bee_timeline *timeline = c->timeline;
	struct bee_tripped tripped = { 0 };

	bee_vec_for_each(event, &c->triggers) {
		uint32_t waiter = event->trigger.waiter;
		const struct bee_thread_info *info = &timeline->capture->threads.at[waiter];
		union bee_history_fields fields = {
			.trigger = { .what = add_text(c->writer,
						      trigger_words[event->trigger.kind]),
				     .tid = info->tid,
				     .after_ms = clamp((event->time_ns - step_start_ns) /
						       BEE_NS_PER_MS),
				     .waited_us = clamp(event->trigger.waited_ns / BEE_NS_PER_US) }
		};

		fields.trigger.thread =
			add_thread(c, bee_timeline_process_of(timeline, waiter)->pid,
				   bee_timeline_process_name(timeline, info->process),
				   bee_timeline_thread_name(timeline, waiter));
		bee_step_record(c->writer, BEE_STEP_TRIGGER, &fields);
		if (!tripped.until_ns)
			tripped.from_ns =
				event->time_ns - BEE_MIN(event->trigger.waited_ns, event->time_ns);
		tripped.until_ns = event->time_ns;
	}
	return tripped;
}

static void do_nothing(void *self)
{
	(void)self;
}

struct bee_tripped bee_condense(struct bee_timeline *timeline, bool is_draft,
				uint64_t step_start_ns, struct bee_step_writer *writer)
{
	struct condensing c = { .timeline = timeline,
				.writer = writer,
				.profile = bee_profile_create() };

	/* The filter is to leave out the waits of idle kernel threads, but not the idle CPUs. */
	timeline->hides_threads = timeline->filter->rules.len;
	c.profile->labels_waits = true;
	bee_profile_weigh(timeline, c.profile, false,
			  &(struct bee_view){ .self = &c, .add = add_event, .finish = do_nothing });
	find_unnamed(&c, is_draft);
	add_weights(&c);
	add_health(&c);

	struct bee_tripped tripped = add_triggers(&c, step_start_ns);

	bee_profile_destroy(c.profile);
	bee_map_free(&c.process_by_pid);
	bee_map_free(&c.tickets);
	free(c.lives.at);
	free(c.triggers.at);
	free(c.ancestors.at);
	free(c.threads.at);
	free(c.functions.at);
	free(c.stacks.at);
	return tripped;
}
