// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/timeline/timeline.h"

#include <errno.h>

#include "analysis/profile/table.h"

static void end_after(struct bee_timeline *timeline, uint64_t from_ns, uint64_t duration_ns)
{
	if (duration_ns && duration_ns < timeline->end_ns - from_ns) {
		timeline->end_ns = BEE_MAX(from_ns + duration_ns, timeline->start_ns);
		timeline->ends_early = true;
	}
}

struct bee_timeline *bee_timeline_create(struct bee_capture *capture,
					 const struct bee_timeline_filter *filter,
					 const struct bee_naming_options *naming)
{
	struct bee_timeline *timeline = bee_new(struct bee_timeline);

	timeline->capture = capture;
	timeline->namer = bee_namer_for_capture(capture, naming);
	timeline->filter = filter;
	timeline->hides_threads = filter->rules.len || filter->skip_idle || filter->no_kthread;
	timeline->end_ns = BEE_MAX(capture->end_ns, capture->start_ns);
	timeline->start_ns =
		capture->start_ns + BEE_MIN(filter->start_ns, timeline->end_ns - capture->start_ns);
	end_after(timeline, capture->start_ns, filter->end_ns);
	end_after(timeline, timeline->start_ns, filter->duration_ns);
	return timeline;
}

static void forget_pass(struct bee_timeline *timeline)
{
	bee_vec_free(&timeline->process_names);
	bee_vec_free(&timeline->opening);
	bee_filter_cache_free(&timeline->filter_cache);
	timeline->nr_opened = 0;
	timeline->is_over = timeline->is_in_damage = false;
	timeline->after_damage = timeline->after_opening = NULL;
}

void bee_timeline_destroy(struct bee_timeline *timeline)
{
	if (!timeline)
		return;
	forget_pass(timeline);
	bee_namer_destroy(timeline->namer);
	free(timeline->health);
	free(timeline);
}

int bee_timeline_check(const struct bee_timeline *timeline, struct bee_error *err)
{
	const struct bee_capture *capture = timeline->capture;
	bool has_cpu = !timeline->filter->cpus.len;

	if (timeline->filter->start_ns && timeline->start_ns == timeline->end_ns)
		return bee_fail(err, ERANGE, "%s lasts only %s; give an earlier --replay-start",
				capture->path,
				bee_amount(BEE_UNIT_NS,
					   (double)(timeline->end_ns - capture->start_ns))
					.text);
	for (uint32_t cpu = 0; cpu < capture->machine.nr_cpus; cpu++)
		has_cpu |= bee_timeline_shows_cpu(timeline, cpu);
	if (!has_cpu)
		return bee_fail(err, ERANGE, "%s has only CPUs 0 to %u; give one of those to --cpu",
				capture->path, capture->machine.nr_cpus - 1);
	return 0;
}

static bool is_damage(const struct bee_event *event)
{
	return event && event->type == BEE_EVENT_LOST && event->lost.kind == BEE_LOSS_DAMAGE;
}

static const struct bee_event *open_damage(struct bee_timeline *timeline, uint64_t time_ns)
{
	timeline->is_in_damage = true;
	timeline->damage =
		(struct bee_event){ .type = BEE_EVENT_LOST,
				    .time_ns = BEE_MAX(time_ns, timeline->capture->start_ns),
				    .lost.kind = BEE_LOSS_DAMAGE };
	return &timeline->damage;
}

/* Only the next good event tells how far the damage reaches. */
static const struct bee_event *close_damage(struct bee_timeline *timeline)
{
	struct bee_event *made = &timeline->damage;
	uint64_t until_ns = timeline->end_ns;

	do {
		made->lost.count++;
		timeline->after_damage = bee_capture_next(timeline->capture);
	} while (is_damage(timeline->after_damage));
	if (timeline->after_damage)
		until_ns = BEE_MIN(until_ns, timeline->after_damage->time_ns);
	until_ns = BEE_MAX(until_ns, made->time_ns);
	made->lost.duration_ns = until_ns - made->time_ns;
	made->time_ns = until_ns;
	timeline->is_in_damage = false;
	return made;
}

static void note_thread(struct bee_timeline *timeline, uint32_t thread)
{
	const struct bee_thread_info *info = &timeline->capture->threads.at[thread];

	if (info->tid == bee_timeline_process_of(timeline, thread)->pid)
		*bee_vec_slot(&timeline->process_names, info->process) = info->name;
	timeline->filter_cache.generation++;
}

static const struct bee_event *read_event(struct bee_timeline *timeline)
{
	const struct bee_event *event = timeline->after_damage;

	if (timeline->is_over)
		return NULL;
	if (timeline->is_in_damage)
		return close_damage(timeline);
	timeline->after_damage = NULL;
	if (!event)
		event = bee_capture_next(timeline->capture);
	if (!event || (timeline->ends_early && event->time_ns >= timeline->end_ns)) {
		timeline->is_over = true;
		return NULL;
	}
	if (event->type == BEE_EVENT_THREAD)
		note_thread(timeline, event->thread_def.id);
	else if (event->type == BEE_EVENT_PROCESS && timeline->hides_threads)
		bee_filter_cache_add_process(timeline, event->process.id);
	return is_damage(event) ? open_damage(timeline, event->time_ns) : event;
}

