// SPDX-License-Identifier: GPL-2.0-or-later
/* Tells a chain's main line in sentences: what happened, and then each cause of the one before. */
#include <inttypes.h>

#include "analysis/stalls/phrases.h"
#include "analysis/stalls/telling.h"
#include "analysis/timeline/scopes.h"
#include "base/text.h"

#define MOST_PARTS 3 /* in one sentence */
#define MOST_THREADS 2 /* that are named as the cause of one wait */
#define LEAST_PART_PERCENT 3
#define LEAST_FOLLOWED_PERCENT 25
#define NEARLY_ALL_PERCENT 95

struct story {
	struct bee_past *past;
	struct bee_timeline *timeline;
	struct bee_finding *finding;
	const struct bee_subject *subject;
	const struct bee_link *gist;
	uint64_t whole_ns;
	struct bee_buf text;
};

static bool has_share(uint64_t ns, uint64_t whole_ns, unsigned int percent)
{
	return (double)ns * 100 >= (double)whole_ns * percent;
}

static void end_sentence(struct story *s)
{
	bee_buf_add_text(&s->text, ".");
	bee_vec_push(&s->finding->sentences, bee_finding_keep(s->finding, &s->text));
}

static bool have_one_thread(const struct bee_link *one, const struct bee_link *other)
{
	return one->thread == other->thread && one->is_pooled == other->is_pooled;
}

/* "790 ms in fsync, and 45 ms throttled": @link's largest causes, or those of @like's thread. */
static void add_parts(struct story *s, const struct bee_link *link, const struct bee_link *like)
{
	const struct bee_link *parts[MOST_PARTS];
	size_t count = 0;

	bee_vec_for_each(cause, &link->causes)
		if (count < MOST_PARTS && (!like || have_one_thread(*cause, like)) &&
		    (!count || has_share((*cause)->ns, link->ns, LEAST_PART_PERCENT)))
			parts[count++] = *cause;
	for (size_t i = 0; i < count; i++) {
		const char *joint = count > 2 ? "; " : ", ";

		bee_add_words(&s->text, "%s%s%s ", i ? joint : "",
			      i && i == count - 1 ? "and " : "", bee_duration(parts[i]->ns).text);
		bee_add_doing(&s->text, s->past, parts[i]);
	}
}

static uint64_t time_of_thread(const struct bee_link *link, const struct bee_link *like)
{
	uint64_t ns = 0;

	bee_vec_for_each(cause, &link->causes)
		ns += have_one_thread(*cause, like) ? (*cause)->ns : 0;
	return ns;
}

/* A file lock's holder is a process, of which only the main thread is followed. */
static bool stands_for_process(struct story *s, const struct bee_link *wait, uint32_t thread)
{
	return s->timeline->capture->waits.at[wait->step.wait].flags & BEE_WAIT_HELD_BY_PROCESS &&
	       wait->step.end != BEE_STEP_WOKEN_BY_THREAD &&
	       !bee_past_only_thread(s->past, bee_timeline_process_of(s->timeline, thread)->pid);
}

/* @is_plain says that the sentence before has just named the wait, and no other. */
static void add_lead(struct story *s, const struct bee_link *wait, bool is_plain)
{
	if (bee_link_is_lock(wait))
		bee_buf_add_text(&s->text, is_plain ? "It was held" : "That lock was held");
	else if (wait->site.kind == BEE_WAIT_SOCKET || wait->site.kind == BEE_WAIT_PIPE)
		bee_buf_add_text(&s->text, "The other end was held");
	else
		bee_buf_add_text(&s->text, "That wait was caused");
}

static void tell_thread(struct story *s, const struct bee_link *wait, const struct bee_link *cause,
			bool is_plain)
{
	uint64_t ns = time_of_thread(wait, cause);

	add_lead(s, wait, is_plain);
	if (!has_share(ns, wait->ns, NEARLY_ALL_PERCENT))
		bee_add_words(&s->text, " for %s", bee_duration(ns).text);
	bee_buf_add_text(&s->text, " by ");
	if (cause->is_pooled)
		bee_buf_add_text(&s->text, "many threads in turn");
	else
		bee_add_thread(&s->text, s->timeline, cause->thread);
	bee_buf_add_text(&s->text, !cause->is_pooled && stands_for_process(s, wait, cause->thread) ?
					   ", whose main thread spent " :
					   ", which spent ");
	add_parts(s, wait, cause);
	end_sentence(s);
}

