// SPDX-License-Identifier: GPL-2.0-or-later
/* Folded stacks: "outermost;...;innermost weight" on each line. */
#include <ctype.h>

#include "analysis/metrics.h"
#include "import/import.h"

#define DIGITS "0123456789"

/* A frame of the line before, which the next line usually starts with too. */
struct step {
	size_t end; /* where its ';' is in the line */
	uint32_t stack;
};

struct reader {
	struct bee_import *import;
	double scale;
	struct bee_intern spellings;
	BEE_VEC(uint32_t) locations; /* by spelling */
	const char *previous;
	size_t previous_length;
	BEE_VEC(struct step) steps;
	size_t nr_stacks, nr_ending_in_number;
};

static bool is_blank(char c)
{
	return c == ' ' || c == '\t';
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

static uint32_t add_frame(struct reader *r, uint32_t caller, const char *start, const char *end)
{
	uint32_t spelling, *location;

	while (start < end && is_blank(*start))
		start++;
	while (end > start && is_blank(end[-1]))
		end--;
	if (start == end)
		return caller;
	spelling = bee_intern(&r->spellings, start, (size_t)(end - start));
	location = bee_vec_slot(&r->locations, spelling);
	if (!*location)
		*location = make_location(r->import->profile, start, (size_t)(end - start));
	return bee_profile_add_call(r->import->profile, caller, *location);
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

static int add_stack(struct reader *r, const char *line, size_t length, double weight)
{
	size_t same = common_length(line, r->previous, BEE_MIN(length, r->previous_length)), at;
	uint32_t stack;

	while (r->steps.len && r->steps.at[r->steps.len - 1].end >= same)
		r->steps.len--;
	at = r->steps.len ? r->steps.at[r->steps.len - 1].end + 1 : 0;
	stack = r->steps.len ? r->steps.at[r->steps.len - 1].stack : 0;
	while (at < length && r->steps.len <= BEE_IMPORT_MAX_DEPTH) {
		const char *end = memchr(line + at, ';', length - at) ?: line + length;

		stack = add_frame(r, stack, line + at, end);
		at = (size_t)(end - line) + 1;
		bee_vec_push(&r->steps, (struct step){ at - 1, stack });
	}
	r->previous = line;
	r->previous_length = length;
	bee_profile_add_weight(r->import->profile, r->import->default_view, 0, stack, 0,
			       weight * r->scale);
	return bee_import_count_stack(r->import, r->steps.len);
}

static int read_weight(const struct reader *r, const char *text, double *weight)
{
	char *end;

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

static bool ends_in_number(const char *line, size_t length)
{
	size_t at = length;

	while (at && (isdigit((unsigned char)line[at - 1]) || line[at - 1] == '.'))
		at--;
	return at && at < length && is_blank(line[at - 1]);
}

static int read_line(struct reader *r, char *line, size_t length)
{
	size_t weight_at = start_of_last_word(line, length);
	double weight;

	if (strlen(line) != length)
		return bee_import_fail(r->import, "the line holds a NUL byte; mend or remove it");
	if (read_weight(r, line + weight_at, &weight) < 0)
		return -1;
	if (!weight_at)
		return bee_import_fail(r->import, "the line has a weight but no stack; folded "
						  "stacks read 'main;work 12'");
	length = weight_at - 1;
	line[length] = 0;
	r->nr_ending_in_number += ends_in_number(line, length);
	r->nr_stacks++;
	return add_stack(r, line, length, weight);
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
	size_t length;
	int result = 0;

	import->profile->has_folded = true;
	import->default_view = bee_profile_add_view(import->profile, &view);
	for (char *line; !result && (line = bee_import_line(import, &length));)
		if (length && line[strspn(line, " \t")] != '#')
			result = read_line(&r, line, length);
	import->line = 0;
	if (!result && !r.nr_stacks)
		result = bee_import_fail(import, "holds no stacks; check the command that made it");
	if (!result && r.nr_stacks > 1 && r.nr_ending_in_number == r.nr_stacks)
		bee_warn(
			"every line of %s ends in two numbers, and the first was read as part of a "
			"name; to compare profiles, give the two files with --base and -i",
			import->path);
	bee_intern_free(&r.spellings);
	bee_vec_free(&r.locations);
	bee_vec_free(&r.steps);
	return result;
}