static void skip_to_start(struct bee_timeline *timeline)
{
	struct bee_initial_state state = { timeline->capture,
					   .states.start_ns = timeline->capture->start_ns };
	const struct bee_event *event;

	while ((event = read_event(timeline)) && event->time_ns < timeline->start_ns)
		bee_initial_state_add(&state, event);
	bee_initial_state_finish(&state, timeline->start_ns, &timeline->opening);
	timeline->after_opening = event;
}

const struct bee_event *bee_timeline_first(struct bee_timeline *timeline)
{
	bee_capture_rewind(timeline->capture);
	forget_pass(timeline);
	if (timeline->filter->start_ns)
		skip_to_start(timeline);
	return bee_timeline_next(timeline);
}

/* A hidden thread may be why one that is shown waits. */
static const struct bee_event *as_culprit(struct bee_timeline *timeline,
					  const struct bee_event *sample)
{
	timeline->culprit = (struct bee_event){
		.type = BEE_EVENT_CULPRIT,
		.time_ns = sample->time_ns,
		.culprit = { .thread = sample->thread, .stack = sample->sample.stack },
	};
	return &timeline->culprit;
}

const struct bee_event *bee_timeline_next(struct bee_timeline *timeline)
{
	const struct bee_event *event = timeline->after_opening;

	if (timeline->nr_opened < timeline->opening.len)
		return &timeline->opening.at[timeline->nr_opened++];
	timeline->after_opening = NULL;
	if (!event)
		event = read_event(timeline);
	while (event && event->type == BEE_EVENT_SAMPLE &&
	       !bee_timeline_shows_event(timeline, event)) {
		if (event->thread && !bee_timeline_shows_thread(timeline, event->thread))
			return as_culprit(timeline, event);
		event = read_event(timeline);
	}
	return event;
}

/* A switch is shown if either thread is. Idle does not count, or every CPU's switches would pass. */
static bool shows_either(struct bee_timeline *timeline, uint32_t one, uint32_t other)
{
	return !timeline->hides_threads || (one && bee_filter_cache_passes(timeline, one)) ||
	       (other && bee_filter_cache_passes(timeline, other));
}

bool bee_timeline_shows_event(struct bee_timeline *timeline, const struct bee_event *event)
{
	bool shows_cpu = bee_timeline_shows_cpu(timeline, event->cpu);

	if (bee_is_mark(event->type))
		return bee_timeline_shows_thread(timeline, event->mark.thread);
	switch (event->type) {
	case BEE_EVENT_PROCESS:
	case BEE_EVENT_END:
	case BEE_EVENT_LOST:
	case BEE_EVENT_TRIGGER:
		return true;
	case BEE_EVENT_THREAD:
		return bee_timeline_shows_thread(timeline, event->thread_def.id);
	case BEE_EVENT_WAITING:
		return bee_timeline_shows_thread(timeline, event->waiting.waiter);
	case BEE_EVENT_BLOCKED_ON:
		return bee_timeline_shows_thread(timeline, event->blocked_on.waiter);
	case BEE_EVENT_CULPRIT:
		return bee_timeline_shows_thread(timeline, event->culprit.thread);
	case BEE_EVENT_THROTTLED:
		return bee_timeline_shows_thread(timeline, event->throttled.waiter);
	case BEE_EVENT_IDLE:
	case BEE_EVENT_FREQUENCY:
		return bee_timeline_shows_cpu(timeline, event->power.target_cpu);
	case BEE_EVENT_CPU:
	case BEE_EVENT_IPI_SEND:
		return shows_cpu;
	case BEE_EVENT_SPAN_BEGIN:
	case BEE_EVENT_SPAN_END:
		if (event->span.kind != BEE_SPAN_WORK)
			return shows_cpu;
		break;
	case BEE_EVENT_SWITCH:
		return shows_cpu && shows_either(timeline, event->thread, event->sched_switch.next);
	case BEE_EVENT_WAKING:
		return (shows_cpu || bee_timeline_shows_cpu(timeline, event->waking.target_cpu)) &&
		       bee_timeline_shows_thread(timeline, event->waking.target);
	case BEE_EVENT_FORK:
		return shows_cpu && bee_timeline_shows_thread(timeline, event->fork.child);
	case BEE_EVENT_MIGRATE:
		return (bee_timeline_shows_cpu(timeline, event->migrate.from_cpu) ||
			bee_timeline_shows_cpu(timeline, event->migrate.to_cpu)) &&
		       bee_timeline_shows_thread(timeline, event->migrate.target);
	default:
		break;
	}
	return shows_cpu && bee_timeline_shows_thread(timeline, event->thread);
}

bool bee_timeline_follows(struct bee_timeline *timeline, uint32_t thread)
{
	/* A thread that the user names is wanted, even without its stacks. */
	bool is_wanted = !timeline->capture->machine.followed_pid ||
			 (bee_timeline_process_of(timeline, thread)->flags & BEE_PROCESS_FOLLOWED);

	bee_vec_for_each(rule, &timeline->filter->rules)
		is_wanted |= !rule->excludes;
	return is_wanted && bee_timeline_shows_thread(timeline, thread);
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
