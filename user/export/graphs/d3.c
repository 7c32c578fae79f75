// SPDX-License-Identifier: GPL-2.0-or-later
/* The tree that d3-flame-graph draws. A node's value includes its children's. */
#include "analysis/profile/calltree.h"
#include "export/format.h"
#include "export/json.h"

static void open_node(FILE *out, const struct bee_calltree *tree, size_t index)
{
	const struct bee_call *call = &tree->calls.at[index];
	const struct bee_call_frame *frame = &tree->frames.at[call->frame];

	bee_json_text(out, "{", "name", frame->name);
	bee_json_number(out, ",", "value", bee_call_width(tree, index));
	if (tree->bases) {
		bee_json_number(out, ",", "before", tree->bases[index].total);
		bee_json_number(out, ",", "after", call->total);
		bee_json_number(out, ",", "delta", call->total - tree->bases[index].total);
	}
	if (call->is_inlined || frame->kind == BEE_FRAME_KERNEL || frame->kind == BEE_FRAME_JIT)
		bee_json_text(out, ",", "libtype",
			      call->is_inlined		      ? "inlined" :
			      frame->kind == BEE_FRAME_KERNEL ? "kernel" :
								"jit");
}

static void describe_root(FILE *out, const struct bee_profile *profile)
{
	struct bee_buf coverage = { 0 };

	bee_json_text(out, ",", "unit", bee_unit_name(bee_profile_shown(profile)->unit));
	if (*bee_profile_coverage(profile, &coverage))
		bee_json_text(out, ",", "covers", bee_buf_text(&coverage));
	bee_vec_free(&coverage);
}

void bee_write_d3(const struct bee_profile *profile, FILE *out)
{
	struct bee_calltree tree;

	bee_calltree_build(profile, BEE_CALLTREE_THREADS, &tree);
	for (size_t i = 0; i < tree.calls.len; i++) {
		bool is_last = i + 1 == tree.calls.len;
		uint32_t next_depth = is_last ? 0 : tree.calls.at[i + 1].depth;

		open_node(out, &tree, i);
		if (!i)
			describe_root(out, profile);
		fputs(",\"children\":[", out);
		for (uint32_t depth = tree.calls.at[i].depth + 1; depth > next_depth; depth--)
			fputs("]}", out);
		fputs(is_last || next_depth > tree.calls.at[i].depth ? "\n" : ",\n", out);
	}
	bee_calltree_free(&tree);
}
