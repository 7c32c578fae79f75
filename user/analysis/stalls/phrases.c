// SPDX-License-Identifier: GPL-2.0-or-later
/* Says where a link's time went. */
#include "analysis/stalls/phrases.h"

#include <stdarg.h>
#include <time.h>

#include "analysis/stalls/chain.h"
#include "analysis/timeline/waits.h"
#include "base/cgroup_name.h"
#include "base/text.h"

#define MOST_CALLERS 3
#define GIST_FUNCTIONS 16
#define NEARLY_ALL 0.9

void bee_add_words(struct bee_buf *text, const char *format, ...)
{
	va_list args;
	int size;

	va_start(args, format);
	size = vsnprintf(NULL, 0, format, args);
	va_end(args);
	bee_vec_reserve(text, text->len + (size_t)size + 1);
	va_start(args, format);
	text->len +=
		(size_t)vsnprintf((char *)text->at + text->len, (size_t)size + 1, format, args);
	va_end(args);
}

static void add_clean(struct bee_buf *text, const char *words)
{
	bee_text_add(text, words, strlen(words));
}

void bee_add_thread(struct bee_buf *text, const struct bee_timeline *timeline, uint32_t thread)
{
	add_clean(text, bee_timeline_thread_name(timeline, thread));
	if (thread)
		bee_add_words(text, " (%u)", timeline->capture->threads.at[thread].tid);
}

void bee_add_clock_time(struct bee_buf *text, const struct bee_timeline *timeline, uint64_t time_ns)
{
	const struct bee_machine *machine = &timeline->capture->machine;
	time_t seconds =
		(time_t)((machine->start_realtime_ns + time_ns - machine->start_ns) / BEE_NS_PER_S);
	struct tm utc;

	if (machine->start_realtime_ns && gmtime_r(&seconds, &utc))
		bee_add_words(text, "%02d:%02d:%02d UTC", utc.tm_hour, utc.tm_min, utc.tm_sec);
	else
		bee_buf_add_text(text, bee_duration(bee_since_start_ns(timeline, time_ns)).text);
}

static void fill_place(struct bee_whereabouts *place, const struct bee_path *path, size_t own)
{
	size_t count = 1;

	if (own >= path->len)
		return;
	while (count < MOST_CALLERS && own + count < path->len &&
	       path->at[own + count].rank == BEE_CODE_OWN && !path->at[own + count].is_unknown &&
	       bee_name_has_word(path->at[own + count - 1].name, "wait"))
		count++;
	add_clean(&place->function, path->at[own].name);
	for (size_t i = 0; i < count; i++) {
		bee_buf_add_text(&place->callers, i ? " < " : "");
		add_clean(&place->callers, path->at[own + i].name);
	}
	bee_path_add_text(&place->stack, path);
	bee_path_add_gist(&place->gist, path, own, GIST_FUNCTIONS);
}

/* What the function at @own has called, if that is a library's or the kernel's and has a name. */
static void add_callee(struct bee_buf *text, const struct bee_path *path, size_t own)
{
	if (own && own < path->len && path->at[own - 1].rank < path->at[own].rank &&
	    path->at[own - 1].rank != BEE_CODE_SCHEDULER && !path->at[own - 1].is_unknown)
		add_clean(text, path->at[own - 1].name);
}

static void add_lock(struct bee_buf *text, struct bee_past *past, const struct bee_link *link)
{
	struct bee_buf name = { 0 };

	if (bee_lock_find(&past->locks, link->step.wait) || !link->site.taker)
		bee_wait_add_name(&name, past->timeline, link->step.wait);
	bee_add_words(text, "%s %s", name.len ? "the" : "a",
		      link->site.taker ? "lock" : bee_wait_kind_name(link->site.kind));
	if (name.len)
		bee_add_words(text, " `%s`", bee_buf_text(&name));
	if (link->site.taker)
		bee_add_words(text, " (%s)", bee_intern_get(&past->sites.texts, link->site.taker));
	bee_vec_free(&name);
}

static void add_cgroup(struct bee_buf *text, const char *path)
{
	struct bee_cgroup_name name = bee_cgroup_name(path);

	bee_buf_add_text(text, *path ? "cgroup " : "its cgroup");
	add_clean(text, path);
	if (*name.text && strcmp(name.text, basename(path))) {
		bee_buf_add_text(text, " (");
		add_clean(text, name.text);
		bee_buf_add_text(text, ")");
	}
}

static void place_wait(struct bee_whereabouts *place, struct bee_past *past,
		       const struct bee_link *link)
{
	struct bee_path path = bee_path_of(past->timeline, link->step.stack);
	size_t own = bee_site_function(&path, &link->site);

	fill_place(place, &path, own);
	if (bee_link_is_lock(link))
		add_lock(&place->object, past, link);
	else
		bee_wait_add_text(&place->object, past->timeline, link->step.wait,
				  link->step.stack);
	if (!place->object.len)
		add_callee(&place->object, &path, own);
	bee_vec_free(&path);
}

struct bee_whereabouts bee_whereabouts_of(struct bee_past *past, const struct bee_link *link)
{
	const struct bee_capture *capture = past->timeline->capture;
	struct bee_whereabouts place = { .is_mixed = false };

