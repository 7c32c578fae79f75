// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/views/health.h"

#include "analysis/timeline/gaps.h"
#include "analysis/timeline/sample_time.h"
#include "analysis/views/stack_text.h"

struct health_view {
	struct bee_timeline *timeline;
	struct bee_gaps gaps;
	BEE_VEC(uint64_t) uses; /* by stack */
	struct bee_event deep; /* the latest BEE_EVENT_DEEP_STACK */
};

static void count_gap(void *context, const struct bee_gap *gap)
{
	struct bee_health *health = context;

	health->losses[gap->kind].count += gap->count;
	health->losses[gap->kind].unfinished_gaps += gap->is_unfinished;
}

/* 0 if the stack has no user frame. */
static uint32_t outermost_user_file(const struct bee_capture *capture, uint32_t stack)
{
	uint32_t frame = 0;

	for (; capture->stacks.at[stack].caller; stack = capture->stacks.at[stack].caller)
		frame = capture->stacks.at[stack].frame;
	return bee_frame_is_kernel(capture, frame) ? 0 : capture->frames.at[frame].file;
}

/* Keeps @top sorted: by stacks, and then by file. */
static void rank_blame(struct bee_blame *top, struct bee_blame blame)
{
	for (size_t i = 0; i < BEE_MAX_BLAMED_FILES; i++) {
		struct bee_blame other = top[i];

		if (blame.stacks > other.stacks ||
		    (blame.stacks == other.stacks && blame.file < other.file)) {
			top[i] = blame;
			blame = other;
		}
	}
}

static void count_stops(struct bee_health *health, const struct bee_capture *capture,
			const uint64_t *uses, size_t nr_stacks)
{
	struct bee_map blames = { 0 }; /* by stop and file */

	for (uint32_t stack = 1; stack < nr_stacks; stack++) {
		uint32_t stop = capture->stacks.at[stack].stop, file;

		health->stops[stop].stacks += uses[stack];
		if (stop != BEE_STOP_KERNEL_ONLY)
			health->user_stacks += uses[stack];
		if (!uses[stack] || !bee_stop_is_cut(stop))
			continue;
		file = stop == BEE_STOP_KERNEL_GAP ? 0 : outermost_user_file(capture, stack);
		if (file)
			bee_map_put(&blames, bee_pair(stop, file),
				    bee_map_get(&blames, bee_pair(stop, file)) + uses[stack]);
	}
	bee_map_for_each(entry, &blames)
		rank_blame(health->stops[entry->key >> 32].blamed,
			   (struct bee_blame){ (uint32_t)entry->key, entry->value });
	bee_map_free(&blames);
}

/* The stack that @event brings to a thread that is shown, or 0. */
static uint32_t shown_stack(struct bee_timeline *timeline, const struct bee_event *event)
{
	uint32_t thread = event->thread, stack = 0;

	if (event->type == BEE_EVENT_SAMPLE) {
		stack = event->sample.stack;
	} else if (event->type == BEE_EVENT_SWITCH) {
		stack = event->sched_switch.stack;
	} else if (event->type == BEE_EVENT_WAKING) {
		thread = event->waking.target;
		stack = event->waking.stack;
	} else if (event->type == BEE_EVENT_WAITING && event->time_ns <= timeline->start_ns) {
		/* Later segments only repeat these. */
		thread = event->waiting.waiter;
		stack = event->waiting.stack;
	} else if (event->type == BEE_EVENT_ALLOC) {
		return bee_timeline_shows_event(timeline, event) ? event->mark.stack : 0;
	}
	if (!stack || !bee_timeline_shows_cpu(timeline, event->cpu))
		return 0;
	return bee_timeline_shows_thread(timeline, thread) ? stack : 0;
}

static bool shows_only_unfollowed(struct bee_timeline *timeline)
{
	bool shows_any = false;

	if (!timeline->capture->machine.followed_pid || !timeline->filter->rules.len)
		return false;
	for (uint32_t thread = 1; thread < timeline->capture->threads.len; thread++) {
		if (!bee_timeline_shows_thread(timeline, thread))
			continue;
		if (bee_timeline_process_of(timeline, thread)->flags & BEE_PROCESS_FOLLOWED)
			return false;
		shows_any = true;
	}
	return shows_any;
}