static void tell_hog(struct story *s, const struct bee_link *hog)
{
	bee_add_words(&s->text, "The CPU was held for %s by ", bee_duration(hog->ns).text);
	bee_add_thread(&s->text, s->timeline, hog->thread);
	bee_buf_add_text(&s->text, ", ");
	bee_add_doing(&s->text, s->past, hog);
	end_sentence(s);
}

/* Names the threads that @wait was for. Gives the largest cause of the last one named, or NULL. */
static const struct bee_link *tell_threads(struct story *s, const struct bee_link *wait,
					   bool is_plain)
{
	const struct bee_link *named[MOST_THREADS];
	size_t count = 0;

	bee_vec_for_each(each, &wait->causes) {
		const struct bee_link *cause = *each;

		if (count < MOST_THREADS && (cause->thread || cause->is_pooled) &&
		    (!count || !have_one_thread(cause, named[0])) &&
		    has_share(time_of_thread(wait, cause), wait->ns,
			      count ? LEAST_FOLLOWED_PERCENT : LEAST_PART_PERCENT))
			named[count++] = cause;
	}
	/* The one whose story goes on comes last. */
	if (count == 2 && named[0]->causes.len) {
		const struct bee_link *first = named[0];

		named[0] = named[1];
		named[1] = first;
	}
	for (size_t i = 0; i < count; i++)
		if (wait->step.kind == BEE_CAUSE_RUNNABLE)
			tell_hog(s, named[i]);
		else
			tell_thread(s, wait, named[i], is_plain);
	return count ? named[count - 1] : NULL;
}

static void tell_idle_cpu(struct story *s, const struct bee_link *wait)
{
	const struct bee_link *cause = bee_link_main_cause(wait);

	if (wait->step.kind != BEE_CAUSE_RUNNABLE || cause->thread ||
	    cause->step.kind != BEE_CAUSE_RUNNING)
		return;
	bee_add_words(&s->text, "The CPU ran no thread for %s of that",
		      bee_duration(cause->ns).text);
	end_sentence(s);
}

static int priority_of(const struct story *s, const struct bee_link *link)
{
	return s->timeline->capture->threads.at[link->thread].priority;
}

static void tell_inversion(struct story *s, const struct bee_link *lock,
			   const struct bee_link *wait)
{
	const struct bee_link *hog = bee_link_main_cause(wait);

	if (!lock || wait->step.kind != BEE_CAUSE_RUNNABLE || !hog->thread ||
	    priority_of(s, hog) <= priority_of(s, lock) ||
	    priority_of(s, hog) >= priority_of(s, wait))
		return;
	bee_buf_add_text(&s->text, "This is a priority inversion: ");
	bee_add_thread(&s->text, s->timeline, hog->thread);
	bee_buf_add_text(&s->text, " outranks the lock's holder, but not ");
	bee_add_thread(&s->text, s->timeline, lock->thread);
	end_sentence(s);
}

static void tell_no_holder(struct story *s, const struct bee_link *lock)
{
	uint32_t flags = s->timeline->capture->waits.at[lock->step.wait].flags;

	bee_buf_add_text(
		&s->text,
		flags & BEE_WAIT_ABANDONED ?
			"The lock's holder is gone: it has exited, or was left behind by a fork" :
			"The lock's holder is not known");
	if (flags & BEE_WAIT_KEEPS_NO_OWNER)
		bee_buf_add_text(
			&s->text,
			": musl's default mutex keeps none, but one of type PTHREAD_MUTEX_ERRORCHECK does");
	end_sentence(s);
}

static void tell_causes(struct story *s, const struct bee_link *wait, bool is_plain)
{
	const struct bee_link *lock = NULL;

	while (wait && has_share(wait->ns, s->whole_ns, LEAST_FOLLOWED_PERCENT)) {
		const struct bee_link *next;

		if (!wait->causes.len) {
			if (bee_link_is_lock(wait))
				tell_no_holder(s, wait);
			return;
		}
		tell_idle_cpu(s, wait);
		next = tell_threads(s, wait, is_plain);
		tell_inversion(s, lock, wait);
		if (!lock && bee_link_is_lock(wait))
			lock = wait;
		wait = next;
		is_plain = false;
	}
}

/* "840 ms at 14:02:07 UTC" */
static void add_when(struct story *s)
{
	bee_add_words(&s->text, "%s%s at ", s->finding->is_partial ? "at least " : "",
		      bee_duration(s->whole_ns).text);
	bee_add_clock_time(&s->text, s->timeline, s->subject->start_ns);
}

static void end_headline(struct story *s)
{
	bee_buf_add_text(&s->text, ".");
	s->finding->headline = bee_finding_keep(s->finding, &s->text);
}

