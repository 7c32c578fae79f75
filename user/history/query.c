// SPDX-License-Identifier: GPL-2.0-or-later
/* Carries each file's items over to a profile, as far as the filter lets them through. */
#include "history/query.h"

#include <errno.h>

#include "analysis/views/weigher.h"
#include "capture/decoder.h"
#include "history/late_names.h"
#include "history/step_reader.h"

#define MAX_NODES 50000000
/* Over a longer time, each run of each program would be a thread of its own in every output. */
#define MAX_NS_WITH_PIDS (3660 * BEE_NS_PER_S)
#define NO_VIEW UINT32_MAX

/* One file. Its threads go into a timeline with no events, so that the usual filters apply. */
struct reading {
	const struct bee_history_query *query;
	struct bee_history_tally *tally;
	struct bee_step_reader reader;
	struct bee_late_names late_names;
	struct bee_history_machine machine;
	uint32_t views
		[BEE_NR_HISTORY_VIEWS]; /* the profile's; NO_VIEW for those that are left out */
	struct bee_timeline *timeline;
	struct bee_weigher weigher;
	/* The profile's ids, by the file's. */
	BEE_VEC(uint32_t) locations, stacks, threads;
	BEE_VEC(uint32_t) pending;
	int64_t step_start_ns; /* real time */
};

static const char *text_of(const struct reading *r, uint32_t text)
{
	return bee_step_reader_text(&r->reader, text);
}

static uint32_t keep_text(const struct reading *r, struct bee_intern *table, uint32_t text)
{
	return bee_intern_text(table, text_of(r, text));
}

static uint32_t name_of(const struct reading *r, const struct bee_history_thread *thread)
{
	return thread->has_process_name ?
		       r->reader.items[BEE_ITEM_PROCESS].at[thread->process].process.name :
		       thread->name;
}

static uint32_t add_view(const struct reading *r, enum bee_history_view view)
{
	struct bee_profile_view about = { .name = "off-cpu",
					  .title = "Off-CPU",
					  .unit = BEE_UNIT_NS };

	if (view == BEE_HISTORY_CPU)
		about = (struct bee_profile_view){
			.name = "cpu",
			.title = "CPU",
			.unit = BEE_UNIT_COUNT,
			.counted = "samples",
			.period_ns = r->machine.sample_hz ? BEE_NS_PER_S / r->machine.sample_hz : 0
		};
	about.is_extra = view != r->query->view;
	return bee_profile_add_view(r->query->profile, &about);
}

static void take_machine(struct reading *r, const struct bee_history_machine *machine)
{
	const struct bee_history_query *query = r->query;
	struct bee_history_tally *tally = r->tally;

	tally->machine = r->machine = *machine;
	tally->machine.hostname = keep_text(r, &tally->texts, machine->hostname);
	tally->machine.release = keep_text(r, &tally->texts, machine->release);
	tally->machine.recorder = keep_text(r, &tally->texts, machine->recorder);
	for (size_t i = 0; query->profile && i < BEE_NR_HISTORY_VIEWS; i++) {
		enum bee_history_view view = (query->view + i) % BEE_NR_HISTORY_VIEWS;

		if (machine->views >> view & 1 && (!i || query->wants_all_views))
			r->views[view] = add_view(r, view);
	}
}

static void take_trigger(struct reading *r, const struct bee_history_trigger *trigger)
{
	const struct bee_history_thread *thread =
		&r->reader.items[BEE_ITEM_THREAD].at[trigger->thread].thread;
	struct bee_intern *texts = &r->tally->texts;

	if (r->tally->triggers.len < BEE_MAX_TALLIED_TRIGGERS)
		bee_vec_push(
			&r->tally->triggers,
			{ .realtime_ns =
				  r->step_start_ns + (int64_t)(trigger->after_ms * BEE_NS_PER_MS),
			  .waited_ns = trigger->waited_us * BEE_NS_PER_US,
			  .pid = r->reader.items[BEE_ITEM_PROCESS].at[thread->process].process.pid,
			  .tid = trigger->tid,
			  .thread = bee_intern_get(texts, keep_text(r, texts, name_of(r, thread))),
			  .what = bee_intern_get(texts, keep_text(r, texts, trigger->what)) });
}

