// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/timeline/requests.h"

static struct bee_request *held_by(const struct bee_requests *requests, uint32_t thread)
{
	return thread < requests->held.len ? requests->held.at[thread] : NULL;
}

static void on_blocked(void *context, const struct bee_interval *interval)
{
	struct bee_request *request = held_by(context, interval->thread);
	uint64_t start_ns, sum_ns;

	if (!request || !interval->stack)
		return;
	start_ns = BEE_MAX(interval->start_ns, request->held_since_ns);
	if (interval->end_ns <= start_ns)
		return;
	sum_ns = bee_map_get(&request->blocked_ns, interval->stack) + interval->end_ns - start_ns;
	bee_map_put(&request->blocked_ns, interval->stack, sum_ns);
	if (sum_ns > request->worst_stack_ns) {
		request->worst_stack = interval->stack;
		request->worst_stack_ns = sum_ns;
	}
}

void bee_requests_init(struct bee_requests *requests)
{
	bee_splitter_init(&requests->splitter, requests->timeline->start_ns);
	requests->splitter.on_blocked = on_blocked;
	requests->splitter.context = requests;
}

static void leave_scope(struct bee_request *request, uint64_t time_ns)
{
	if (request->inner_depth)
		request->inner_ns += time_ns - request->inner_since_ns;
	request->inner_depth = 0;
}

static void release(struct bee_requests *requests, struct bee_request *request, uint64_t time_ns)
{
	struct bee_interval so_far;

	if (!request || !request->thread)
		return;
	/* Another thread may take the request over while this one sleeps, so count the sleep so far. */
	so_far = *bee_states_now(&requests->splitter.states, request->thread);
	so_far.end_ns = time_ns;
	if (so_far.activity == BEE_BLOCKED)
		on_blocked(requests, &so_far);
	if (requests->on_release)
		requests->on_release(requests->context, request, time_ns);
	leave_scope(request, time_ns);
	request->held_ns += time_ns - request->held_since_ns;
	bee_split_add(&request->split, &request->split_then,
		      bee_splitter_read(&requests->splitter, request->thread, time_ns));
	requests->held.at[request->thread] = NULL;
	request->thread = 0;
}

static void hold(struct bee_requests *requests, struct bee_request *request, uint32_t thread,
		 uint64_t time_ns)
{
	release(requests, held_by(requests, thread), time_ns);
	if (!request)
		return;
	release(requests, request, time_ns);
	*bee_vec_slot(&requests->held, thread) = request;
	request->thread = thread;
	request->held_since_ns = time_ns;
	request->split_then = bee_splitter_read(&requests->splitter, thread, time_ns);
}

static void end(struct bee_requests *requests, struct bee_request *request, uint64_t time_ns,
		bool is_cut)
{
	release(requests, request, time_ns);
	request->end_ns = time_ns;
	request->is_cut = is_cut;
	bee_map_free(&request->blocked_ns);
	requests->on_end(requests->context, request);
	free(request);
}

static void add_phase(struct bee_requests *requests, const struct bee_mark *mark, uint64_t time_ns)
{
	uint32_t process = requests->timeline->capture->threads.at[mark->thread].process;
	struct bee_map *open = bee_vec_slot(&requests->open, process);
	struct bee_request *request = bee_map_get_ptr(open, mark->id);

	if (request && (mark->kind == BEE_PHASE_BEGIN || mark->kind == BEE_PHASE_END)) {
		bee_map_remove(open, mark->id);
		end(requests, request, time_ns, mark->kind == BEE_PHASE_BEGIN);
		request = NULL;
	}
	if (mark->kind == BEE_PHASE_BEGIN &&
	    bee_timeline_shows_thread(requests->timeline, mark->thread)) {
		request = bee_new(struct bee_request);
		*request = (struct bee_request){ mark->id, mark->name, process, mark->thread,
						 .start_ns = time_ns };
		bee_map_put_ptr(open, mark->id, request);
		if (requests->on_begin)
			requests->on_begin(requests->context, request);
	}
	if (mark->kind == BEE_PHASE_PAUSE)
		release(requests, request, time_ns);
	else if (mark->kind != BEE_PHASE_END)
		hold(requests, request, mark->thread, time_ns);
}

static void add_work(struct bee_request *request, const struct bee_event *event)
{
	const struct bee_mark *mark = &event->mark;

	if (event->type == BEE_EVENT_SCOPE_BEGIN && !request->inner_depth) {
		request->inner_depth = mark->depth + 1;
		request->inner_since_ns = event->time_ns;
	} else if (event->type == BEE_EVENT_SCOPE_END && mark->depth < request->inner_depth) {
		leave_scope(request, event->time_ns);
	} else if (event->type == BEE_EVENT_ALLOC) {
		request->allocated_bytes += mark->weight_bytes;
	}
}

static void cut_all(struct bee_requests *requests, uint64_t time_ns)
{
	bee_vec_for_each(open, &requests->open) {
		bee_map_for_each(entry, open)
			end(requests, bee_map_pointer(entry->value), time_ns, true);
		bee_map_free(open);
	}
}

void bee_requests_add(struct bee_requests *requests, const struct bee_event *event)
{
	if (bee_is_mark(event->type)) {
		struct bee_request *request = held_by(requests, event->mark.thread);

		if (event->type == BEE_EVENT_REQUEST && event->mark.thread)
			add_phase(requests, &event->mark, event->time_ns);
		else if (request)
			add_work(request, event);
		return;
	}
	if (event->type == BEE_EVENT_EXIT)
		release(requests, held_by(requests, event->thread), event->time_ns);
	else if (event->type == BEE_EVENT_LOST && event->lost.kind == BEE_LOSS_DAMAGE)
		cut_all(requests, event->time_ns);
	if (requests->timeline->capture->machine.recorded & BEE_RECORDED_SCHED)
		bee_states_add(&requests->splitter.states, event);
}

void bee_requests_finish(struct bee_requests *requests)
{
	cut_all(requests, requests->timeline->end_ns);
	bee_splitter_free(&requests->splitter);
	bee_vec_free(&requests->open);
	bee_vec_free(&requests->held);
}
