// SPDX-License-Identifier: GPL-2.0-or-later
/* Applies the report's rules for locks to a sleep that has passed the trigger's limit. */
#include "record/lock_judge.h"

#include "analysis/stalls/lock_paths.h"
#include "base/intern.h"
#include "capture/ordinary_wait.h"

enum answer { NO, YES, NOT_YET };

/* A wait for a lock, up to now. */
struct inquiry {
	struct bee_lock_judge *judge;
	const struct bee_thread *waiter;
	uint32_t holder_tid, program;
	uint64_t since_ns, now_ns;
	bool has_ended;
	uint32_t tried_stack; /* many threads of a pool sleep at one */
};

static enum bee_wait_kind kind_of(const struct bee_thread *thread)
{
	return thread->wait.on ? thread->wait.on->kind : BEE_WAIT_OTHER;
}

static uint32_t program_of(const struct bee_thread *thread)
{
	const char *path = thread->process->details.executable ?: "";

	return (uint32_t)bee_hash_bytes(path, strlen(path));
}

static bool may_await_work(const struct bee_thread *thread)
{
	const struct bee_wait_object *on = thread->wait.on ?: &(struct bee_wait_object){ 0 };

	return thread->wait.is_known && thread->wait.state == BEE_THREAD_SLEEPING &&
	       thread->wait.stack && bee_kind_may_bring_work(on->kind) &&
	       bee_wait_is_ordinary(BEE_THREAD_SLEEPING, on->kind, on->flags, on->name ?: "");
}

static struct bee_work_wait work_wait_of(const struct bee_lock_judge *judge,
					 const struct bee_thread *thread, uint64_t now_ns)
{
	return (struct bee_work_wait){ .tid = thread->tid,
				       .program = program_of(thread),
				       .segment = judge->encoder->segment,
				       .stack = thread->wait.stack,
				       .since_ns = thread->wait.since_ns,
				       .until_ns = now_ns };
}

/* The holder of a pool's lock gets its work just before the next in line is woken. */
static void see_end(void *context, const struct bee_thread *thread, uint64_t time_ns)
{
	struct bee_lock_judge *judge = context;

	if (may_await_work(thread))
		judge->ended[judge->nr_ended++ % BEE_ENDED_WORK_WAITS] =
			work_wait_of(judge, thread, time_ns);
}

static bool find_path(const struct inquiry *inquiry, uint32_t stack, struct bee_path *path,
		      bool *is_in_lock)
{
	struct bee_lock_judge *judge = inquiry->judge;

	if (!bee_stack_names_find(&judge->names, judge->encoder->writer, stack, inquiry->has_ended,
				  path, is_in_lock))
		return false;
	*is_in_lock = *is_in_lock && bee_path_past_lock_takers(path);
	return true;
}

/* Whether @work went on under the lock. A lock's known holder may since have passed it down a line. */
static enum answer is_under_lock(struct inquiry *inquiry, const struct bee_work_wait *work)
{
	struct bee_lock_judge *judge = inquiry->judge;
	uint64_t from_ns = BEE_MAX(work->since_ns, inquiry->since_ns);
	bool is_in_lock;

	if (work->segment != judge->encoder->segment || work->stack == inquiry->tried_stack ||
	    work->program != inquiry->program || work->tid == inquiry->waiter->tid ||
	    work->until_ns <= from_ns || (inquiry->holder_tid && work->tid != inquiry->holder_tid))
		return NO;
	inquiry->tried_stack = work->stack;
	if (!find_path(inquiry, inquiry->waiter->wait.stack, &judge->locking, &is_in_lock) ||
	    !find_path(inquiry, work->stack, &judge->working, &is_in_lock))
		return NOT_YET;
	return !is_in_lock && bee_paths_take_turns(&judge->locking, &judge->working) ? YES : NO;
}

static enum answer awaits_its_turn(struct inquiry *inquiry)
{
	struct bee_lock_judge *judge = inquiry->judge;
	enum answer answer = NO;

	for (size_t i = 0; i < BEE_ENDED_WORK_WAITS && answer == NO; i++)
		answer = is_under_lock(inquiry, &judge->ended[i]);
	bee_map_for_each(entry, &judge->encoder->tasks.threads) {
		const struct bee_thread *other = bee_map_pointer(entry->value);

		if (answer != NO)
			break;
		if (other->wait.stack == inquiry->waiter->wait.stack || !may_await_work(other))
			continue;

		const struct bee_work_wait work = work_wait_of(judge, other, inquiry->now_ns);

		answer = is_under_lock(inquiry, &work);
	}
	return answer;
}

static bool is_held_up(void *context, struct bee_thread *thread, uint64_t time_ns, bool seems_so,
		       bool has_ended)
{
	struct bee_lock_judge *judge = context;
	enum bee_wait_kind kind = kind_of(thread);
	struct inquiry inquiry = { .judge = judge,
				   .waiter = thread,
				   .since_ns = thread->wait.since_ns,
				   .now_ns = time_ns,
				   .has_ended = has_ended };
	bool is_lock = bee_kind_is_lock(kind);

	if (is_lock)
		inquiry.holder_tid = thread->holder_tid;
	else if (bee_kind_may_hide_lock(kind) &&
		 !find_path(&inquiry, thread->wait.stack, &judge->locking, &is_lock))
		return seems_so;
	if (!is_lock)
		return seems_so;
	inquiry.program = program_of(thread);

	enum answer is_turn = awaits_its_turn(&inquiry);

	/* That verdict is dear, and holds for the rest of the wait. */
	thread->wait.has_tripped |= is_turn == YES;
	return is_turn == NO || (is_turn == NOT_YET && has_ended);
}

void bee_lock_judge_start(struct bee_lock_judge *judge, struct bee_encoder *encoder, int urgent_fd)
{
	if (!judge->names.files)
		return;
	judge->names.urgent_fd = urgent_fd;
	judge->encoder = encoder;
	encoder->sleep_judge = (struct bee_sleep_judge){ .is_held_up = is_held_up,
							 .see_end = see_end,
							 .context = judge };
}

void bee_lock_judge_tend(struct bee_lock_judge *judge)
{
	if (judge->encoder)
		bee_stack_names_tend(&judge->names);
}

void bee_lock_judge_stop(struct bee_lock_judge *judge)
{
	if (judge->encoder)
		judge->encoder->sleep_judge = (struct bee_sleep_judge){ 0 };
	bee_stack_names_free(&judge->names);
	bee_vec_free(&judge->locking);
	bee_vec_free(&judge->working);
	*judge = (struct bee_lock_judge){ 0 };
}
