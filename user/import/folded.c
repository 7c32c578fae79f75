// SPDX-License-Identifier: GPL-2.0-or-later
/* Folded stacks: "outermost;...;innermost weight" on each line; in a comparison, two weights. */
#include "analysis/profile/metrics.h"
#include "analysis/profile/stack_batch.h"
#include "import/import.h"

#define DIGITS "0123456789"
#define EXACT_DIGITS 15

/* A frame of the line before, which the next line usually starts with too. */
struct step {
	size_t end; /* where its ';' is in the line */
	size_t depth; /* how many frames up to there are not blank */
};

struct line {
	char *text;
	size_t length, number;
};

struct lines {
	struct line *at;
	size_t len, cap;
};

struct weights {
	double own, base;
};

struct reader {
	struct bee_import *import;
	double scale;
	struct bee_intern spellings;
	BEE_VEC(uint32_t) locations; /* by spelling */
	const char *previous;
	size_t previous_length;
	BEE_VEC(struct step) steps;
	struct bee_stack_batch batch;
	struct weights weights[BEE_BATCH_STACKS];
	bool is_comparison;
	uint32_t base_view;
};

static bool is_blank(char c)
{
	return c == ' ' || c == '\t';
}

static const char *first_word(const char *text)
{
	while (is_blank(*text))
		text++;
	return text;
}

static uint32_t make_location(struct bee_profile *profile, const char *spelling, size_t length)
{
	char *name = bee_memdup(spelling, length),
	     *suffix = name + (length > 4 ? length - 4 : length);
	struct bee_profile_function function = { .kind = BEE_FRAME_USER };
	struct bee_profile_location location = { .is_inlined = !strcmp(suffix, "_[i]") };

	if (!strcmp(suffix, "_[k]"))
		function.kind = BEE_FRAME_KERNEL;
	else if (!strcmp(suffix, "_[j]"))
		function.kind = BEE_FRAME_JIT;
	if (function.kind != BEE_FRAME_USER || location.is_inlined)
		*suffix = 0;
	else
		function.kind = bee_kind_of_name(name);
	function.name = bee_profile_add_text(profile, name);
	location.function = bee_profile_add_function(profile, &function);
	free(name);
	return bee_profile_add_location(profile, &location);
}

/* 0 for a blank frame. */
static uint32_t find_location(struct reader *r, const char *start, const char *end)
{
	uint32_t spelling, *location;

	while (start < end && is_blank(*start))
		start++;
	while (end > start && is_blank(end[-1]))
		end--;
	if (start == end)
		return 0;
	spelling = bee_intern(&r->spellings, start, (size_t)(end - start));
	location = bee_vec_slot(&r->locations, spelling);
	if (!*location)
		*location = make_location(r->import->profile, start, (size_t)(end - start));
	return *location;
}

static size_t common_length(const char *a, const char *b, size_t limit)
{
	size_t same = 0;

	while (same + sizeof(uint64_t) <= limit && !memcmp(a + same, b + same, sizeof(uint64_t)))
		same += sizeof(uint64_t);
	while (same < limit && a[same] == b[same])
		same++;
	return same;
}

static void add_batch(struct reader *r)
{
	struct bee_profile *profile = r->import->profile;

	bee_stack_batch_add(&r->batch, profile);
	for (size_t i = 0; i < r->batch.len; i++) {
		bee_profile_add_weight(profile, r->import->default_view, 0, r->batch.at[i].id, 0,
				       r->weights[i].own * r->scale);
		if (r->is_comparison)
			bee_profile_add_weight(profile, r->base_view, 0, r->batch.at[i].id, 0,
					       r->weights[i].base * r->scale);
	}
	r->batch.len = r->previous_length = 0;
}