/* A note gives its cause after a colon. Each step may have the same of other files. */
static void take_note(struct bee_history_tally *tally, const char *note)
{
	const char *cause = strstr(note, ": ") ?: note;

	if (bee_intern_find(&tally->notes, note, strlen(note)))
		return;
	if (bee_intern_find(&tally->causes, cause, strlen(cause)) ||
	    bee_intern_last(&tally->notes) == BEE_MAX_TALLIED_NOTES) {
		tally->has_more_notes = true;
		return;
	}
	bee_intern_text(&tally->notes, note);
	bee_intern_text(&tally->causes, cause);
}

static void take_record(void *context, enum bee_history_record type,
			const union bee_history_fields *fields)
{
	struct reading *r = context;
	struct bee_history_tally *tally = r->tally;

	if (type == BEE_STEP_MACHINE) {
		take_machine(r, &fields->machine);
	} else if (type == BEE_STEP_STACKS) {
		tally->user_stacks += fields->stacks.user;
		tally->whole_stacks += BEE_MIN(fields->stacks.whole, fields->stacks.user);
	} else if (type == BEE_STEP_LOSS && fields->loss.kind < BEE_NR_LOSSES) {
		tally->losses[fields->loss.kind] += fields->loss.count;
		tally->has_loss[fields->loss.kind] = true;
	} else if (type == BEE_STEP_NOTE) {
		take_note(tally, text_of(r, fields->note));
	} else if (type == BEE_STEP_TRIGGER) {
		take_trigger(r, &fields->trigger);
	}
}

static void open_timeline(struct reading *r)
{
	static const struct bee_naming_options naming = { .opens_no_files = true };
	struct bee_capture *capture = bee_new(struct bee_capture);

	bee_decoder_init(capture);
	r->timeline = bee_timeline_create(capture, r->query->filter, &naming);
	r->weigher = (struct bee_weigher){ .timeline = r->timeline, .profile = r->query->profile };
}

/* Gives the timeline the processes and threads that have been defined since the last call. */
static void update_timeline(struct reading *r)
{
	struct bee_timeline *timeline = r->timeline;
	struct bee_capture *capture = timeline->capture;

	for (size_t id = capture->processes.len; id < r->reader.items[BEE_ITEM_PROCESS].len; id++) {
		const struct bee_history_process *process =
			&r->reader.items[BEE_ITEM_PROCESS].at[id].process;

		bee_vec_push(&capture->processes,
			     { .pid = process->pid,
			       .flags = process->flags,
			       .cgroup = keep_text(r, &capture->texts, process->cgroup) });
		*bee_vec_slot(&timeline->process_names, id) =
			keep_text(r, &capture->texts, process->name);
		*bee_vec_slot(&timeline->filter_cache.parents, id) = process->parent;
	}
	for (size_t id = capture->threads.len; id < r->reader.items[BEE_ITEM_THREAD].len; id++) {
		const struct bee_history_thread *thread =
			&r->reader.items[BEE_ITEM_THREAD].at[id].thread;

		bee_vec_push(&capture->threads,
			     { .process = thread->process,
			       .name = keep_text(r, &capture->texts, name_of(r, thread)) });
	}
}

static uint32_t thread_of(struct reading *r, uint32_t thread)
{
	const struct bee_history_query *query = r->query;
	struct bee_capture *capture = r->timeline->capture;
	uint32_t *id = bee_vec_slot(&r->threads, thread);

	if (*id || !thread)
		return *id;

	/* The filter has had its look at the pid, but may need it again for a child. */
	struct bee_process_info *process =
		&capture->processes.at[capture->threads.at[thread].process];
	uint32_t pid = process->pid;

	if (query->survey->recorded_ns > MAX_NS_WITH_PIDS && !query->filter->group_by_process)
		process->pid = 0;
	*id = bee_weigher_thread(&r->weigher, thread, 0);
	process->pid = pid;
	return *id;
}

