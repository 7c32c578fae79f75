// SPDX-License-Identifier: GPL-2.0-or-later
/* Lists a stack's functions, and reads their names. */
#include "analysis/stalls/path.h"

#include <ctype.h>
#include <strings.h>

#include "base/text.h"

struct bee_path bee_path_of(struct bee_timeline *timeline, uint32_t stack)
{
	const struct bee_capture *capture = timeline->capture;
	struct bee_path path = { 0 };

	for (; capture->stacks.at[stack].caller; stack = capture->stacks.at[stack].caller) {
		uint32_t frame = capture->stacks.at[stack].frame;
		const char *file = bee_capture_text(
			capture, capture->files.at[capture->frames.at[frame].file].path);
		bool is_kernel = bee_frame_is_kernel(capture, frame);
		const struct bee_function *functions;

		for (size_t count = bee_name_frame(timeline->namer, frame, &functions); count--;) {
			const char *name = functions[count].name;

			bee_vec_push(&path, (struct bee_path_function){
						    .name = name,
						    .rank = bee_code_rank(name, file, is_kernel),
						    .is_unknown = functions[count].is_unknown });
		}
	}
	return path;
}

struct weighed_path {
	struct bee_path path;
	uint64_t weight;
};

static const char *name_at(const struct weighed_path *each, size_t depth)
{
	return depth < each->path.len ? each->path.at[each->path.len - 1 - depth].name : "";
}

/* Boyer and Moore's vote: only this name can be that of more than half of the weight. */
static const char *likeliest_name(const struct weighed_path *paths, size_t count, size_t depth)
{
	const char *name = "";
	uint64_t lead = 0;

	for (const struct weighed_path *each = paths; each < paths + count; each++) {
		if (!strcmp(name, name_at(each, depth))) {
			lead += each->weight;
		} else if (each->weight <= lead) {
			lead -= each->weight;
		} else {
			name = name_at(each, depth);
			lead = each->weight - lead;
		}
	}
	return name;
}

/* Moves the paths that have @name to the front, and gives their number. */
static size_t keep_named(struct weighed_path *paths, size_t count, size_t depth, const char *name,
			 uint64_t *weight)
{
	size_t nr_kept = 0;

	*weight = 0;
	for (size_t i = 0; i < count; i++) {
		struct weighed_path each = paths[i];

		if (strcmp(name, name_at(&each, depth)))
			continue;
		*weight += each.weight;
		paths[i] = paths[nr_kept];
		paths[nr_kept++] = each;
	}
	return nr_kept;
}

struct bee_path bee_path_of_most(struct bee_timeline *timeline, const struct bee_map *samples,
				 double *share)
{
	BEE_VEC(struct weighed_path) paths = { 0 };
	struct bee_path most = { 0 };
	uint64_t total = 0, weight;
	size_t depth = 0;

	bee_map_for_each(entry, samples) {
		bee_vec_push(&paths, (struct weighed_path){
					     .path = bee_path_of(timeline, (uint32_t)entry->key),
					     .weight = entry->value });
		total += entry->value;
	}
	*share = 1;
	for (size_t count = paths.len; count; depth++) {
		const char *name = likeliest_name(paths.at, count, depth);

		count = keep_named(paths.at, count, depth, name, &weight);
		if (!*name || weight * 3 < total * 2)
			break;
		*share = (double)weight / (double)total;
	}
	for (; depth; depth--)
		bee_vec_push(&most, paths.at->path.at[paths.at->path.len - depth]);
	bee_vec_for_each(each, &paths)
		bee_vec_free(&each->path);
	bee_vec_free(&paths);
	return most;
}

static unsigned int merit(const struct bee_path_function *function)
{
	/* Every stack starts with this, so it tells no more than a function without a name. */
	bool says_little = function->is_unknown || !strcmp(function->name, "_start");

	return function->rank * 2 + !says_little;
}