/* Starts @stack with the frames that @line has in common with the one before, and gives their end. */
static size_t share_frames(struct reader *r, struct line line, struct bee_batched_stack *stack)
{
	size_t same =
		common_length(line.text, r->previous, BEE_MIN(line.length, r->previous_length));

	while (r->steps.len && r->steps.at[r->steps.len - 1].end >= same)
		r->steps.len--;
	stack->locations.len = stack->nr_shared =
		r->steps.len ? r->steps.at[r->steps.len - 1].depth : 0;
	bee_vec_reserve(&stack->locations, stack->nr_shared);
	if (stack->nr_shared)
		memcpy(stack->locations.at, stack[-1].locations.at,
		       stack->nr_shared * sizeof(*stack->locations.at));
	return r->steps.len ? r->steps.at[r->steps.len - 1].end + 1 : 0;
}

static int add_stack(struct reader *r, struct line line, struct weights weights)
{
	struct bee_batched_stack *stack = &r->batch.at[r->batch.len];
	size_t at = share_frames(r, line, stack);

	while (at < line.length && r->steps.len <= BEE_IMPORT_MAX_DEPTH) {
		const char *end = memchr(line.text + at, ';', line.length - at) ?:
					  line.text + line.length;
		uint32_t location = find_location(r, line.text + at, end);

		if (location)
			bee_vec_push(&stack->locations, location);
		at = (size_t)(end - line.text) + 1;
		bee_vec_push(&r->steps, { .end = at - 1, .depth = stack->locations.len });
	}
	r->previous = line.text;
	r->previous_length = line.length;
	r->weights[r->batch.len++] = weights;
	if (r->batch.len == BEE_BATCH_STACKS)
		add_batch(r);
	return bee_import_count_stack(r->import, r->steps.len);
}

static int read_weight(const struct reader *r, const char *text, double *weight)
{
	char *end;

	/* Nearly all are small whole numbers, and strtod() is slow. */
	*weight = 0;
	for (const char *at = text; at < text + EXACT_DIGITS && *at >= '0' && *at <= '9'; at++) {
		*weight = *weight * 10 + (*at - '0');
		if (!at[1])
			return 0;
	}
	*weight = strtod(text, &end);
	if (strspn(text, DIGITS ",.") == strlen(text) && strchr(text, ','))
		return bee_import_fail(r->import,
				       "the weight '%.40s' has a comma; write it as 1234.5", text);
	if (*end || strspn(text, DIGITS ".eE+-") != strlen(text))
		return bee_import_fail(r->import,
				       "the line ends in '%.40s', not in a weight; folded stacks "
				       "read 'main;work 12', and a comment starts with #",
				       text);
	if (*weight < 0 || *weight > BEE_IMPORT_MAX_WEIGHT)
		return bee_import_fail(r->import,
				       "the weight %.40s is not between 0 and 1e19; to compare "
				       "profiles, use --base",
				       text);
	if (*weight > 0 && *weight < BEE_IMPORT_MIN_WEIGHT)
		return bee_import_fail(
			r->import, "the weight %.40s is below the limit of 1e-100; write it as 0",
			text);
	return 0;
}

static size_t start_of_last_word(const char *line, size_t length)
{
	while (length && !is_blank(line[length - 1]))
		length--;
	return length;
}

static size_t without_last_word(const char *line, size_t length)
{
	length = start_of_last_word(line, length);
	while (length && is_blank(line[length - 1]))
		length--;
	return length;
}

static bool has_two_weights(struct line line)
{
	size_t end = without_last_word(line.text, line.length);
	size_t start = start_of_last_word(line.text, end);
	char *number_end;

	strtod(line.text + start, &number_end);
	return line.text + start > first_word(line.text) && number_end == line.text + end &&
	       strspn(line.text + start, DIGITS ".eE+") == end - start;
}

/* Cuts the last word off the line. */
static int take_weight(const struct reader *r, struct line *line, double *weight)
{
	size_t weight_at = start_of_last_word(line->text, line->length);

	if (read_weight(r, line->text + weight_at, weight) < 0)
		return -1;
	if (!weight_at)
		return bee_import_fail(r->import, "the line has a weight but no stack; folded "
						  "stacks read 'main;work 12'");
	line->length = without_last_word(line->text, line->length);
	line->text[line->length] = 0;
	return 0;
}

