// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A slice for each wait, under its thread, with the stack that it waited in and the one that woke
 * it. They are text: importers before v53 refuse a callstack on a slice.
 */
#include "analysis/timeline/waits.h"
#include "analysis/views/stack_text.h"
#include "analysis/views/time_views.h"
#include "base/text.h"
#include "export/perfetto/trace.h"

#define NAME_FRAMES 4

static uint32_t intern_and_free(struct bee_trace *trace, uint32_t field, struct bee_buf *text)
{
	uint32_t id = bee_trace_intern(trace, field, text->at, text->len);

	bee_vec_free(text);
	return id;
}

static uint32_t stack_text(struct bee_trace *trace, uint32_t stack)
{
	struct bee_trace_wait_texts *texts = bee_vec_slot(&trace->wait_texts, stack);
	struct bee_buf text = { 0 };

	if (texts->stack || !stack)
		return texts->stack;
	bee_stack_add_text(&text, trace->timeline, stack, "\n");
	return texts->stack = intern_and_free(trace, INTERNED_ANNOTATION_TEXT, &text);
}

/* Such as "fsync of /data/journal: fsync < write_batch < main". */
static uint32_t wait_name(struct bee_trace *trace, const struct bee_interval *interval)
{
	uint64_t key = bee_pair(interval->wait, interval->stack);
	uint32_t name = (uint32_t)bee_map_get(&trace->wait_names, key);
	struct bee_buf text = { 0 }, gist = { 0 };

	if (name)
		return name;
	bee_wait_add_text(&text, trace->timeline, interval->wait, interval->stack);
	bee_stack_add_gist(&gist, trace->timeline, interval->stack, NAME_FRAMES);
	bee_buf_add_text(&text, gist.len ? ": " : "");
	bee_buf_add(&text, gist.at, gist.len);
	bee_vec_free(&gist);
	name = intern_and_free(trace, INTERNED_EVENT_NAME, &text);
	bee_map_put(&trace->wait_names, key, name);
	return name;
}

static uint32_t slice_name(struct bee_trace *trace, const struct bee_interval *interval)
{
	struct bee_trace_wait_texts *texts = bee_vec_slot(&trace->wait_texts, interval->stack);
	bool is_blocked = interval->activity == BEE_BLOCKED;
	uint32_t *name = is_blocked ? &texts->blocked_name : &texts->preempted_name;
	struct bee_buf text = { 0 };

	if (interval->wait && *bee_wait_name(trace->timeline, interval->wait))
		return wait_name(trace, interval);
	if (*name)
		return *name;
	bee_buf_add_text(&text, is_blocked ? "" : "preempted in ");
	bee_stack_add_gist(&text, trace->timeline, interval->stack, NAME_FRAMES);
	bee_buf_add_text(&text, text.len ? "" : "blocked");
	return *name = intern_and_free(trace, INTERNED_EVENT_NAME, &text);
}

static uint32_t throttle_name(struct bee_trace *trace, const struct bee_interval *interval)
{
	struct bee_buf text = { 0 };

	bee_buf_add_text(&text, "throttled in cgroup ");
	bee_buf_add_text(&text, bee_text_clean(&trace->waker_name,
					       bee_capture_text(trace->capture, interval->cgroup)));
	return intern_and_free(trace, INTERNED_EVENT_NAME, &text);
}

static void annotate(struct bee_trace *trace, const char *name, uint32_t field, uint64_t value)
{
	size_t start;

	if (!value)
		return;
	start = bee_trace_begin_annotation(trace, name);
	bee_proto_uint(&trace->buf, field, value);
	bee_proto_end(&trace->buf, start);
}

static void annotate_waker(struct bee_trace *trace, const struct bee_waker *waker)
{
	trace->waker_name.len = 0;
	bee_waker_add_name(&trace->waker_name, trace->timeline, waker);
	annotate(trace, "waker", ANNOTATION_TEXT_ID,
		 bee_trace_intern_text(trace, INTERNED_ANNOTATION_TEXT,
				       bee_buf_text(&trace->waker_name)));
	annotate(trace, "waker_tid", ANNOTATION_UINT,
		 trace->capture->threads.at[waker->thread].tid);
	annotate(trace, "waker_stack", ANNOTATION_TEXT_ID, stack_text(trace, waker->stack));
}

static void annotate_text(struct bee_trace *trace, const char *name, const char *text)
{
	if (*text)
		annotate(trace, name, ANNOTATION_TEXT_ID,
			 bee_trace_intern_text(trace, INTERNED_ANNOTATION_TEXT, text));
}

static void annotate_wait(struct bee_trace *trace, const struct bee_interval *interval)
{
	struct bee_timeline *timeline = trace->timeline;
	const struct bee_wait_info *wait = &trace->capture->waits.at[interval->wait];

	annotate_text(
		trace, "wait_kind",
		bee_wait_kind_name(bee_wait_kind_at(timeline, interval->wait, interval->stack)));
	annotate_text(trace, "wait_call", bee_capture_text(trace->capture, wait->call));
	annotate_text(trace, "wait_object", bee_wait_name(timeline, interval->wait));
	annotate(trace, "peer_pid", ANNOTATION_UINT, wait->peer_pid);
	if (!interval->holder)
		return;
	annotate_text(trace, "holder", bee_timeline_thread_name(timeline, interval->holder));
	annotate(trace, "holder_tid", ANNOTATION_UINT,
		 trace->capture->threads.at[interval->holder].tid);
}

static bool has_slice(const struct bee_interval *interval)
{
	if (interval->activity == BEE_BLOCKED)
		return interval->stack || interval->waker.stack || interval->wait;
	if (interval->activity == BEE_THROTTLED)
		return true;
	return interval->activity == BEE_PREEMPTED && interval->stack &&
	       interval->end_ns > interval->start_ns;
}

void bee_trace_interval(void *context, const struct bee_interval *interval)
{
	struct bee_trace *trace = context;
	struct bee_trace_thread *shown;
	struct bee_track_event made;

	if (!has_slice(interval) || !bee_interval_is_shown(trace->timeline, interval))
		return;
	shown = bee_vec_slot(&trace->threads, interval->thread);
	if (!shown->tid)
		return;
	if (!shown->wait_track)
		shown->wait_track = bee_trace_track(
			trace, bee_trace_thread_track(trace, interval->thread), "Off CPU");
	made = bee_track_event_begin(trace, shown->wait_track, EVENT_TYPE_BEGIN,
				     interval->start_ns);
	bee_proto_uint(&trace->buf, EVENT_NAME_ID,
		       interval->activity == BEE_THROTTLED ? throttle_name(trace, interval) :
							     slice_name(trace, interval));
	annotate(trace, "stack", ANNOTATION_TEXT_ID, stack_text(trace, interval->stack));
	if (interval->wait)
		annotate_wait(trace, interval);
	if (interval->waker.is_known)
		annotate_waker(trace, &interval->waker);
	bee_track_event_end(trace, &made);
	bee_trace_end_slice(trace, shown->wait_track, interval->end_ns);
}