size_t bee_path_own(const struct bee_path *path, size_t first)
{
	size_t best = BEE_MIN(first, path->len);

	for (size_t i = best; i < path->len; i++)
		if (merit(&path->at[i]) > merit(&path->at[best]))
			best = i;
	return best;
}

static void add_name(struct bee_buf *text, const struct bee_path_function *function, bool is_first)
{
	bee_buf_add_text(text, is_first ? "" : " < ");
	bee_text_add(text, function->name, strlen(function->name));
}

void bee_path_add_text(struct bee_buf *text, const struct bee_path *path)
{
	bee_vec_for_each(function, path) {
		add_name(text, function, function == path->at);
		if (function->rank <= BEE_CODE_KERNEL)
			bee_buf_add_text(text, "_[k]");
	}
}

void bee_path_add_gist(struct bee_buf *text, const struct bee_path *path, size_t first, size_t most)
{
	for (size_t i = first; i < path->len && most; i++) {
		if (merit(&path->at[i]) < merit(&path->at[first]))
			continue;
		add_name(text, &path->at[i], i == first);
		most--;
	}
}

struct word {
	const char *at;
	size_t len;
};

/* A capital starts a word, except in a run of them: "LWLock" is "LW" and "Lock". */
static bool starts_word(const char *at)
{
	return isupper((unsigned char)at[0]) &&
	       (!isupper((unsigned char)at[-1]) || islower((unsigned char)at[1]));
}

static bool next_word(struct word *word)
{
	const char *at = word->at + word->len;
	size_t len = 1;

	while (*at && !isalpha((unsigned char)*at))
		at++;
	if (!*at)
		return false;
	while (isalpha((unsigned char)at[len]) && !starts_word(at + len))
		len++;
	*word = (struct word){ .at = at, .len = len };
	return true;
}

static bool is_one_of(struct word word, const char *const *choices)
{
	for (; *choices; choices++)
		if (strlen(*choices) == word.len && !strncasecmp(word.at, *choices, word.len))
			return true;
	return false;
}

bool bee_name_has_word(const char *name, const char *wanted)
{
	for (struct word word = { .at = name }; next_word(&word);)
		if (is_one_of(word, (const char *const[]){ wanted, NULL }))
			return true;
	return false;
}

/* Without its class, its template arguments and a compiler's suffix such as ".part.0". */
static char *bare_name(const char *name)
{
	struct bee_buf bare = { 0 };
	int depth = 0;

	for (; *name; name++) {
		bool is_suffix = *name == '.' && (bee_name_has_word(name, "part") ||
						  bee_name_has_word(name, "isra") ||
						  bee_name_has_word(name, "constprop"));

		if (is_suffix)
			break;
		depth += !!strchr("<([", *name) - !!strchr(">)]", *name);
		if (!depth && (*name == ':' || *name == '.'))
			bare.len = 0;
		else if (!depth)
			bee_buf_add(&bare, name, 1);
	}
	return bee_buf_text(&bare);
}

bool bee_name_takes_lock(const char *name)
{
	static const char *const locks[] = { "lock",  "mutex", "rwlock", "rdlock", "wrlock",
					     "flock", "lockf", "gil",	 NULL };
	static const char *const endings[] = { "wait", "slow", "contended", "enter", NULL };
	/* These run code under a lock. CPython's locks are also how its queues and joins wait. */
	static const char *const others[] = { "with", "under",	"hold", "holding",
					      "py",   "tstate", NULL };
	bool has_lock = false, ends_well = false, is_other = false;
	char *bare = bare_name(name);

	for (struct word word = { .at = bare }; next_word(&word);) {
		has_lock |= is_one_of(word, locks);
		is_other |= is_one_of(word, others);
		ends_well = is_one_of(word, locks) || is_one_of(word, endings);
	}
	ends_well |= bee_name_has_word(bare, "acquire");
	free(bare);
	/* The last is HotSpot's way into a synchronized block. */
	return (has_lock && ends_well && !is_other) || strstr(name, "ObjectMonitor::enter");
}
