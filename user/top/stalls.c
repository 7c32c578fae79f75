// SPDX-License-Identifier: GPL-2.0-or-later
/* Joins the findings of searches that overlap in time into one list, and shows it. */
#include "top/stalls.h"

#include "base/map.h"
#include "top/clock_text.h"

#define MAX_STALLS 200

static void free_stall(struct bee_listed_stall *stall)
{
	free(stall->thread);
	free(stall->cause);
	free(stall->story);
}

static char *story_of(const struct bee_finding *finding)
{
	struct bee_buf text = { 0 };

	bee_buf_add_text(&text, finding->headline);
	bee_buf_add_text(&text, "\n");
	bee_vec_for_each(sentence, &finding->sentences) {
		bee_buf_add_text(&text, *sentence);
		bee_buf_add_text(&text, "\n");
	}
	bee_buf_add_text(&text, "\n");
	bee_vec_for_each(cause, &finding->causes) {
		for (uint32_t depth = 0; depth < cause->depth; depth++)
			bee_buf_add_text(&text, "  ");
		bee_buf_add_text(&text, "- ");
		bee_buf_add_text(&text, cause->text);
		bee_buf_add_text(&text, "\n");
	}
	if (*finding->stack) {
		bee_buf_add_text(&text, "\nIts stack: ");
		bee_buf_add_text(&text, finding->stack);
	}
	return bee_buf_text(&text);
}

/* "handle_order: mutex cache_lock" */
static char *cause_of(const struct bee_finding *finding)
{
	const char *what = finding->object;

	if (!*what)
		what = finding->kind == BEE_FOUND_STALL && finding->causes.len ?
			       bee_cause_kind_names[finding->causes.at[0].kind] :
			       bee_finding_kind_names[finding->kind];
	return bee_format("%s%s%s", finding->function, *finding->function ? ": " : "", what);
}

static struct bee_listed_stall stall_of(const struct bee_finding *finding,
					struct bee_searched_time searched)
{
	struct bee_listed_stall stall = {
		.kind = finding->kind,
		.tid = finding->tid,
		.start_ns = searched.zero_ns + finding->start_ns - finding->earlier_ns,
		.end_ns = searched.zero_ns + finding->end_ns,
		.told_ns = finding->end_ns - finding->start_ns,
		.thread = bee_format("%s (%u)", finding->thread, finding->tid),
		.cause = cause_of(finding),
		.story = story_of(finding),
	};

	stall.start_realtime_ns = stall.start_ns + searched.to_realtime_ns;
	stall.key = bee_hash_u64(stall.start_ns) + bee_pair(stall.kind, stall.tid);
	stall.lacks_end = finding->is_unended;
	stall.lacks_start = finding->is_partial && !finding->earlier_ns &&
			    (!finding->is_unended || stall.start_ns <= searched.start_ns);
	return stall;
}

/* @later is from a later search, which may have begun in the stall's middle, or seen its end. */
static void join(struct bee_listed_stall *known, struct bee_listed_stall later)
{
	struct bee_listed_stall earlier = *known;
	bool tells_more = later.end_ns > earlier.end_ns && later.told_ns >= earlier.told_ns / 2;

	*known = tells_more ? later : earlier;
	free_stall(tells_more ? &earlier : &later);
	known->key = earlier.key;
	known->start_ns = earlier.start_ns;
	known->start_realtime_ns = earlier.start_realtime_ns;
	known->lacks_start = earlier.lacks_start;
	if (later.end_ns >= earlier.end_ns) {
		known->end_ns = later.end_ns;
		known->lacks_end = later.lacks_end;
	}
}

static void add_stall(struct bee_stall_list *list, struct bee_listed_stall stall)
{
	bee_vec_for_each(known, list) {
		if (known->tid == stall.tid && known->kind == stall.kind &&
		    known->start_ns < stall.end_ns && stall.start_ns < known->end_ns) {
			join(known, stall);
			return;
		}
	}
	bee_vec_push(list, stall);
}

static int compare_ends(const void *left, const void *right)
{
	const struct bee_listed_stall *a = left, *b = right;

	return BEE_COMPARE(b->end_ns, a->end_ns) ?: BEE_COMPARE(a->key, b->key);
}

void bee_stall_list_add(struct bee_stall_list *list, const struct bee_finding_list *findings,
			struct bee_searched_time searched)
{
	bee_vec_for_each(finding, findings)
		add_stall(list, stall_of(*finding, searched));
	bee_vec_sort(list, compare_ends);
	while (list->len > MAX_STALLS)
		free_stall(&list->at[--list->len]);
}

struct bee_stall_list bee_stall_list_copy(const struct bee_stall_list *list)
{
	struct bee_stall_list copies = { 0 };

	bee_vec_for_each(stall, list) {
		struct bee_listed_stall copy = *stall;

		copy.thread = bee_strdup(stall->thread);
		copy.cause = bee_strdup(stall->cause);
		copy.story = bee_strdup(stall->story);
		bee_vec_push(&copies, copy);
	}
	return copies;
}

void bee_stall_list_free(struct bee_stall_list *list)
{
	bee_vec_for_each(stall, list)
		free_stall(stall);
	bee_vec_free(list);
}

static struct bee_amount length_of(const struct bee_listed_stall *stall)
{
	struct bee_amount length =
		bee_amount(BEE_UNIT_NS, (double)(stall->end_ns - stall->start_ns));

	if (stall->lacks_start || stall->lacks_end)
		memcpy(length.text + strlen(length.text), "+", sizeof("+"));
	return length;
}

static int compare_lengths(const void *left, const void *right)
{
	const struct bee_listed_stall *a = left, *b = right;

	return BEE_COMPARE(b->end_ns - b->start_ns, a->end_ns - a->start_ns) ?: compare_ends(a, b);
}

void bee_list_stalls(const struct bee_stall_list *stalls, bool sorts_by_length, const char *search,
		     struct bee_list *list)
{
	static const struct bee_column columns[] = {
		{ "at", "Began", BEE_UNIT_NS },
		{ "length", "Length", BEE_UNIT_NS },
		{ "thread", "Thread", BEE_UNIT_TEXT },
		{ "cause", "In, and on", BEE_UNIT_TEXT },
	};
	struct bee_stall_list sorted = bee_stall_list_copy(stalls);

	if (sorts_by_length)
		bee_vec_sort(&sorted, compare_lengths);
	bee_list_begin(list, columns, BEE_ARRAY_LEN(columns));
	bee_vec_for_each(stall, &sorted) {
		struct bee_amount began = bee_clock_text(stall->start_realtime_ns),
				  length = length_of(stall);
		const struct bee_cell cells[] = { BEE_TEXT(began.text), BEE_TEXT(length.text),
						  BEE_TEXT(stall->thread), BEE_TEXT(stall->cause) };

		bee_list_add(list, (struct bee_row){ .key = stall->key }, cells, search);
	}
	bee_stall_list_free(&sorted);
}

void bee_tell_stall(const struct bee_stall_list *stalls, uint64_t key, struct bee_buf *text)
{
	bee_vec_for_each(stall, stalls) {
		if (stall->key != key)
			continue;
		if (stall->told_ns < stall->end_ns - stall->start_ns) {
			bee_buf_add_text(text, "It lasted ");
			bee_buf_add_text(text, length_of(stall).text);
			bee_buf_add_text(text, " in all. What follows is about a part of it.\n\n");
		}
		bee_buf_add_text(text, stall->story);
	}
}
