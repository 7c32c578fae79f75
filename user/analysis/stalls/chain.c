// SPDX-License-Identifier: GPL-2.0-or-later
/* Follows wakers, locks' holders and CPUs' holders back through the remembered steps. */
#include "analysis/stalls/chain.h"

#define MOST_DEPTH 12
#define MOST_LINKS 1024
#define MOST_CAUSES 48 /* of one link, while it is built */
#define SHOWN_CAUSES 8
#define MOST_STEPS 50000
#define MOST_GENERATIONS 8
#define TRIFLE_DIVISOR 25
/* Once a link has so many causes, a thread with less than this part of the whole is pooled. */
#define CROWD_CAUSES 6
#define POOL_DIVISOR 50
#define POOL UINT32_MAX /* in place of a thread */

/* A stretch of one thread's time that is being explained, and the wait that led to it. */
struct visit {
	uint32_t thread;
	uint64_t start_ns, end_ns;
	struct bee_link *link; /* that gets the causes */
	const struct visit *outer;
	bool is_brief;
};

static void explain(struct bee_chain *chain, const struct visit *visit);

static uint32_t owner_of(const struct visit *visit)
{
	if (!visit->is_brief || visit->link->causes.len < CROWD_CAUSES)
		return visit->thread;
	bee_vec_for_each(cause, &visit->link->causes)
		if ((*cause)->thread == visit->thread)
			return visit->thread;
	return POOL;
}

static bool is_owned_by(const struct bee_link *link, uint32_t thread)
{
	return thread == (link->is_pooled ? POOL : link->thread);
}

static bool is_alike(const struct bee_link *link, uint32_t thread, const struct bee_step *step,
		     const struct bee_site *site)
{
	if (!is_owned_by(link, thread) || link->step.kind != step->kind)
		return false;
	if (step->kind == BEE_CAUSE_BLOCKED)
		return link->step.wait == step->wait && link->site.callers == site->callers &&
		       link->site.role == site->role;
	if (step->kind == BEE_CAUSE_UNKNOWN)
		return link->step.state == step->state;
	return step->kind != BEE_CAUSE_THROTTLED || link->step.other == step->other;
}

static struct bee_link *add_link(struct bee_chain *chain, struct bee_link *parent, uint32_t thread,
				 const struct bee_step *step)
{
	static const struct bee_step other = { .kind = BEE_CAUSE_OTHER };
	struct bee_site site = { 0 };
	struct bee_link *link;

	if (step->kind == BEE_CAUSE_BLOCKED)
		site = bee_past_site(chain->past, step);
	bee_vec_for_each(cause, &parent->causes)
		if (is_alike(*cause, thread, step, &site))
			return *cause;
	if (step->kind != BEE_CAUSE_OTHER &&
	    (parent->causes.len >= MOST_CAUSES || chain->nr_links >= MOST_LINKS))
		return add_link(chain, parent, 0, &other);
	link = bee_new(struct bee_link);
	*link = (struct bee_link){
		.thread = thread == POOL ? 0 : thread,
		.is_pooled = thread == POOL,
		.depth = parent->depth + 1,
		.step = *step,
		.site = site,
	};
	bee_vec_push(&parent->causes, link);
	chain->nr_links++;
	return link;
}

static void add_plain(struct bee_chain *chain, struct bee_link *parent, uint32_t thread,
		      enum bee_cause_kind kind, uint64_t ns)
{
	if (ns)
		add_link(chain, parent, thread, &(struct bee_step){ .kind = kind })->ns += ns;
}

/* Whether @step may be a wait for the lock of @link, so that its thread cannot be said to hold it. */
static bool may_queue_for(struct bee_past *past, const struct bee_link *link, uint32_t thread,
			  const struct bee_step *step)
{
	const struct bee_wait_info *waits = past->timeline->capture->waits.at;
	struct bee_site site;

	if (!bee_link_is_lock(link) || step->kind != BEE_CAUSE_BLOCKED ||
	    step->state != BEE_THREAD_SLEEPING)
		return false;
	if (bee_lock_find(&past->locks, link->step.wait) && step->wait)
		return step->wait == link->step.wait ||
		       (waits[step->wait].identity &&
			waits[step->wait].identity == waits[link->step.wait].identity);
	site = bee_past_site(past, step);
	/* Its stack was dropped. */
	if (!site.callers && !step->wait)
		return step->stack && step->end == BEE_STEP_WOKEN_BY_THREAD &&
		       bee_timeline_process_of(past->timeline, thread) ==
			       bee_timeline_process_of(past->timeline, link->thread);
	return site.role == BEE_ROLE_LOCK &&
	       (site.callers == link->site.callers || !link->site.callers);
}

