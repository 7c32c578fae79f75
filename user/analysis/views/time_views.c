// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/views/time_views.h"

#include "analysis/timeline/gaps.h"
#include "analysis/timeline/sample_events.h"

static const char *const markers[BEE_NR_ACTIVITIES] = {
	[BEE_UNKNOWN] = "[unknown]",   [BEE_RUNNING] = "[running]",
	[BEE_RUNNABLE] = "[runnable]", [BEE_PREEMPTED] = "[preempted]",
	[BEE_BLOCKED] = "[blocked]",   [BEE_THROTTLED] = "[throttled]",
};

/* What a thread's samples must share out among them. */
struct running_time {
	uint64_t ns;
	double sampled;
};

/* The time in which a CPU lost samples, during the slice that it is running. */
struct blind_time {
	uint64_t ns;
	uint64_t since_ns; /* 0 outside a gap */
};

struct weighing {
	struct bee_weigher *weigher;
	struct bee_projection *projection;
	struct bee_timeline *timeline;
	struct bee_states states;
	uint32_t view;

	/* For the wall view. */
	bool uses_samples;
	bool is_measuring; /* in the first pass: see end_measuring() */
	BEE_VEC(struct running_time) running; /* by thread */
	BEE_VEC(struct blind_time) blind; /* by CPU */
};

bool bee_interval_is_shown(struct bee_timeline *timeline, const struct bee_interval *interval)
{
	const struct bee_timeline_filter *filter = timeline->filter;
	uint64_t whole_ns = interval->end_ns - interval->start_ns + interval->earlier_ns;

	if (!bee_timeline_shows_cpu(timeline, interval->cpu) ||
	    !bee_timeline_follows(timeline, interval->thread))
		return false;
	if (interval->activity == BEE_RUNNING || interval->activity == BEE_UNKNOWN)
		return true;
	if (filter->skip_idle && interval->activity == BEE_BLOCKED &&
	    (interval->state == BEE_THREAD_IDLE || interval->state == BEE_THREAD_PARKED))
		return false;
	return whole_ns >= filter->min_block_ns &&
	       (!filter->max_block_ns || whole_ns <= filter->max_block_ns);
}

/* The recorder takes no stacks of its own waits. */
static bool is_weighed(struct weighing *w, const struct bee_interval *interval)
{
	uint32_t flags = bee_timeline_process_of(w->timeline, interval->thread)->flags;

	return (interval->activity == BEE_RUNNING || !(flags & BEE_PROCESS_RECORDER)) &&
	       bee_interval_is_shown(w->timeline, interval);
}

static void add_span(struct weighing *w, const struct bee_interval *interval, uint32_t stack)
{
	uint64_t origin_ns = w->timeline->start_ns;

	bee_profile_add_interval(w->projection->profile, w->view,
				 bee_weigher_waiter(w->weigher, interval), stack,
				 interval->start_ns - origin_ns, interval->end_ns - origin_ns);
}

static void add_marked(struct weighing *w, const struct bee_interval *interval)
{
	uint32_t stack = bee_project_stack(w->projection, interval->stack);

	add_span(w, interval,
		 bee_project_marker(w->projection, stack, markers[interval->activity]));
}

static uint32_t blocked_stack(struct weighing *w, const struct bee_interval *interval)
{
	uint32_t stack = bee_project_stack(w->projection, interval->stack);

	return stack ? stack : bee_project_marker(w->projection, 0, markers[BEE_BLOCKED]);
}

static void weigh_off_cpu(void *context, const struct bee_interval *interval)
{
	struct weighing *w = context;

	if (interval->activity == BEE_RUNNING || !is_weighed(w, interval))
		return;
	if (interval->activity == BEE_BLOCKED)
		add_span(w, interval, blocked_stack(w, interval));
	else
		add_marked(w, interval);
}

static void weigh_waker(void *context, const struct bee_interval *interval)
{
	struct weighing *w = context;
	uint32_t stack;

	if (interval->activity == BEE_UNKNOWN && is_weighed(w, interval))
		add_marked(w, interval);
	if (interval->activity != BEE_BLOCKED || !is_weighed(w, interval))
		return;
	stack = blocked_stack(w, interval);
	if (interval->waker.is_known)
		stack = bee_project_waker(w->projection, stack, &interval->waker);
	else
		stack = bee_project_marker(w->projection, stack,
					   interval->ending == BEE_UNENDED ? "[not woken]" :
									     "[waker unknown]");
	add_span(w, interval, stack);
}

static void add_blind_time(struct blind_time *blind, uint64_t slice_start_ns, uint64_t time_ns)
{
	if (blind->since_ns)
		blind->ns += time_ns - BEE_MAX(blind->since_ns, slice_start_ns);
}

