// SPDX-License-Identifier: GPL-2.0-or-later
/* Leaves out what only looks like a stall, groups the rest, and finds deadlocks. */
#include "analysis/stalls/judge.h"

#include <ctype.h>

#include "analysis/stalls/phrases.h"

#define MOST_CYCLE 10 /* within the depth of a chain */

static bool waits_for_work(const struct bee_site *site)
{
	return bee_site_is_ordinary(site) && bee_kind_may_bring_work(site->kind);
}

static uint64_t turns_ns(struct bee_past *past, const struct bee_link *lock, uint32_t stack)
{
	uint64_t ns = 0;

	bee_vec_for_each(each, &lock->causes) {
		const struct bee_link *cause = *each;

		if (bee_link_is_lock(cause))
			ns += turns_ns(past, cause, stack);
		else if (cause->step.kind == BEE_CAUSE_BLOCKED && waits_for_work(&cause->site) &&
			 bee_sites_take_turns(&past->sites, stack, cause->step.stack))
			ns += cause->ns;
	}
	return ns;
}

/* For a lock whose holder is not known. It asks what the others did halfway through the wait. */
static bool has_sibling_at_work(struct bee_past *past, const struct bee_link *lock)
{
	uint32_t program = bee_timeline_process_of(past->timeline, lock->thread)->executable;
	uint64_t time_ns = lock->step.start_ns + (lock->step.end_ns - lock->step.start_ns) / 2;

	for (uint32_t thread = 1; thread < past->states.threads.len; thread++) {
		struct bee_step step;
		struct bee_site site;

		if (bee_timeline_process_of(past->timeline, thread)->executable != program ||
		    !bee_past_step_after(past, thread, time_ns, &step) ||
		    step.kind != BEE_CAUSE_BLOCKED || step.start_ns > time_ns)
			continue;
		site = bee_past_site(past, &step);
		if (waits_for_work(&site) &&
		    bee_sites_take_turns(&past->sites, lock->step.stack, step.stack))
			return true;
	}
	return false;
}

/* Whether the thread only queues to be the next that waits for work. */
static bool awaits_its_turn(struct bee_past *past, const struct bee_link *link)
{
	if (!bee_link_is_lock(link))
		return false;
	return link->causes.len ? turns_ns(past, link, link->step.stack) > link->ns / 2 :
				  has_sibling_at_work(past, link);
}

/* The threads of a pool differ only in their numbers. */
static void add_without_digits(struct bee_buf *text, const char *name)
{
	for (; *name; name++)
		if (!isdigit((unsigned char)*name))
			bee_buf_add(text, name, 1);
}

static uint64_t key_of(struct bee_past *past, const struct bee_subject *subject,
		       const struct bee_link *cause)
{
	struct bee_whereabouts place = bee_whereabouts_of(past, cause);
	struct bee_buf text = { 0 };
	uint64_t key;

	bee_add_words(&text, "%u %u %u %u %s ", subject->kind, cause->step.kind,
		      subject->request_kind,
		      subject->kind == BEE_FOUND_DEADLOCK ? subject->thread : 0,
		      bee_buf_text(&place.function));
	add_without_digits(&text, bee_timeline_thread_name(past->timeline, subject->thread));
	/* So do ports and temporary files. The mutexes of one function are one table's, mostly. */
	if (cause->site.kind == BEE_WAIT_FILE_LOCK || cause->step.kind == BEE_CAUSE_THROTTLED)
		bee_buf_add_text(&text, bee_buf_text(&place.object));
	else if (cause->step.kind == BEE_CAUSE_BLOCKED && !bee_link_is_lock(cause))
		add_without_digits(&text, bee_buf_text(&place.object));
	key = bee_hash_bytes(text.at, text.len);
	bee_vec_free(&text);
	bee_whereabouts_free(&place);
	return key;
}

static struct bee_ranked entry_for(const struct bee_judge *judge, const struct bee_subject *subject,
				   const struct bee_chain *chain)
{
	return (struct bee_ranked){
		.key = key_of(judge->past, subject, bee_chain_gist(chain)),
		.merit = bee_ranking_merit(judge->ranking, subject->kind, subject->start_ns,
					   subject->end_ns),
	};
}

static struct bee_chain chain_of(struct bee_past *past, const struct bee_subject *subject,
				 bool is_shallow)
{
	struct bee_chain chain = { .past = past, .is_shallow = is_shallow };

	if (subject->holdings) {
		bee_vec_for_each(held, subject->holdings)
			bee_chain_add(&chain, held->thread, held->start_ns, held->end_ns);
		bee_chain_add_rest(&chain, BEE_CAUSE_QUEUED, subject->queued_ns);
		bee_chain_add_rest(&chain, BEE_CAUSE_UNKNOWN,
				   subject->end_ns - subject->start_ns - chain.root.ns);
	} else {
		bee_chain_add(&chain, subject->thread, subject->start_ns, subject->end_ns);
	}
	bee_chain_complete(&chain);
	return chain;
}