/* Finds @thread's last step between the two times in which it may have waited for @link's lock. */
static bool find_queueing(struct bee_past *past, const struct bee_link *link, uint32_t thread,
			  uint64_t start_ns, uint64_t end_ns, struct bee_step *out)
{
	if (!bee_past_step_after(past, thread, end_ns - 1, out))
		return false;
	if (out->start_ns < end_ns && may_queue_for(past, link, thread, out))
		return true;

	const struct bee_thread_steps *kept = bee_steps_of(&past->steps, thread);

	for (size_t i = bee_steps_find(kept, end_ns - 1);
	     i-- && kept->steps.at[i].end_ns > start_ns;) {
		*out = kept->steps.at[i];
		if (may_queue_for(past, link, thread, out))
			return true;
	}
	return false;
}

/* Explains a part of @wait by what @thread did then. A thread is never its own cause. */
static void follow(struct bee_chain *chain, const struct visit *wait, uint32_t thread,
		   uint64_t start_ns, uint64_t end_ns)
{
	struct visit next = { .thread = thread,
			      .start_ns = BEE_MAX(start_ns, wait->start_ns),
			      .end_ns = BEE_MIN(end_ns, wait->end_ns),
			      .link = wait->link,
			      .outer = wait };

	for (const struct visit *outer = wait; outer; outer = outer->outer)
		if (outer->thread == thread)
			return;
	if (!thread || next.start_ns >= next.end_ns)
		return;
	next.is_brief = next.end_ns - next.start_ns < chain->root.ns / POOL_DIVISOR;
	explain(chain, &next);
}

static void follow_cpu(struct bee_chain *chain, const struct visit *wait, uint32_t cpu)
{
	struct bee_past *past = chain->past;
	struct bee_slice slice = { .start_ns = wait->end_ns };

	while (++chain->nr_steps <= MOST_STEPS &&
	       bee_cpu_history_before(&past->cpus, cpu, wait->start_ns, &slice)) {
		struct bee_link *link;

		if (slice.thread == wait->thread)
			continue;
		link = add_link(chain, wait->link, slice.thread,
				&(struct bee_step){ .kind = BEE_CAUSE_RUNNING });
		link->ns += slice.end_ns - slice.start_ns;
		bee_steps_weigh(bee_steps_of(&past->steps, slice.thread), slice.start_ns,
				slice.end_ns, &link->samples);
	}
}

/* The step in which a wait that timed out, and was tried again, came to its end. */
static struct bee_step last_try(struct bee_chain *chain, uint32_t thread, struct bee_step step)
{
	const struct bee_thread_steps *kept = bee_steps_of(&chain->past->steps, thread);
	uint64_t ran_ns = 0;

	for (size_t i = bee_steps_find(kept, step.end_ns);
	     i < kept->steps.len && step.end == BEE_STEP_UNWOKEN && ran_ns < BEE_RETRY_NS; i++) {
		const struct bee_step *next = &kept->steps.at[i];

		chain->nr_steps++;
		if (next->kind == BEE_CAUSE_RUNNING)
			ran_ns += next->end_ns - next->start_ns;
		if (next->kind != BEE_CAUSE_BLOCKED)
			continue;
		if (next->stack != step.stack || !bee_may_be_same_wait(next->wait, step.wait))
			break;
		step = *next;
		ran_ns = 0;
	}
	return step;
}

/* Whoever ended a wait for a lock, or else was last seen to hold it; or 0. */
static uint32_t holder_at_end(const struct bee_step *step)
{
	return step->end == BEE_STEP_WOKEN_BY_THREAD ? step->other : step->holder;
}

/* @holder had the lock at @end_ns. Before its own wait for it, whoever ended that had it, and so on. */
static void follow_queue(struct bee_chain *chain, const struct visit *wait, uint32_t holder,
			 uint64_t start_ns, uint64_t end_ns)
{
	struct bee_step step;

	end_ns = BEE_MIN(end_ns, wait->end_ns);
	while (holder && start_ns < end_ns && ++chain->nr_steps <= MOST_STEPS) {
		if (!find_queueing(chain->past, wait->link, holder, start_ns, end_ns, &step)) {
			follow(chain, wait, holder, start_ns, end_ns);
			return;
		}
		follow(chain, wait, holder, step.end_ns, end_ns);
		end_ns = BEE_MIN(end_ns, step.end_ns);
		step = last_try(chain, holder, step);
		holder = holder_at_end(&step);
	}
}

