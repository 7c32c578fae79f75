// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Folded stacks: "thread;outermost;...;innermost weight", sorted by frame. A comparison has two
 * weights on each line, the base's first, which is the form that flamegraph.pl draws differences from.
 */
#include "analysis/profile/calltree.h"
#include "base/text.h"
#include "export/format.h"

static void add_frame(struct bee_buf *line, const struct bee_call_frame *frame)
{
	const char *name = frame->name;

	if (line->len) {
		bee_buf_add_text(line, ";");
	} else if (*name == '#') {
		/* Readers would take the line for a comment. */
		bee_buf_add_text(line, "\\x23");
		name++;
	}

	size_t start = line->len;

	bee_text_add(line, name, strlen(name));
	for (size_t i = start; i < line->len; i++)
		if (line->at[i] == ';')
			line->at[i] = ':';
	if (frame->kind == BEE_FRAME_KERNEL)
		bee_buf_add_text(line, "_[k]");
}

/* Times become whole microseconds. Some readers take no exponent, so none is written. */
static void print_weight(FILE *out, enum bee_unit unit, double weight)
{
	char text[512];
	int length;

	if (unit == BEE_UNIT_NS && weight > 0)
		weight = fmax(round(weight / BEE_NS_PER_US), 1);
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
	size_t *lengths; /* of the line, by call */

	print_coverage(out, profile);
	bee_vec_reserve(&line, BEE_KIB);
	bee_calltree_build(profile, BEE_CALLTREE_THREADS, &tree);
	lengths = bee_alloc(tree.calls.len, sizeof(*lengths));
	bee_vec_for_each(call, &tree.calls) {
		double base_self = tree.bases ? tree.bases[call - tree.calls.at].self : 0;

		if (call->depth) {
			line.len = lengths[call->caller];
			add_frame(&line, &tree.frames.at[call->frame]);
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
	free(lengths);
}