	if (link->step.kind == BEE_CAUSE_BLOCKED) {
		place_wait(&place, past, link);
	} else if (link->step.kind == BEE_CAUSE_THROTTLED) {
		add_cgroup(&place.object, bee_capture_text(capture, link->step.other));
	} else if (link->step.kind == BEE_CAUSE_INTERRUPT) {
		add_clean(&place.object, bee_capture_text(capture, link->step.other));
	} else if (link->samples.len) {
		double share;
		struct bee_path path = bee_path_of_most(past->timeline, &link->samples, &share);
		size_t own = bee_path_own(&path, 0);

		fill_place(&place, &path, own);
		add_callee(&place.object, &path, own);
		place.is_mixed = share < NEARLY_ALL;
		bee_vec_free(&path);
	}
	return place;
}

struct bee_whereabouts bee_whereabouts_at(struct bee_timeline *timeline, uint32_t stack)
{
	struct bee_path path = bee_path_of(timeline, stack);
	struct bee_whereabouts place = { .is_mixed = false };

	fill_place(&place, &path, bee_path_own(&path, 0));
	bee_vec_free(&path);
	return place;
}

void bee_whereabouts_free(struct bee_whereabouts *place)
{
	bee_vec_free(&place->function);
	bee_vec_free(&place->callers);
	bee_vec_free(&place->object);
	bee_vec_free(&place->stack);
	bee_vec_free(&place->gist);
}

/* " in fsync, under save", " in save", or nothing. */
static void add_in(struct bee_buf *text, struct bee_whereabouts *place)
{
	if (place->object.len)
		bee_add_words(text, " in %s", bee_buf_text(&place->object));
	if (place->callers.len)
		bee_add_words(text, place->object.len ? ", under %s" : " in %s",
			      bee_buf_text(&place->callers));
}

static void add_running(struct bee_buf *text, struct bee_whereabouts *place)
{
	bee_buf_add_text(text, place->is_mixed ? "running, mostly" : "running");
	add_in(text, place);
}

static void add_blocked(struct bee_buf *text, const struct bee_link *link,
			struct bee_whereabouts *place)
{
	if (link->step.state == BEE_THREAD_STOPPED || link->step.state == BEE_THREAD_TRACED) {
		bee_buf_add_text(text, link->step.state == BEE_THREAD_STOPPED ?
					       "stopped by a signal" :
					       "stopped by a debugger");
	} else if (bee_link_is_lock(link)) {
		bee_add_words(text, "on %s", bee_buf_text(&place->object));
		if (place->function.len)
			bee_add_words(text, ", in %s", bee_buf_text(&place->function));
	} else if (place->object.len) {
		bee_add_words(text, "%s %s", link->site.kind < BEE_WAIT_SEMAPHORE ? "in" : "on a",
			      bee_buf_text(&place->object));
		if (place->callers.len)
			bee_add_words(text, ", under %s", bee_buf_text(&place->callers));
	} else {
		bee_buf_add_text(text, "blocked");
		add_in(text, place);
	}
}

void bee_add_doing(struct bee_buf *text, struct bee_past *past, const struct bee_link *link)
{
	static const char *const plain[BEE_NR_CAUSE_KINDS] = {
		[BEE_CAUSE_RUNNABLE] = "waiting for a CPU",
		[BEE_CAUSE_INTERRUPT] = "in interrupts",
		[BEE_CAUSE_QUEUED] = "queued",
		[BEE_CAUSE_UNKNOWN] = "on what is not known",
		[BEE_CAUSE_OTHER] = "on smaller things",
	};
	struct bee_whereabouts place = bee_whereabouts_of(past, link);

	if (link->step.kind == BEE_CAUSE_RUNNING && !link->thread && !link->is_pooled)
		bee_buf_add_text(text, "idle");
	else if (link->step.kind == BEE_CAUSE_RUNNING)
		add_running(text, &place);
	else if (link->step.kind == BEE_CAUSE_BLOCKED)
		add_blocked(text, link, &place);
	else if (link->step.kind == BEE_CAUSE_UNKNOWN && link->step.state == BEE_THREAD_DEAD)
		bee_buf_add_text(text, "gone, having exited");
	else if (link->step.kind == BEE_CAUSE_THROTTLED)
		bee_add_words(text, "throttled in %s", bee_buf_text(&place.object));
	else
		bee_buf_add_text(text, plain[link->step.kind]);
	if (link->step.kind == BEE_CAUSE_INTERRUPT && place.object.len)
		bee_add_words(text, ", such as %s", bee_buf_text(&place.object));
	bee_whereabouts_free(&place);
}

void bee_add_waiting(struct bee_buf *text, struct bee_past *past, const struct bee_link *link)
{
	struct bee_whereabouts place;

	if (link->step.kind != BEE_CAUSE_BLOCKED) {
		bee_add_doing(text, past, link);
		return;
	}
	place = bee_whereabouts_of(past, link);
	place.function.len = place.callers.len = 0;
	if (place.object.len && !bee_link_is_lock(link) && link->step.state < BEE_THREAD_STOPPED)
		bee_add_words(text, "waiting for %s", bee_buf_text(&place.object));
	else
		add_blocked(text, link, &place);
	bee_whereabouts_free(&place);
}