/* Each release during the wait ends one thread's holding, whichever waiter it woke. */
static void follow_holders(struct bee_chain *chain, const struct visit *wait,
			   const struct bee_step *step)
{
	const struct bee_lock *lock = bee_lock_find(&chain->past->locks, step->wait);
	struct bee_step last = last_try(chain, wait->thread, *step);
	uint64_t from_ns = wait->start_ns;

	for (size_t i = 0; lock && i < lock->releases.len && from_ns < wait->end_ns; i++) {
		struct bee_release release = lock->releases.at[i];

		if (release.time_ns <= from_ns || release.time_ns >= last.end_ns)
			continue;
		follow_queue(chain, wait, release.thread, from_ns, release.time_ns);
		from_ns = release.time_ns;
	}
	follow_queue(chain, wait, holder_at_end(&last), from_ns, wait->end_ns);
}

static bool is_on_loopback(const char *ends)
{
	return strstr(ends, "127.0.0.1:") || strstr(ends, "[::1]");
}

/*
 * The thread that a wait was for, or 0. A kernel thread only passes on what a device has done. A
 * softirq is nobody's, except that a packet over loopback is delivered on its sender's CPU at once.
 */
static uint32_t awaited_thread(struct bee_past *past, const struct bee_step *step)
{
	const struct bee_capture *capture = past->timeline->capture;
	const struct bee_wait_info *info = &capture->waits.at[step->wait];
	const struct bee_process_info *waker = bee_timeline_process_of(past->timeline, step->other);

	if (info->kind == BEE_WAIT_TIMER)
		return 0;
	if (step->other && !(waker->flags & (BEE_PROCESS_KERNEL | BEE_PROCESS_RECORDER))) {
		if (step->end == BEE_STEP_WOKEN_BY_THREAD)
			return step->other;
		if (step->end == BEE_STEP_WOKEN_BY_SOFTIRQ && info->kind == BEE_WAIT_SOCKET &&
		    (info->peer_pid ?
			     info->peer_pid == waker->pid :
			     info->flags & BEE_WAIT_HAS_LOCAL_PEER ||
				     is_on_loopback(bee_capture_text(capture, info->name))))
			return step->other;
	}
	return step->holder ?: bee_past_only_thread(past, info->peer_pid);
}

static void add_step(struct bee_chain *chain, const struct visit *visit,
		     const struct bee_step *step, uint64_t start_ns)
{
	struct visit wait = { .thread = visit->thread,
			      .start_ns = start_ns,
			      .end_ns = BEE_MIN(step->end_ns, visit->end_ns),
			      .link = add_link(chain, visit->link, owner_of(visit), step),
			      .outer = visit };
	struct bee_link *link = wait.link;

	link->ns += wait.end_ns - wait.start_ns;
	if (link->step.kind != step->kind)
		return;
	if (step->end_ns - step->start_ns > link->step.end_ns - link->step.start_ns)
		link->step = *step;
	if (chain->is_shallow || step->end == BEE_STEP_MERGED || link->depth >= MOST_DEPTH ||
	    ++chain->nr_steps > MOST_STEPS)
		return;
	if (step->kind == BEE_CAUSE_RUNNABLE)
		follow_cpu(chain, &wait, step->other);
	else if (bee_link_is_lock(link))
		follow_holders(chain, &wait, step);
	else if (step->kind == BEE_CAUSE_BLOCKED)
		follow(chain, &wait, awaited_thread(chain->past, step), wait.start_ns, wait.end_ns);
}

static void weigh_running(struct bee_chain *chain, const struct visit *visit)
{
	uint32_t owner = owner_of(visit);

	bee_vec_for_each(cause, &visit->link->causes)
		if (is_owned_by(*cause, owner) && (*cause)->step.kind == BEE_CAUSE_RUNNING)
			bee_steps_weigh(bee_steps_of(&chain->past->steps, visit->thread),
					visit->start_ns, visit->end_ns, &(*cause)->samples);
}

/* Before a thread was born, the wait was for its parent. Gives the time from which it lives. */
static uint64_t explain_parent(struct bee_chain *chain, const struct visit *visit)
{
	struct bee_thread_past own = *bee_vec_slot(&chain->past->threads, visit->thread);
	size_t nr_generations = 0;

	if (own.born_ns <= visit->start_ns || !visit->outer)
		return visit->start_ns;
	for (const struct visit *outer = visit; outer && outer->link == visit->link;
	     outer = outer->outer)
		nr_generations++;
	if (nr_generations < MOST_GENERATIONS)
		follow(chain, visit, own.parent, visit->start_ns, own.born_ns);
	return BEE_MIN(own.born_ns, visit->end_ns);
}

