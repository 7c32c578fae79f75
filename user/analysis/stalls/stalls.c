// SPDX-License-Identifier: GPL-2.0-or-later
/* Feeds the past, each thread's watch and the requests, and lists what they have found. */
#include "analysis/stalls/stalls.h"

#include "analysis/stalls/watch.h"
#include "analysis/timeline/requests.h"

#define LEAST_STALL_NS (10 * BEE_NS_PER_MS)
#define MOST_HOLDINGS 64 /* of one request */

struct bee_stalls {
	struct bee_past past;
	struct bee_requests requests;
	BEE_VEC(struct bee_watch) watches; /* by thread */
	struct bee_ranking ended, unended;
	struct bee_judge judge; /* for what has ended */
	struct bee_finding_list list;
};

static void on_interval(void *context, const struct bee_interval *interval,
			const struct bee_site *site)
{
	struct bee_stalls *stalls = context;
	struct bee_watch *watch = bee_vec_slot(&stalls->watches, interval->thread);

	if (!bee_past_is_subject(&stalls->past, interval)) {
		if (watch->stall.thread || watch->turn_start_ns)
			*watch = (struct bee_watch){ 0 };
		return;
	}
	/* A deadlock can end by a timeout or a signal. */
	if (site->role == BEE_ROLE_LOCK &&
	    interval->end_ns - interval->start_ns >= stalls->judge.least_ns) {
		const struct bee_thread_steps *kept =
			bee_steps_of(&stalls->past.steps, interval->thread);

		if (kept->steps.len)
			bee_judge_cycle(&stalls->judge, interval->thread,
					&kept->steps.at[kept->steps.len - 1], true);
	}
	bee_watch_add(watch, &stalls->judge, interval, site);
}

static void on_release(void *context, struct bee_request *request, uint64_t time_ns)
{
	struct bee_holdings *held = bee_map_pointer(request->cookie) ?:
								       bee_new(struct bee_holdings);

	(void)context;
	request->cookie = (uintptr_t)held;
	if (held->len < MOST_HOLDINGS)
		bee_vec_push(held, (struct bee_holding){ .thread = request->thread,
							 .start_ns = request->held_since_ns,
							 .end_ns = time_ns });
}

static void judge_request(struct bee_stalls *stalls, const struct bee_request *request,
			  const struct bee_holdings *held)
{
	struct bee_subject subject = { .kind = BEE_FOUND_REQUEST,
				       .start_ns = request->start_ns,
				       .end_ns = request->end_ns,
				       .request_kind = request->kind,
				       .request_id = request->id,
				       .queued_ns = bee_request_queued_ns(request),
				       .holdings = held };
	uint64_t longest_ns = 0;

	bee_vec_for_each(holding, held) {
		if (holding->end_ns - holding->start_ns >= longest_ns) {
			longest_ns = holding->end_ns - holding->start_ns;
			subject.thread = holding->thread;
		}
	}
	bee_judge(&stalls->judge, &subject);
}

static void on_request_end(void *context, struct bee_request *request)
{
	struct bee_stalls *stalls = context;
	struct bee_holdings *held = bee_map_pointer(request->cookie);

	if (!held)
		return;
	if (!request->is_cut && request->end_ns - request->start_ns >= stalls->judge.least_ns)
		judge_request(stalls, request, held);
	bee_vec_free(held);
	free(held);
}

struct bee_stalls *bee_stalls_create(struct bee_timeline *timeline, enum bee_stall_order order)
{
	struct bee_stalls *stalls = bee_new(struct bee_stalls);

	stalls->past = (struct bee_past){ .timeline = timeline,
					  .on_interval = on_interval,
					  .context = stalls };
	bee_past_init(&stalls->past);
	stalls->requests = (struct bee_requests){ .timeline = timeline,
						  .on_end = on_request_end,
						  .on_release = on_release,
						  .context = stalls };
	bee_requests_init(&stalls->requests);
	stalls->ended.order = stalls->unended.order = order;
	stalls->judge = (struct bee_judge){
		.past = &stalls->past,
		.ranking = &stalls->ended,
		.least_ns = timeline->filter->min_block_ns ?: LEAST_STALL_NS,
	};
	return stalls;
}