static void add_function(struct story *s, const char *function)
{
	if (*function)
		bee_add_words(&s->text, ", in %s", function);
}

static void tell_split(struct story *s, const struct bee_link *root)
{
	bee_buf_add_text(&s->text, "It spent ");
	add_parts(s, root, NULL);
	end_sentence(s);
}

static void tell_stall(struct story *s, const struct bee_link *root)
{
	const struct bee_link *cause = bee_link_main_cause(root);
	bool is_plain = has_share(cause->ns, root->ns, NEARLY_ALL_PERCENT);

	bee_add_thread(&s->text, s->timeline, s->subject->thread);
	bee_buf_add_text(&s->text, " stalled ");
	add_when(s);
	add_function(s, s->finding->function);
	bee_buf_add_text(&s->text, ", ");
	bee_add_waiting(&s->text, s->past, s->gist);
	end_headline(s);
	if (!is_plain)
		tell_split(s, root);
	tell_causes(s, cause, is_plain);
}

static void tell_loop(struct story *s, const struct bee_link *root)
{
	struct bee_whereabouts place = bee_whereabouts_of(s->past, s->gist);

	bee_add_thread(&s->text, s->timeline, s->subject->thread);
	bee_buf_add_text(&s->text, " kept its event loop busy for ");
	add_when(s);
	add_function(s, s->finding->function);
	end_headline(s);
	tell_split(s, root);
	tell_causes(s, bee_link_main_cause(root), false);
	if (place.gist.len > place.function.len) {
		bee_add_words(&s->text, "Its stack: %s", bee_buf_text(&place.gist));
		bee_vec_push(&s->finding->sentences, bee_finding_keep(s->finding, &s->text));
	}
	bee_whereabouts_free(&place);
}

static void tell_request(struct story *s, const struct bee_link *root)
{
	const char *kind = bee_mark_name(s->timeline->capture, s->subject->request_kind);

	bee_add_words(&s->text, "Request %" PRIu64 " (", s->subject->request_id);
	bee_text_add(&s->text, kind, strlen(kind));
	bee_buf_add_text(&s->text, ") took ");
	add_when(s);
	bee_buf_add_text(&s->text, ", on ");
	bee_add_thread(&s->text, s->timeline, s->subject->thread);
	end_headline(s);
	tell_split(s, root);
	tell_causes(s, bee_link_main_cause(root), false);
}

/* Each link has one cause, the next in the cycle, except for the last. */
static void tell_deadlock(struct story *s, const struct bee_link *root)
{
	size_t count = 0;

	bee_buf_add_text(&s->text, "Deadlock: ");
	for (const struct bee_link *link = root; link->causes.len; count++) {
		link = link->causes.at[0];
		bee_buf_add_text(&s->text, !count ? "" : link->causes.len ? ", " : " and ");
		bee_add_thread(&s->text, s->timeline, link->thread);
	}
	bee_add_words(&s->text, " waited for %s for ", count > 1 ? "each other" : "itself");
	add_when(s);
	end_headline(s);
	for (const struct bee_link *link = root; link->causes.len;) {
		link = link->causes.at[0];
		bee_add_thread(&s->text, s->timeline, link->thread);
		bee_buf_add_text(&s->text, " waited ");
		bee_add_doing(&s->text, s->past, link);
		bee_buf_add_text(&s->text, ", for ");
		bee_add_thread(&s->text, s->timeline,
			       link->causes.len ? link->causes.at[0]->thread : s->subject->thread);
		end_sentence(s);
	}
}

void bee_tell_sentences(struct bee_finding *finding, const struct bee_chain *chain,
			const struct bee_subject *subject)
{
	static void (*const tellers[BEE_NR_FINDING_KINDS])(struct story *,
							   const struct bee_link *) = {
		[BEE_FOUND_STALL] = tell_stall,
		[BEE_FOUND_BUSY_LOOP] = tell_loop,
		[BEE_FOUND_REQUEST] = tell_request,
		[BEE_FOUND_DEADLOCK] = tell_deadlock,
	};
	struct story s = { .past = chain->past,
			   .timeline = chain->past->timeline,
			   .finding = finding,
			   .subject = subject,
			   .gist = bee_chain_gist(chain),
			   .whole_ns = chain->root.ns };

	tellers[subject->kind](&s, &chain->root);
	if (subject->earlier_ns) {
		bee_add_words(&s.text, "It had begun %s earlier",
			      bee_duration(subject->earlier_ns).text);
		end_sentence(&s);
	}
	if (subject->is_unended) {
		bee_buf_add_text(&s.text, "Its end was not seen");
		end_sentence(&s);
	}
	bee_vec_free(&s.text);
}
