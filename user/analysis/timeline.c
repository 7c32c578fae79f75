// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/timeline.h"

struct bee_timeline *bee_timeline_create(struct bee_capture *capture,
					 const struct bee_timeline_filter *filter,
					 const struct bee_naming_options *naming)
{
	struct bee_timeline *timeline = bee_new(struct bee_timeline);

	timeline->capture = capture;
	timeline->namer = bee_namer_create(capture, naming);
	timeline->start_ns = capture->start_ns;
	timeline->end_ns = BEE_MAX(capture->end_ns, capture->start_ns);
	if (filter->duration_ns && filter->duration_ns < timeline->end_ns - timeline->start_ns) {
		timeline->end_ns = timeline->start_ns + filter->duration_ns;
		timeline->ends_early = true;
	}
	return timeline;
}

void bee_timeline_destroy(struct bee_timeline *timeline)
{
	if (!timeline)
		return;
	bee_namer_destroy(timeline->namer);
	bee_vec_free(&timeline->process_names);
	free(timeline->health);
	free(timeline);
}

static bool is_damage(const struct bee_event *event)
{
	return event && event->type == BEE_EVENT_LOST && event->lost.kind == BEE_LOSS_DAMAGE;
}

static const struct bee_event *open_damage(struct bee_timeline *timeline, uint64_t time_ns)
{
	timeline->is_in_damage = true;
	timeline->made = (struct bee_event){ .type = BEE_EVENT_LOST,
					     .time_ns = BEE_MAX(time_ns, timeline->start_ns),
					     .lost.kind = BEE_LOSS_DAMAGE };
	return &timeline->made;
}

/* Only the next good event tells how far the damage reaches. */
static const struct bee_event *close_damage(struct bee_timeline *timeline)
{
	struct bee_event *made = &timeline->made;
	uint64_t until_ns = timeline->end_ns;

	do {
		made->lost.count++;
		timeline->held = bee_capture_next(timeline->capture);
	} while (is_damage(timeline->held));
	if (timeline->held)
		until_ns = BEE_MIN(until_ns, timeline->held->time_ns);
	until_ns = BEE_MAX(until_ns, made->time_ns);
	made->lost.duration_ns = until_ns - made->time_ns;
	made->time_ns = until_ns;
	timeline->is_in_damage = false;
	return made;
}

static void note_thread(struct bee_timeline *timeline, const struct bee_thread_info *thread)
{
	if (thread->tid == timeline->capture->processes.at[thread->process].pid)
		*bee_vec_slot(&timeline->process_names, thread->process) = thread->name;
}

const struct bee_event *bee_timeline_first(struct bee_timeline *timeline)
{
	bee_capture_rewind(timeline->capture);
	bee_vec_free(&timeline->process_names);
	timeline->is_over = timeline->is_in_damage = false;
	timeline->held = NULL;
	return bee_timeline_next(timeline);
}

const struct bee_event *bee_timeline_next(struct bee_timeline *timeline)
{
	const struct bee_event *event = timeline->held;

	if (timeline->is_over)
		return NULL;
	if (timeline->is_in_damage)
		return close_damage(timeline);
	timeline->held = NULL;
	if (!event)
		event = bee_capture_next(timeline->capture);
	if (!event || (timeline->ends_early && event->time_ns >= timeline->end_ns)) {
		timeline->is_over = true;
		return NULL;
	}
	if (event->type == BEE_EVENT_THREAD)
		note_thread(timeline, &timeline->capture->threads.at[event->thread_def.id]);
	return is_damage(event) ? open_damage(timeline, event->time_ns) : event;
}

const char *bee_timeline_thread_name(const struct bee_timeline *timeline, uint32_t thread)
{
	const struct bee_capture *capture = timeline->capture;
	const char *name = bee_capture_text(capture, capture->threads.at[thread].name);

	if (!thread)
		return "[idle]";
	return *name ? name : "[unknown]";
}

const char *bee_timeline_process_name(const struct bee_timeline *timeline, uint32_t process)
{
	const struct bee_capture *capture = timeline->capture;
	const char *executable =
		bee_capture_text(capture, capture->processes.at[process].executable);

	if (process < timeline->process_names.len && timeline->process_names.at[process])
		return bee_capture_text(capture, timeline->process_names.at[process]);
	return *basename(executable) ? basename(executable) : "[unknown]";
}

const char *bee_timeline_command_line(const struct bee_timeline *timeline, uint32_t process,
				      struct bee_buf *scratch)
{
	const struct bee_capture *capture = timeline->capture;
	uint32_t text = capture->processes.at[process].command_line;

	scratch->len = 0;
	bee_buf_add(scratch, bee_capture_text(capture, text),
		    bee_intern_size(&capture->texts, text));
	/* A program that rewrites its title pads it with NULs. */
	while (scratch->len && !scratch->at[scratch->len - 1])
		scratch->len--;
	for (size_t i = 0; i < scratch->len; i++)
		if (!scratch->at[i])
			scratch->at[i] = ' ';
	return bee_buf_text(scratch);
}