static void add_culprit(struct bee_heap_culprits *culprits, uint32_t text)
{
	for (size_t i = 0; i < culprits->count; i++)
		if (culprits->texts[i] == text)
			return;
	if (culprits->count < BEE_MAX_HEAP_CULPRITS)
		culprits->texts[culprits->count++] = text;
	else
		culprits->has_more = true;
}

static void add_event(void *self, const struct bee_event *event)
{
	struct health_view *view = self;
	struct bee_timeline *timeline = view->timeline;
	struct bee_health *health = timeline->health;
	uint32_t stack = shown_stack(timeline, event);

	health->events[event->type] += bee_timeline_shows_event(timeline, event);
	++*bee_vec_slot(&view->uses, stack);
	if (stack && view->deep.type && view->deep.time_ns == event->time_ns &&
	    timeline->capture->stacks.at[stack].stop == BEE_STOP_COPY_LIMIT) {
		health->deep_stacks++;
		health->needed_stack_bytes =
			BEE_MAX(health->needed_stack_bytes, view->deep.deep_stack.bytes);
	}
	if (event->type == BEE_EVENT_DEEP_STACK) {
		view->deep = *event;
	} else if (event->type == BEE_EVENT_SAMPLE) {
		health->idle_samples += !event->thread && !event->sample.stack;
		health->sampled_ns += bee_sample_ns(timeline, event);
		health->late_ns += bee_sample_late_ns(timeline, event);
		health->slowed_samples += event->sample.slowdown > 0;
		health->max_slowdown = BEE_MAX(health->max_slowdown, event->sample.slowdown);
	} else if (event->type == BEE_EVENT_WAKING) {
		health->unknown_wakers += event->waking.context == BEE_WAKE_UNKNOWN &&
					  bee_timeline_shows_event(timeline, event);
	} else if (event->type == BEE_EVENT_LOST) {
		bee_gaps_add(&view->gaps, event);
		if (event->lost.had_no_ring)
			health->losses[event->lost.kind].without_ring += event->lost.count;
		if (event->lost.kind == BEE_LOSS_MARKS && event->lost.cause < BEE_NR_MARK_LOSSES)
			health->lost_marks[event->lost.cause] += event->lost.count;
		if (event->lost.kind == BEE_LOSS_HEAPS)
			add_culprit(&health->heap_culprits[event->lost.cause], event->lost.name);
	} else if (event->type == BEE_EVENT_RUNTIME_LACK) {
		if (bee_timeline_follows(timeline, event->runtime_lack.thread))
			bee_runtime_lacks_add(&health->runtimes, event);
	} else if (event->type == BEE_EVENT_END) {
		health->produced = event->end.produced;
		health->delivered = event->end.delivered;
		health->overhead_ppm = event->end.overhead_ppm;
		health->cutoff = event->end.cutoff;
	}
}

static void finish(void *self)
{
	struct health_view *view = self;
	struct bee_timeline *timeline = view->timeline;

	bee_gaps_finish(&view->gaps, timeline->end_ns);
	timeline->health->shows_only_unfollowed = shows_only_unfollowed(timeline);
	count_stops(timeline->health, timeline->capture, view->uses.at, view->uses.len);
	bee_unnamed_jit_count(timeline, view->uses.at, view->uses.len,
			      &timeline->health->unnamed_jit);
	bee_vec_free(&view->uses);
	free(view);
}

struct bee_view bee_health_begin(struct bee_timeline *timeline)
{
	struct health_view *view = bee_new(struct health_view);

	free(timeline->health);
	timeline->health = bee_new(struct bee_health);
	view->timeline = timeline;
	view->gaps = (struct bee_gaps){ .on_gap = count_gap, .context = timeline->health };
	return (struct bee_view){ .self = view, .add = add_event, .finish = finish };
}

bool bee_health_has_losses(const struct bee_health *health)
{
	for (size_t kind = 0; kind < BEE_NR_LOSSES; kind++)
		if (health->losses[kind].count || health->losses[kind].unfinished_gaps)
			return true;
	return false;
}

double bee_health_whole_share(const struct bee_health *health)
{
	uint64_t per_mille = health->stops[BEE_STOP_ROOT].stacks * 1000 / health->user_stacks;

	return (double)per_mille / 1000;
}