static uint32_t waiter_of(struct reading *r, const struct bee_history_row *row)
{
	const struct bee_history_wait *wait = &r->reader.items[BEE_ITEM_WAIT].at[row->wait].wait;
	uint32_t thread = thread_of(r, row->thread);

	if (!thread || !wait->what ||
	    !(r->query->filter->group_by_wait || r->query->profile->labels_waits))
		return thread;
	return bee_weigher_label_wait(&r->weigher, thread, text_of(r, wait->kind),
				      text_of(r, wait->what));
}

static uint32_t add_text(const struct reading *r, uint32_t text)
{
	return keep_text(r, &r->query->profile->texts, text);
}

/* A language that this reader does not know shows as any other generated code. */
static enum bee_frame_kind kind_of(const struct bee_history_code_file *file)
{
	if (file->kind == BEE_HISTORY_GENERATED)
		return bee_frame_kind_of(file->language < BEE_NR_LANGUAGES ? file->language :
									     BEE_LANGUAGE_NONE);
	if (file->kind == BEE_HISTORY_KERNEL)
		return BEE_FRAME_KERNEL;
	return file->kind == BEE_HISTORY_MARKER ? BEE_FRAME_MARKER : BEE_FRAME_USER;
}

static const char *function_name(struct reading *r, const struct bee_history_function *function)
{
	const char *late = function->ticket ?
				   bee_late_name(&r->late_names, text_of(r, function->ticket)) :
				   NULL;

	if (late)
		return late;
	if (function->ticket)
		take_note(r->tally, BEE_UNNAMED_NOTE);
	return *text_of(r, function->name) ? text_of(r, function->name) : "[unknown]";
}

static uint32_t location_of(struct reading *r, uint32_t id)
{
	const struct bee_history_function *stored =
		&r->reader.items[BEE_ITEM_FUNCTION].at[id].function;
	const struct bee_history_code_file *file =
		&r->reader.items[BEE_ITEM_FILE].at[stored->file].file;
	struct bee_profile *profile = r->query->profile;
	uint32_t *known = bee_vec_slot(&r->locations, id);

	if (*known)
		return *known;

	struct bee_profile_function function = {
		.name = bee_profile_add_text(profile, function_name(r, stored)),
		.source = add_text(r, stored->source),
		.kind = kind_of(file),
	};
	struct bee_profile_location location = { .is_inlined =
							 !!(stored->flags & BEE_FUNCTION_INLINED) };

	if (file->path)
		function.mapping = bee_profile_add_mapping(
			profile, text_of(r, file->path), text_of(r, file->build_id),
			bee_intern_size(&r->reader.strings, r->reader.texts.at[file->build_id]));
	location.function = bee_profile_add_function(profile, &function);
	return *known = bee_profile_add_location(profile, &location);
}

static uint32_t stack_of(struct reading *r, uint32_t stack)
{
	const union bee_history_fields *nodes = r->reader.items[BEE_ITEM_STACK].at;
	uint32_t made;

	for (; !(made = *bee_vec_slot(&r->stacks, stack)) && stack;
	     stack = nodes[stack].stack.caller)
		bee_vec_push(&r->pending, stack);
	while (r->pending.len) {
		stack = r->pending.at[--r->pending.len];
		made = bee_profile_add_call(r->query->profile, made,
					    location_of(r, nodes[stack].stack.function));
		r->stacks.at[stack] = made;
	}
	return made;
}

/* Moves all that has been added up into the profile, as of @time_ns after its start. */
static void hand_over(struct reading *r, uint64_t time_ns)
{
	update_timeline(r);
	for (uint32_t id = 1; id < r->reader.weights.len; id++) {
		const struct bee_history_row *row = &r->reader.items[BEE_ITEM_ROW].at[id].row;
		double *weight = &bee_step_reader_settle(&r->reader, id)->weight;

		/* Rounding can leave a wait just below zero, for later steps to make up. */
		if (*weight <= 0 || row->view >= BEE_NR_HISTORY_VIEWS ||
		    !bee_timeline_shows_thread(r->timeline, row->thread))
			continue;
		r->tally->shows_any_thread |= row->thread != 0;
		if (row->view == BEE_HISTORY_CPU)
			r->tally->samples += *weight;
		if (r->views[row->view] != NO_VIEW)
			bee_profile_add_weight(r->query->profile, r->views[row->view],
					       waiter_of(r, row), stack_of(r, row->stack), time_ns,
					       *weight);
		*weight = 0;
	}
}

