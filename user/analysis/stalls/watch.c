// SPDX-License-Identifier: GPL-2.0-or-later
/* Joins a thread's intervals into stalls and turns, and hands the long ones to the judge. */
#include "analysis/stalls/watch.h"

/* A loop in which more than one turn in so many sleeps was made that way. */
#define RARE_TURNS 4

static void end_stall(struct bee_watch *watch, const struct bee_judge *judge)
{
	uint64_t earlier_ns = watch->stall.earlier_ns;

	if (!watch->stall.thread)
		return;
	if ((watch->held_up_ns && watch->held_up_ns + earlier_ns >= judge->least_ns) ||
	    watch->runnable_ns + earlier_ns >= judge->least_ns * BEE_CPU_WAIT_FACTOR)
		bee_judge(judge, &watch->stall);
	watch->stall.thread = 0;
	watch->may_retry = false;
}

static void extend_stall(struct bee_watch *watch, const struct bee_interval *interval)
{
	if (!watch->stall.thread) {
		watch->stall = (struct bee_subject){ .kind = BEE_FOUND_STALL,
						     .thread = interval->thread,
						     .start_ns = interval->start_ns,
						     .earlier_ns = interval->earlier_ns,
						     .is_clipped = interval->is_clipped,
						     .stack = interval->stack };
		watch->wait = interval->wait;
		watch->held_up_ns = watch->runnable_ns = 0;
	}
	watch->stall.end_ns = interval->end_ns;
	watch->stall.is_unended = interval->ending != BEE_ENDED;
	if (bee_waits_for_cpu(interval))
		watch->runnable_ns += interval->end_ns - interval->start_ns;
	else
		watch->held_up_ns += interval->end_ns - interval->start_ns;
}

/* Of a wait whose start was not seen, only some kinds are sure to be no wait for work. */
static bool holds_up(const struct bee_interval *interval, const struct bee_site *site)
{
	if (bee_site_is_ordinary(site))
		return false;
	return !interval->is_clipped || site->role == BEE_ROLE_LOCK ||
	       interval->state == BEE_THREAD_UNINTERRUPTIBLE || site->kind == BEE_WAIT_FILE ||
	       site->kind == BEE_WAIT_FAULT || interval->earlier_ns;
}

static void add_block(struct bee_watch *watch, const struct bee_judge *judge,
		      const struct bee_interval *interval, const struct bee_site *site)
{
	if (!watch->may_retry || watch->stall.stack != interval->stack ||
	    !bee_may_be_same_wait(watch->wait, interval->wait))
		end_stall(watch, judge);
	if (!holds_up(interval, site))
		return;
	extend_stall(watch, interval);
	watch->may_retry = site->role == BEE_ROLE_LOCK && !interval->waker.thread &&
			   interval->waker.context != BEE_WAKE_UNKNOWN;
}

static void end_turn(struct bee_watch *watch, const struct bee_judge *judge,
		     struct bee_subject subject)
{
	uint64_t ns = subject.end_ns - BEE_MIN(watch->turn_start_ns, subject.end_ns);
	bool is_sleepy = watch->turn_asleep_ns > ns / 2;

	if (!watch->turn_start_ns)
		return;
	subject.kind = BEE_FOUND_BUSY_LOOP;
	subject.start_ns = watch->turn_start_ns;
	watch->turn_start_ns = 0;
	watch->nr_sleepy_turns += is_sleepy;
	if (ns >= watch->turn_runnable_ns + judge->least_ns &&
	    (!is_sleepy || watch->nr_sleepy_turns <= watch->nr_polls / RARE_TURNS))
		bee_judge(judge, &subject);
}

static void begin_turn(struct bee_watch *watch, uint64_t time_ns)
{
	watch->turn_start_ns = time_ns;
	watch->turn_runnable_ns = watch->turn_asleep_ns = 0;
}

/* A turn lies between two polls at one place. */
static void add_poll(struct bee_watch *watch, const struct bee_judge *judge,
		     const struct bee_interval *interval, const struct bee_site *site)
{
	if (site->callers != watch->poll) {
		watch->poll = site->callers;
		watch->nr_polls = watch->nr_sleepy_turns = 0;
	} else {
		end_turn(watch, judge,
			 (struct bee_subject){ .thread = interval->thread,
					       .end_ns = interval->start_ns });
	}
	watch->nr_polls++;
	begin_turn(watch, interval->end_ns);
}

static void add_to_turn(struct bee_watch *watch, const struct bee_interval *interval,
			const struct bee_site *site)
{
	if (interval->activity == BEE_BLOCKED && bee_site_is_ordinary(site))
		watch->turn_asleep_ns += interval->end_ns - interval->start_ns;
	if (interval->activity == BEE_BLOCKED || interval->activity == BEE_RUNNING)
		return;
	/* The turn starts when the thread is back from its poll. */
	if (watch->turn_start_ns == interval->start_ns)
		watch->turn_start_ns = interval->end_ns;
	else
		watch->turn_runnable_ns += interval->end_ns - interval->start_ns;
}

void bee_watch_add(struct bee_watch *watch, const struct bee_judge *judge,
		   const struct bee_interval *interval, const struct bee_site *site)
{
	if (interval->activity == BEE_UNKNOWN) {
		end_stall(watch, judge);
		watch->turn_start_ns = 0;
		return;
	}
	if (interval->activity == BEE_BLOCKED)
		add_block(watch, judge, interval, site);
	else if (interval->activity != BEE_RUNNING)
		extend_stall(watch, interval);
	else if (interval->end_ns - interval->start_ns >= BEE_RETRY_NS)
		end_stall(watch, judge);
	if (site->role == BEE_ROLE_POLL)
		add_poll(watch, judge, interval, site);
	else if (watch->turn_start_ns)
		add_to_turn(watch, interval, site);
	if (interval->ending == BEE_ENDED_BY_LOSS)
		bee_watch_end(watch, judge, interval->thread, interval->end_ns);
}

void bee_watch_run(struct bee_watch *watch, const struct bee_judge *judge)
{
	if (!watch->may_retry)
		end_stall(watch, judge);
}

void bee_watch_poll(struct bee_watch *watch, const struct bee_judge *judge, uint32_t thread,
		    const struct bee_site *site)
{
	if (site->callers != watch->poll)
		return;
	end_turn(watch, judge,
		 (struct bee_subject){ .thread = thread, .end_ns = judge->past->now_ns });
	begin_turn(watch, judge->past->now_ns);
}

void bee_watch_end(struct bee_watch *watch, const struct bee_judge *judge, uint32_t thread,
		   uint64_t time_ns)
{
	end_stall(watch, judge);
	/* One poll makes no loop. A thread that now sleeps elsewhere may have left it for good. */
	if (watch->nr_polls > 1 && !watch->turn_asleep_ns)
		end_turn(watch, judge,
			 (struct bee_subject){
				 .thread = thread, .end_ns = time_ns, .is_unended = true });
	watch->turn_start_ns = 0;
}
