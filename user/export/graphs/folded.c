// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Folded stacks: "thread;outermost;...;innermost weight", sorted by frame. A comparison has two
 * weights on each line, the base's first, which is the form that flamegraph.pl draws differences from.
 */
#include "analysis/profile/calltree.h"
#include "base/text.h"
#include "export/format.h"
#include "export/style.h"

/* As frames are spelt in a line, each after its semicolon. */
struct spellings {
	struct bee_buf text;
	size_t *ends; /* by frame */
};

static void spell(struct bee_buf *text, const struct bee_call_frame *frame)
{
	size_t start = text->len + 1;

	bee_buf_add_text(text, ";");
	bee_text_add(text, frame->name, strlen(frame->name));
	for (size_t i = start; i < text->len; i++)
		if (text->at[i] == ';')
			text->at[i] = ':';
	if (frame->kind == BEE_FRAME_KERNEL)
		bee_buf_add_text(text, "_[k]");
}

static struct spellings spell_all(const struct bee_calltree *tree)
{
	struct spellings all = { .ends = bee_alloc(tree->frames.len, sizeof(*all.ends)) };

	for (size_t i = 1; i < tree->frames.len; i++) {
		spell(&all.text, &tree->frames.at[i]);
		all.ends[i] = all.text.len;
	}
	return all;
}

static void add_frame(struct bee_buf *line, const struct spellings *spellings, uint32_t frame)
{
	const uint8_t *at = spellings->text.at + spellings->ends[frame - 1] + !line->len;
	const uint8_t *end = spellings->text.at + spellings->ends[frame];

	if (!line->len && at < end && *at == '#') {
		/* Readers would take the line for a comment. */
		bee_buf_add_text(line, "\\x23");
		at++;
	}
	bee_buf_add(line, at, (size_t)(end - at));
}

/* Times become whole microseconds. Some readers take no exponent, so none is written. */
static void print_weight(FILE *out, enum bee_unit unit, double weight)
{
	char text[512];
	int length;

	if (unit == BEE_UNIT_NS && weight > 0)
		weight = fmax(round(weight / BEE_NS_PER_US), 1);
	if (weight < 1e15 && weight == floor(weight)) {
		fputc(' ', out);
		bee_print_number(out, weight);
		return;
	}
	length = snprintf(text, sizeof(text), "%.9f", weight);
	while (text[length - 1] == '0')
		length--;
	fprintf(out, " %.*s", length - (text[length - 1] == '.'), text);
}

/* Many readers know no comments, so it ends like any other line, with a weight that adds nothing. */
static void print_coverage(FILE *out, const struct bee_profile *profile)
{
	struct bee_buf coverage = { 0 };

	if (*bee_profile_coverage(profile, &coverage)) {
		fputs("# ", out);
		bee_text_print(out, bee_buf_text(&coverage));
		fputs(profile->nr_base_inputs ? " (the rest is left out) 0 0\n" :
						" (the rest is left out) 0\n",
		      out);
	}
	bee_vec_free(&coverage);
}

void bee_write_folded(const struct bee_profile *profile, FILE *out)
{
	enum bee_unit unit = bee_profile_shown(profile)->unit;
	struct bee_buf line = { 0 };
	struct bee_calltree tree;
	struct spellings spellings;
	size_t *lengths; /* of the line, by call */

	print_coverage(out, profile);
	bee_vec_reserve(&line, BEE_KIB);
	bee_calltree_build(profile, BEE_CALLTREE_THREADS, &tree);
	spellings = spell_all(&tree);
	lengths = bee_alloc(tree.calls.len, sizeof(*lengths));
	bee_vec_for_each(call, &tree.calls) {
		double base_self = tree.bases ? tree.bases[call - tree.calls.at].self : 0;

		if (call->depth) {
			line.len = lengths[call->caller];
			add_frame(&line, &spellings, call->frame);
			lengths[call - tree.calls.at] = line.len;
		}
		if (call->self == 0 && base_self == 0)
			continue;
		fputs(call->depth ? bee_buf_text(&line) : BEE_NO_STACK, out);
		if (tree.bases)
			print_weight(out, unit, base_self);
		print_weight(out, unit, call->self);
		fputc('\n', out);
	}
	bee_calltree_free(&tree);
	bee_vec_free(&line);
	bee_vec_free(&spellings.text);
	free(spellings.ends);
	free(lengths);
}