/* A thread that exits keeps its mutexes. Gives the time up to which it lives. */
static uint64_t explain_exit(struct bee_chain *chain, const struct visit *visit, uint64_t from_ns)
{
	static const struct bee_step gone = { .kind = BEE_CAUSE_UNKNOWN, .state = BEE_THREAD_DEAD };
	uint64_t died_ns = bee_vec_slot(&chain->past->threads, visit->thread)->died_ns;

	if (!died_ns || BEE_MAX(died_ns, from_ns) >= visit->end_ns)
		return visit->end_ns;
	died_ns = BEE_MAX(died_ns, from_ns);
	add_link(chain, visit->link, owner_of(visit), &gone)->ns += visit->end_ns - died_ns;
	return died_ns;
}

static void explain(struct bee_chain *chain, const struct visit *visit)
{
	uint64_t time_ns = explain_parent(chain, visit), unknown_ns = 0;
	struct bee_step step;

	while (time_ns < visit->end_ns &&
	       bee_past_step_after(chain->past, visit->thread, time_ns, &step) &&
	       step.start_ns < visit->end_ns) {
		unknown_ns += step.start_ns - BEE_MIN(time_ns, step.start_ns);
		add_step(chain, visit, &step, BEE_MAX(time_ns, step.start_ns));
		time_ns = BEE_MIN(step.end_ns, visit->end_ns);
	}
	unknown_ns += explain_exit(chain, visit, time_ns) - time_ns;
	add_plain(chain, visit->link, owner_of(visit), BEE_CAUSE_UNKNOWN, unknown_ns);
	weigh_running(chain, visit);
}

void bee_chain_add(struct bee_chain *chain, uint32_t thread, uint64_t start_ns, uint64_t end_ns)
{
	if (start_ns >= end_ns)
		return;
	chain->root.ns += end_ns - start_ns;
	explain(chain, &(struct visit){ .thread = thread,
					.start_ns = start_ns,
					.end_ns = end_ns,
					.link = &chain->root });
}

void bee_chain_add_rest(struct bee_chain *chain, enum bee_cause_kind kind, uint64_t ns)
{
	chain->root.ns += ns;
	add_plain(chain, &chain->root, 0, kind, ns);
}

static void free_causes(struct bee_link *link, size_t nr_kept)
{
	while (link->causes.len > nr_kept) {
		struct bee_link *cause = link->causes.at[--link->causes.len];

		free_causes(cause, 0);
		bee_vec_free(&cause->causes);
		bee_map_free(&cause->samples);
		free(cause);
	}
}

static int compare_links(const void *left, const void *right)
{
	const struct bee_link *a = *(struct bee_link *const *)left;
	const struct bee_link *b = *(struct bee_link *const *)right;
	int order = BEE_COMPARE(b->ns, a->ns);

	order = order ? order : BEE_COMPARE(a->step.kind, b->step.kind);
	order = order ? order : BEE_COMPARE(a->thread, b->thread);
	return order ? order : BEE_COMPARE(a->step.start_ns, b->step.start_ns);
}

static uint64_t sum_causes(const struct bee_link *link)
{
	uint64_t ns = 0;

	bee_vec_for_each(cause, &link->causes)
		ns += (*cause)->ns;
	return ns;
}

/* Of the causes that are too small to be shown, a pool that is shown takes those like it. */
static void pool_the_rest(const struct bee_link *link)
{
	for (size_t i = SHOWN_CAUSES; i < link->causes.len; i++) {
		const struct bee_link *small = link->causes.at[i];

		for (size_t shown = 0; small->thread && shown < SHOWN_CAUSES; shown++)
			if (is_alike(link->causes.at[shown], POOL, &small->step, &small->site))
				link->causes.at[shown]->ns += small->ns;
	}
}

static void complete(struct bee_chain *chain, struct bee_link *link)
{
	if (!link->causes.len)
		return;
	chain->nr_links = 0;
	add_plain(chain, link, 0, BEE_CAUSE_UNKNOWN, link->ns - sum_causes(link));
	bee_vec_sort(&link->causes, compare_links);
	pool_the_rest(link);
	free_causes(link, SHOWN_CAUSES);
	add_plain(chain, link, 0, BEE_CAUSE_OTHER, link->ns - sum_causes(link));
	bee_vec_sort(&link->causes, compare_links);
	bee_vec_for_each(cause, &link->causes)
		complete(chain, *cause);
}

void bee_chain_complete(struct bee_chain *chain)
{
	complete(chain, &chain->root);
}

const struct bee_link *bee_chain_gist(const struct bee_chain *chain)
{
	const struct bee_link *root = &chain->root;

	if (root->causes.len > 1 && root->causes.at[0]->step.kind == BEE_CAUSE_RUNNABLE &&
	    root->causes.at[1]->ns >= root->ns / TRIFLE_DIVISOR)
		return root->causes.at[1];
	return bee_link_main_cause(root);
}

void bee_chain_free(struct bee_chain *chain)
{
	free_causes(&chain->root, 0);
	bee_vec_free(&chain->root.causes);
}