/* Most stalls are only counted, so their waits are followed only once that is known to be of use. */
void bee_judge(const struct bee_judge *judge, const struct bee_subject *subject)
{
	uint64_t most_ns = judge->past->timeline->filter->max_block_ns;
	uint64_t ns = subject->end_ns - subject->start_ns;
	struct bee_chain chain;
	struct bee_ranked entry;
	bool is_finding = true;

	if (!ns || (most_ns && ns + subject->earlier_ns > most_ns))
		return;
	chain = chain_of(judge->past, subject, true);
	entry = entry_for(judge, subject, &chain);
	bee_chain_free(&chain);
	if (bee_ranking_wants(judge->ranking, &entry)) {
		chain = chain_of(judge->past, subject, false);
		is_finding = subject->kind == BEE_FOUND_REQUEST ||
			     !awaits_its_turn(judge->past, bee_chain_gist(&chain));
		entry.finding = is_finding ? bee_tell(&chain, subject) : NULL;
		bee_chain_free(&chain);
	}
	if (is_finding)
		bee_ranking_add(judge->ranking, entry, ns);
}

/* A file lock that a process of several threads holds may be let go by any of them. */
static uint32_t sure_holder(struct bee_past *past, const struct bee_step *step)
{
	uint32_t holder = step->end == BEE_STEP_UNWOKEN ? step->holder : 0;

	if (holder &&
	    past->timeline->capture->waits.at[step->wait].flags & BEE_WAIT_HELD_BY_PROCESS)
		return bee_past_only_thread(past,
					    bee_timeline_process_of(past->timeline, holder)->pid);
	return holder;
}

static struct bee_link *link_to(struct bee_past *past, struct bee_link *parent, uint32_t thread,
				const struct bee_step *step)
{
	struct bee_link *link = bee_new(struct bee_link);

	*link = (struct bee_link){ .thread = thread,
				   .depth = parent->depth + 1,
				   .ns = parent->ns,
				   .step = *step,
				   .site = bee_past_site(past, step) };
	bee_vec_push(&parent->causes, link);
	return link;
}

struct cycle {
	uint32_t threads[MOST_CYCLE];
	struct bee_step steps[MOST_CYCLE];
	size_t len, last; /* the one whose wait closed it */
};

static bool find_cycle(struct bee_past *past, struct cycle *cycle)
{
	for (cycle->len = 1;; cycle->len++) {
		uint32_t holder = sure_holder(past, &cycle->steps[cycle->len - 1]);

		if (holder == cycle->threads[0])
			return true;
		if (!holder || cycle->len == MOST_CYCLE ||
		    !bee_past_open_step(past, holder, &cycle->steps[cycle->len]))
			return false;
		cycle->threads[cycle->len] = holder;

		uint64_t start_ns = cycle->steps[cycle->len].start_ns;
		uint64_t last_ns = cycle->steps[cycle->last].start_ns;

		if (start_ns > last_ns ||
		    (start_ns == last_ns && holder < cycle->threads[cycle->last]))
			cycle->last = cycle->len;
	}
}

void bee_judge_cycle(const struct bee_judge *judge, uint32_t thread, const struct bee_step *step,
		     bool is_ending)
{
	struct cycle cycle = { .threads = { thread }, .steps = { *step } };
	struct bee_chain chain = { .past = judge->past };
	struct bee_link *link = &chain.root;
	struct bee_ranked entry;
	struct bee_subject subject = { .kind = BEE_FOUND_DEADLOCK,
				       .end_ns = step->end_ns,
				       .is_unended = !is_ending };

	if (!find_cycle(judge->past, &cycle) || (cycle.last && !is_ending))
		return;
	subject.thread = cycle.threads[cycle.last];
	subject.start_ns = cycle.steps[cycle.last].start_ns;
	subject.is_clipped = subject.start_ns <= judge->past->timeline->start_ns;
	if (subject.start_ns + judge->least_ns > subject.end_ns)
		return;
	chain.root.ns = subject.end_ns - subject.start_ns;
	for (size_t i = 0; i < cycle.len; i++) {
		size_t index = (cycle.last + i) % cycle.len;

		link = link_to(judge->past, link, cycle.threads[index], &cycle.steps[index]);
	}
	entry = entry_for(judge, &subject, &chain);
	if (bee_ranking_wants(judge->ranking, &entry))
		entry.finding = bee_tell(&chain, &subject);
	bee_ranking_add(judge->ranking, entry, chain.root.ns);
	bee_chain_free(&chain);
}
