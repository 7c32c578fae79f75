// SPDX-License-Identifier: GPL-2.0-or-later
/* Copies a chain into a finding, which outlasts the capture. */
#include "analysis/stalls/telling.h"

#include "analysis/stalls/phrases.h"
#include "base/text.h"

#define MOST_DRAWN_THREADS 8
#define INTERVALS_PER_THREAD 200
/* A cause smaller than the finding divided by this is not split further. */
#define SPLIT_DIVISOR 100

struct telling {
	struct bee_past *past;
	struct bee_finding *finding;
	uint64_t whole_ns;
	uint32_t drawn[MOST_DRAWN_THREADS];
	size_t nr_drawn;
	struct bee_buf text;
};

const char *bee_finding_keep(struct bee_finding *finding, struct bee_buf *text)
{
	uint32_t id = bee_intern_text(&finding->texts, bee_buf_text(text));

	text->len = 0;
	return bee_intern_get(&finding->texts, id);
}

static const char *thread_name(struct telling *t, uint32_t thread)
{
	bee_text_clean(&t->text, bee_timeline_thread_name(t->past->timeline, thread));
	return bee_finding_keep(t->finding, &t->text);
}

static void note_drawn(struct telling *t, uint32_t thread)
{
	for (size_t i = 0; i < t->nr_drawn; i++)
		if (t->drawn[i] == thread)
			return;
	if (thread && t->nr_drawn < MOST_DRAWN_THREADS)
		t->drawn[t->nr_drawn++] = thread;
}

static const char *cause_text(struct telling *t, const struct bee_link *link)
{
	if (link->thread || link->is_pooled || link->step.kind == BEE_CAUSE_RUNNING) {
		if (link->thread)
			bee_add_thread(&t->text, t->past->timeline, link->thread);
		else
			bee_buf_add_text(&t->text, link->is_pooled ? "Many threads" : "The CPU");
		bee_buf_add_text(&t->text, " spent ");
	}
	bee_add_words(&t->text, "%s ", bee_duration(link->ns).text);
	bee_add_doing(&t->text, t->past, link);
	return bee_finding_keep(t->finding, &t->text);
}

static void add_causes(struct telling *t, const struct bee_link *parent)
{
	const struct bee_timeline *timeline = t->past->timeline;

	bee_vec_for_each(each, &parent->causes) {
		const struct bee_link *link = *each;
		struct bee_whereabouts place = bee_whereabouts_of(t->past, link);
		struct bee_cause cause = {
			.depth = parent->depth,
			.kind = link->step.kind,
			.ns = link->ns,
			.tid = timeline->capture->threads.at[link->thread].tid,
			.pid = bee_timeline_process_of(timeline, link->thread)->pid,
			.thread = link->thread ? thread_name(t, link->thread) : "",
			.function = bee_finding_keep(t->finding, &place.function),
			.object = bee_finding_keep(t->finding, &place.object),
			.stack = bee_finding_keep(t->finding, &place.stack),
		};

		bee_whereabouts_free(&place);
		cause.text = cause_text(t, link);
		bee_vec_push(&t->finding->causes, cause);
		if (link->ns >= t->whole_ns / SPLIT_DIVISOR) {
			note_drawn(t, link->thread);
			add_causes(t, link);
		}
	}
}

/* Steps that are too short to see go into one interval, of the kind that has most of it. */
struct drawing {
	struct bee_finding_interval interval;
	uint64_t ns[BEE_NR_CAUSE_KINDS];
};

static void end_interval(struct telling *t, struct drawing *d)
{
	if (d->interval.end_ns > d->interval.start_ns)
		bee_vec_push(&t->finding->intervals, d->interval);
	d->interval.start_ns = d->interval.end_ns;
	memset(d->ns, 0, sizeof(d->ns));
}

static void draw_step(struct telling *t, struct drawing *d, const struct bee_step *step)
{
	const struct bee_finding *finding = t->finding;
	uint64_t least_ns = (finding->end_ns - finding->start_ns) / INTERVALS_PER_THREAD;
	uint64_t start_ns = bee_since_start_ns(t->past->timeline, step->start_ns);
	uint64_t end_ns = bee_since_start_ns(t->past->timeline, step->end_ns);

	start_ns = BEE_MAX(start_ns, d->interval.end_ns);
	end_ns = BEE_MIN(end_ns, finding->end_ns);
	if (start_ns >= end_ns)
		return;
	if (start_ns > d->interval.end_ns || end_ns - start_ns >= least_ns ||
	    d->interval.end_ns - d->interval.start_ns >= least_ns) {
		end_interval(t, d);
		d->interval.start_ns = start_ns;
	}
	d->interval.end_ns = end_ns;
	d->ns[step->kind] += end_ns - start_ns;
	if (d->ns[step->kind] >= d->ns[d->interval.kind])
		d->interval.kind = step->kind;
}

static void draw_thread(struct telling *t, uint32_t thread, uint64_t start_ns)
{
	const struct bee_thread_steps *kept = bee_steps_of(&t->past->steps, thread);
	struct drawing drawing = { .interval = {
					   .tid = t->past->timeline->capture->threads.at[thread]
							  .tid,
					   .thread = thread_name(t, thread),
					   .start_ns = t->finding->start_ns,
					   .end_ns = t->finding->start_ns,
				   } };
	struct bee_step open;

	for (size_t i = bee_steps_find(kept, start_ns); i < kept->steps.len; i++)
		draw_step(t, &drawing, &kept->steps.at[i]);
	if (bee_past_open_step(t->past, thread, &open))
		draw_step(t, &drawing, &open);
	end_interval(t, &drawing);
}

/* A wait for a CPU has no place, but the stall may say where it began. */
static void set_place(struct telling *t, const struct bee_link *gist, uint32_t stack)
{
	struct bee_whereabouts place = bee_whereabouts_of(t->past, gist);
	struct bee_finding *finding = t->finding;

	finding->object = bee_finding_keep(finding, &place.object);
	if (!place.function.len) {
		bee_whereabouts_free(&place);
		place = bee_whereabouts_at(t->past->timeline, stack);
	}
	finding->function = bee_finding_keep(finding, &place.function);
	finding->stack = bee_finding_keep(finding, &place.stack);
	bee_whereabouts_free(&place);
}

struct bee_finding *bee_tell(const struct bee_chain *chain, const struct bee_subject *subject)
{
	const struct bee_timeline *timeline = chain->past->timeline;
	struct bee_finding *finding = bee_new(struct bee_finding);
	struct telling t = { .past = chain->past, .finding = finding, .whole_ns = chain->root.ns };

	*finding = (struct bee_finding){
		.kind = subject->kind,
		.tid = timeline->capture->threads.at[subject->thread].tid,
		.pid = bee_timeline_process_of(timeline, subject->thread)->pid,
		.start_ns = bee_since_start_ns(timeline, subject->start_ns),
		.end_ns = bee_since_start_ns(timeline, subject->end_ns),
		.earlier_ns = subject->earlier_ns,
		.is_partial = subject->is_clipped || subject->is_unended,
		.is_unended = subject->is_unended,
	};
	finding->thread = thread_name(&t, subject->thread);
	note_drawn(&t, subject->thread);
	add_causes(&t, &chain->root);
	set_place(&t, bee_chain_gist(chain), subject->stack);
	for (size_t i = 0; i < t.nr_drawn; i++)
		draw_thread(&t, t.drawn[i], subject->start_ns);
	bee_tell_sentences(finding, chain, subject);
	bee_vec_free(&t.text);
	return finding;
}