static void weigh_running(struct weighing *w, const struct bee_interval *interval)
{
	struct running_time *running = bee_vec_slot(&w->running, interval->thread);
	struct blind_time *blind = bee_vec_slot(&w->blind, interval->cpu);
	struct bee_interval seen = *interval, unseen = *interval;

	add_blind_time(blind, interval->start_ns, interval->end_ns);
	seen.end_ns -= BEE_MIN(blind->ns, interval->end_ns - interval->start_ns);
	blind->ns = 0;
	if (!is_weighed(w, interval))
		return;
	if (w->is_measuring) {
		running->ns += seen.end_ns - seen.start_ns;
		return;
	}
	if (running->sampled == 0)
		add_marked(w, &seen);
	unseen.activity = BEE_UNKNOWN;
	unseen.start_ns = seen.end_ns;
	add_marked(w, &unseen);
}

static void weigh_wall(void *context, const struct bee_interval *interval)
{
	struct weighing *w = context;

	if (interval->activity == BEE_RUNNING)
		weigh_running(w, interval);
	else if (!w->is_measuring && is_weighed(w, interval))
		add_marked(w, interval);
}

static void note_lost_samples(struct weighing *w, const struct bee_event *event)
{
	uint32_t holder = bee_vec_slot(&w->states.cpus, event->cpu)->thread;
	struct blind_time *blind = bee_vec_slot(&w->blind, event->cpu);

	if (holder)
		add_blind_time(blind, bee_states_now(&w->states, holder)->start_ns, event->time_ns);
	blind->since_ns = bee_loss_opens_gap(event) ? event->time_ns : 0;
}

/* The switches tell how long a thread ran, and its samples only where. */
static void weigh_sample(struct weighing *w, const struct bee_event *event)
{
	struct bee_projection *projection = w->projection;
	struct running_time *running = bee_vec_slot(&w->running, event->thread);
	double period = (double)BEE_MAX(event->sample.period, 1);
	uint32_t stack;

	if (bee_states_now(&w->states, event->thread)->activity != BEE_RUNNING ||
	    !bee_timeline_follows(w->timeline, event->thread))
		return;
	if (w->is_measuring) {
		running->sampled += period;
		return;
	}
	stack = bee_project_stack(projection, event->sample.stack);
	bee_profile_add_weight(projection->profile, w->view,
			       bee_weigher_thread(w->weigher, event->thread, event->cpu),
			       stack ? stack :
				       bee_project_marker(projection, 0, markers[BEE_RUNNING]),
			       event->time_ns - w->timeline->start_ns,
			       (double)running->ns * period / running->sampled);
}

/* Page faults, say, tell nothing of where the time goes. */
static bool samples_tell_time(const struct bee_capture *capture)
{
	return bee_samples_a_clock(capture) || bee_samples_only(capture, "cycles");
}

static void add_event(void *self, const struct bee_event *event)
{
	struct weighing *w = self;

	bee_states_add(&w->states, event);
	if (w->uses_samples && event->type == BEE_EVENT_SAMPLE)
		weigh_sample(w, event);
	else if (w->uses_samples && event->type == BEE_EVENT_LOST &&
		 event->lost.kind == BEE_LOSS_SAMPLES)
		note_lost_samples(w, event);
}

static void begin_pass(struct weighing *w, void (*weigh)(void *, const struct bee_interval *))
{
	w->states = (struct bee_states){ .on_interval = weigh,
					 .context = w,
					 .start_ns = w->timeline->start_ns };
}

static void end_pass(struct weighing *w)
{
	bee_states_finish(&w->states, w->timeline->end_ns);
	bee_vec_free(&w->blind);
}

static void finish(void *self)
{
	struct weighing *w = self;

	end_pass(w);
	bee_vec_free(&w->running);
	free(w);
}

static struct bee_view begin_view(struct bee_weigher *weigher, const char *title,
				  void (*weigh)(void *, const struct bee_interval *))
{
	struct bee_profile_view about = { .name = bee_view_name(weigher->kind),
					  .title = title,
					  .unit = BEE_UNIT_NS };
	struct weighing *w = bee_new(struct weighing);

	w->weigher = weigher;
	w->projection = weigher->projection;
	w->timeline = weigher->timeline;
	w->view = bee_weigher_add_view(weigher, about);
	begin_pass(w, weigh);
	return (struct bee_view){ .self = w, .add = add_event, .finish = finish };
}

struct bee_view bee_off_cpu_view_begin(struct bee_weigher *weigher)
{
	return begin_view(weigher, "Off-CPU", weigh_off_cpu);
}

struct bee_view bee_waker_view_begin(struct bee_weigher *weigher)
{
	return begin_view(weigher, "Waker", weigh_waker);
}

/*
 * A sample weighs its share of all the time that its thread ran, and a thread that is never sampled
 * is shown as running. Only the end tells either, so the first pass just adds them up.
 */
static bool end_measuring(void *self)
{
	struct weighing *w = self;

	end_pass(w);
	w->is_measuring = false;
	w->projection->profile->views.at[w->view].knows_findings = true;
	begin_pass(w, weigh_wall);
	return true;
}

struct bee_view bee_wall_view_begin(struct bee_weigher *weigher)
{
	struct bee_view view = begin_view(weigher, "Wall-clock", weigh_wall);
	struct weighing *w = view.self;

	if (samples_tell_time(w->timeline->capture)) {
		w->uses_samples = w->is_measuring = true;
		view.wants_second_pass = end_measuring;
	}
	return view;
}