static uint64_t bucket_of(const struct reading *r, uint64_t time_ns)
{
	const struct bee_profile *profile = r->query->profile;

	return profile && profile->nr_buckets > 1 ?
		       time_ns / (profile->duration_ns / profile->nr_buckets + 1) :
		       0;
}

static bool read_steps(struct reading *r, const struct bee_chosen_steps *chosen,
		       struct bee_cursor cur)
{
	uint64_t time_ns = 0;
	bool is_sound = true;

	r->step_start_ns = chosen->file->start.realtime_ns;
	for (uint32_t index = 0; is_sound && index < chosen->first + chosen->count; index++) {
		bool counts = index >= chosen->first;
		struct bee_stored_step step;

		if (bee_stored_step_take(&cur, &step) != BEE_STEP_WHOLE) {
			is_sound = false;
			break;
		}

		uint64_t duration_ns = step.duration_us * BEE_NS_PER_US;
		uint64_t middle_ns =
			(uint64_t)(r->step_start_ns - r->query->survey->first_ns) + duration_ns / 2;

		if (index > chosen->first && bucket_of(r, middle_ns) != bucket_of(r, time_ns))
			hand_over(r, time_ns);
		time_ns = counts ? middle_ns : 0;
		is_sound = bee_step_reader_add(&r->reader, &step, counts);
		r->step_start_ns += (int64_t)duration_ns;
	}
	hand_over(r, time_ns);
	return is_sound;
}

static void read_file(const struct bee_history_query *query, const struct bee_chosen_steps *chosen,
		      struct bee_buf *bytes, struct bee_history_tally *tally)
{
	struct reading r = { .query = query,
			     .tally = tally,
			     .late_names = { .survey = query->survey, .file = chosen->file },
			     .views = { NO_VIEW, NO_VIEW } };

	bee_step_reader_init(&r.reader);
	r.reader.on_record = take_record;
	r.reader.context = &r;
	open_timeline(&r);
	tally->nr_damaged +=
		!read_steps(&r, chosen, bee_survey_load(query->survey, chosen->file, bytes));
	for (size_t view = 0; view < BEE_NR_HISTORY_VIEWS; view++)
		tally->view_ns[view] += r.machine.views >> view & 1 ? r.reader.counted_ns : 0;

	struct bee_capture *capture = r.timeline->capture;

	bee_weigher_free(&r.weigher);
	bee_timeline_destroy(r.timeline);
	bee_capture_close(capture);
	bee_step_reader_free(&r.reader);
	bee_late_names_free(&r.late_names);
	free(r.locations.at);
	free(r.stacks.at);
	free(r.threads.at);
	free(r.pending.at);
}

int bee_history_read(const struct bee_history_query *query, struct bee_error *err,
		     struct bee_history_tally *out)
{
	struct bee_buf bytes = { 0 };
	int result = 0;

	*out = (struct bee_history_tally){ 0 };
	for (size_t i = 0; i < query->survey->chosen.len && result == 0; i++) {
		read_file(query, &query->survey->chosen.at[i], &bytes, out);
		if (query->profile && query->profile->nodes.len > MAX_NODES)
			result = bee_fail(
				err, EFBIG,
				"%s has too many stacks for one profile; ask for a shorter time",
				query->survey->folder.path);
	}
	free(bytes.at);
	return result;
}

void bee_history_tally_free(struct bee_history_tally *tally)
{
	bee_intern_free(&tally->texts);
	bee_intern_free(&tally->notes);
	bee_intern_free(&tally->causes);
	bee_vec_free(&tally->triggers);
}