void bee_stalls_destroy(struct bee_stalls *stalls)
{
	if (!stalls)
		return;
	bee_requests_finish(&stalls->requests);
	bee_past_free(&stalls->past);
	bee_ranking_clear(&stalls->ended);
	bee_ranking_clear(&stalls->unended);
	bee_vec_free(&stalls->watches);
	bee_vec_free(&stalls->list);
	free(stalls);
}

static void add_switch(struct bee_stalls *stalls, const struct bee_event *event)
{
	uint32_t state = event->sched_switch.state;

	bee_watch_run(bee_vec_slot(&stalls->watches, event->sched_switch.next), &stalls->judge);
	if (state == BEE_THREAD_DEAD || state == BEE_THREAD_ZOMBIE) {
		struct bee_watch *watch = bee_vec_slot(&stalls->watches, event->thread);

		/* What a program does between its last poll and its end is no turn of its loop. */
		watch->turn_start_ns = 0;
		bee_watch_end(watch, &stalls->judge, event->thread, event->time_ns);
	}
}

/* A loop that always has work never sleeps, and is seen to poll only by its samples. */
static void add_sample(struct bee_stalls *stalls, const struct bee_event *event)
{
	struct bee_watch *watch = bee_vec_slot(&stalls->watches, event->thread);
	struct bee_site site;

	if (!watch->turn_start_ns)
		return;
	site = bee_site_of(&stalls->past.sites, BEE_THREAD_SLEEPING, 0, event->sample.stack);
	if (site.role == BEE_ROLE_POLL)
		bee_watch_poll(watch, &stalls->judge, event->thread, &site);
}

void bee_stalls_add(struct bee_stalls *stalls, const struct bee_event *event)
{
	bee_past_add(&stalls->past, event);
	if (event->type == BEE_EVENT_SWITCH)
		add_switch(stalls, event);
	else if (event->type == BEE_EVENT_SAMPLE)
		add_sample(stalls, event);
	/* The requests need not follow the threads' states a second time. */
	else if (event->type == BEE_EVENT_REQUEST || event->type == BEE_EVENT_EXIT ||
		 event->type == BEE_EVENT_LOST)
		bee_requests_add(&stalls->requests, event);
}

/* On a copy of the watch, since the interval may yet go on. */
static void judge_unended(struct bee_stalls *stalls, const struct bee_judge *judge, uint32_t thread)
{
	struct bee_past *past = &stalls->past;
	struct bee_interval now = *bee_states_now(&past->states, thread);
	struct bee_watch watch = *bee_vec_slot(&stalls->watches, thread);
	struct bee_site site = { 0 };
	struct bee_step step;

	if (!bee_past_open_step(past, thread, &step) || !bee_past_is_subject(past, &now))
		return;
	now.end_ns = step.end_ns;
	now.ending = BEE_UNENDED;
	if (now.activity == BEE_BLOCKED) {
		site = bee_past_site(past, &step);
		bee_judge_cycle(judge, thread, &step, false);
	}
	bee_watch_add(&watch, judge, &now, &site);
	bee_watch_end(&watch, judge, thread, now.end_ns);
}

const struct bee_finding_list *bee_stalls_list(struct bee_stalls *stalls, uint64_t now_ns)
{
	struct bee_judge judge = stalls->judge;

	judge.ranking = &stalls->unended;
	bee_ranking_clear(&stalls->unended);
	stalls->past.now_ns = BEE_MAX(stalls->past.now_ns, now_ns);
	for (uint32_t thread = 1; thread < stalls->past.states.threads.len; thread++)
		judge_unended(stalls, &judge, thread);
	bee_ranking_list(&stalls->ended, &stalls->unended, &stalls->list);
	return &stalls->list;
}

void bee_stalls_finish(struct bee_stalls *stalls, struct bee_report *report)
{
	bee_stalls_list(stalls, stalls->past.timeline->end_ns);
	bee_vec_for_each(finding, &stalls->list)
		bee_vec_push(&report->findings, *finding);
	bee_ranking_hand_over(&stalls->ended, &stalls->list);
	bee_ranking_hand_over(&stalls->unended, &stalls->list);
	bee_past_count_unended(&stalls->past);
	bee_locks_report(&stalls->past.locks, report);
	bee_stalls_destroy(stalls);
}