static int read_line(struct reader *r, struct line line)
{
	struct weights weights = { 0 };

	r->import->line = line.number;
	if (strlen(line.text) != line.length)
		return bee_import_fail(r->import, "the line holds a NUL byte; mend or remove it");
	if (take_weight(r, &line, &weights.own) < 0 ||
	    (r->is_comparison && take_weight(r, &line, &weights.base) < 0))
		return -1;
	return add_stack(r, line, weights);
}

/* Passes over blank lines and comments. */
static bool next_line(struct bee_import *import, struct line *line)
{
	while ((line->text = bee_import_line(import, &line->length))) {
		line->number = import->line;
		if (line->length && first_word(line->text)[0] != '#')
			return true;
	}
	return false;
}

static int begin_comparison(struct reader *r, const struct bee_profile_view *view)
{
	r->import->line = 0;
	if (bee_import_begin_base(r->import) < 0)
		return -1;
	r->is_comparison = true;
	r->base_view = bee_profile_add_view(r->import->profile, view);
	bee_say("%s has two numbers on every line, so it is read as before and after; if the first is "
		"part of a name, put a ; after it",
		r->import->path);
	return 0;
}

/* A name may end in a number too, so lines are held back until one shows that they have one weight. */
static bool hold_lines(struct bee_import *import, struct lines *held)
{
	struct line line;

	held->len = 0;
	while (next_line(import, &line)) {
		bee_vec_push(held, line);
		if (!has_two_weights(line))
			return true;
	}
	return false;
}

static int read_first_lines(struct reader *r, const struct bee_profile_view *view)
{
	struct lines held = { 0 };
	bool has_one_weight = hold_lines(r->import, &held);
	int result = 0;

	if (!has_one_weight && r->import->file_bytes) {
		result = bee_import_read_whole(r->import);
		has_one_weight = result == 0 && hold_lines(r->import, &held);
	}
	if (result == 0 && !held.len) {
		r->import->line = 0;
		result = bee_import_fail(r->import,
					 "holds no stacks; check the command that made it");
	}
	if (result == 0 && !has_one_weight)
		result = begin_comparison(r, view);
	for (size_t i = 0; i < held.len && result == 0; i++)
		result = read_line(r, held.at[i]);
	bee_vec_free(&held);
	return result;
}

static int read_other_lines(struct reader *r)
{
	struct line line;
	int result;

	do {
		while (next_line(r->import, &line))
			if (read_line(r, line) < 0)
				return -1;
		add_batch(r);
	} while ((result = bee_import_next_piece(r->import)) > 0);
	return result;
}

/* The file does not say what it weighs. --view does, in the units that beeread writes. */
static struct bee_profile_view view_of(const char *name)
{
	if (!name)
		return (struct bee_profile_view){ "cpu", "Stack", BEE_UNIT_COUNT, "samples" };
	if (!strcmp(name, "cpu"))
		return bee_view_of_metric("samples", BEE_UNIT_COUNT);
	if (!strcmp(name, "heap"))
		return bee_view_of_metric("inuse_space", BEE_UNIT_BYTES);
	return bee_view_of_metric(name, BEE_UNIT_NS);
}

int bee_import_folded(struct bee_import *import)
{
	struct bee_profile_view view = view_of(import->view);
	struct reader r = { import, view.unit == BEE_UNIT_NS ? BEE_NS_PER_US : 1, .previous = "" };
	int result;

	import->profile->has_folded = true;
	import->default_view = bee_profile_add_view(import->profile, &view);
	result = read_first_lines(&r, &view) ?: read_other_lines(&r);
	import->line = 0;
	bee_intern_free(&r.spellings);
	bee_vec_free(&r.locations);
	bee_vec_free(&r.steps);
	bee_stack_batch_free(&r.batch);
	return result;
}
