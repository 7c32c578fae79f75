// SPDX-License-Identifier: GPL-2.0-or-later
/* A call graph for Graphviz, pruned to the functions and calls that weigh most. */
#include "analysis/profile/calltree.h"
#include "base/text.h"
#include "export/format.h"
#include "export/style.h"

#define NODES_BY_SELF 25
#define MAX_NODES 60
#define MAX_EDGES 120
#define LEAST_NODE_SHARE 0.005
#define LEAST_EDGE_SHARE 0.005
#define NAME_COLUMNS 60

struct edge {
	uint32_t caller, callee; /* frames */
	uint32_t counted_until; /* a call: so that a stack that repeats the edge counts once */
	bool is_indirect; /* some stacks pass through functions that are left out */
	double total, base_total;
};

struct graph {
	FILE *out;
	const struct bee_profile_view *view;
	struct bee_calltree tree;
	double whole;
	bool *is_kept; /* by frame */
	size_t nr_kept;
	BEE_VEC(struct edge) edges;
	struct bee_buf scratch;
};

struct ranked {
	uint32_t frame;
	double score;
};

static int compare_ranks(const void *left, const void *right)
{
	const struct ranked *a = left, *b = right;

	return BEE_COMPARE(b->score, a->score) ?: BEE_COMPARE(a->frame, b->frame);
}

/* In a comparison a score is the size of a change; with no base, that is the weight itself. */
static void keep_best(struct graph *g, bool by_self, size_t limit)
{
	BEE_VEC(struct ranked) ranks = { 0 };

	for (uint32_t i = 1; i < g->tree.frames.len; i++) {
		const struct bee_call_frame *frame = &g->tree.frames.at[i];
		double score = by_self ? fabs(frame->self - frame->base_self) :
					 fmax(frame->total, frame->base_total);

		if (!g->is_kept[i] && score >= g->whole * LEAST_NODE_SHARE)
			bee_vec_push(&ranks, (struct ranked){ i, score });
	}
	bee_vec_sort(&ranks, compare_ranks);
	for (size_t i = 0; i < ranks.len && g->nr_kept < limit; i++, g->nr_kept++)
		g->is_kept[ranks.at[i].frame] = true;
	bee_vec_free(&ranks);
}

static double edge_weight(const struct edge *edge)
{
	return fmax(edge->total, edge->base_total);
}

static int compare_edges(const void *left, const void *right)
{
	const struct edge *a = left, *b = right;

	return BEE_COMPARE(edge_weight(b), edge_weight(a)) ?:
		       BEE_COMPARE(bee_pair(a->caller, a->callee), bee_pair(b->caller, b->callee));
}

static void find_edges(struct graph *g)
{
	const struct bee_call *calls = g->tree.calls.at;
	/* By call: the innermost kept frame of the stack that ends there. */
	uint32_t *nearest = bee_alloc(g->tree.calls.len, sizeof(*nearest));
	struct bee_intern ids = { 0 };

	for (uint32_t i = 1; i < g->tree.calls.len; i++) {
		uint32_t ends[] = { nearest[calls[i].caller], calls[i].frame }, index;
		struct edge *edge;

		nearest[i] = ends[g->is_kept[calls[i].frame]];
		if (!ends[0] || !g->is_kept[calls[i].frame])
			continue;
		index = bee_intern(&ids, ends, sizeof(ends)) - 1;
		edge = bee_vec_slot(&g->edges, index);
		if (i < edge->counted_until)
			continue;
		edge->caller = ends[0];
		edge->callee = ends[1];
		edge->counted_until = calls[i].end;
		edge->is_indirect |= !g->is_kept[calls[calls[i].caller].frame];
		edge->total += calls[i].total;
		edge->base_total += g->tree.bases ? g->tree.bases[i].total : 0;
	}
	bee_vec_sort(&g->edges, compare_edges);
	bee_intern_free(&ids);
	free(nearest);
}

/* Inside quotes, Graphviz reads backslash escapes and HTML entities. */
static void print_text(struct graph *g, const char *text, size_t columns)
{
	for (const char *at = bee_text_fit(&g->scratch, text, columns); *at; at++) {
		if (*at == '"' || *at == '\\')
			fputc('\\', g->out);
		fputc(*at, g->out);
		if (*at == '&')
			fputs("amp;", g->out);
	}
}

static void print_weight(struct graph *g, const char *before, double weight, double base)
{
	char *text = bee_weight_and_base(g->view, weight, g->tree.bases ? &base : NULL);

	fputs(before, g->out);
	print_text(g, text, SIZE_MAX);
	if (!g->tree.bases)
		fprintf(g->out, " (%.1f%%)", 100 * weight / g->whole);
	free(text);
}

static void print_node(struct graph *g, uint32_t id)
{
	const struct bee_call_frame *frame = &g->tree.frames.at[id];

	fprintf(g->out, "  n%u [label=\"", id);
	print_text(g, frame->name, NAME_COLUMNS);
	if (frame->self != 0 || frame->base_self != 0)
		print_weight(g, "\\nself ", frame->self, frame->base_self);
	print_weight(g, "\\ntotal ", frame->total, frame->base_total);
	fprintf(g->out, "\", fontsize=%.0f, fillcolor=\"#%06x\"];\n",
		10 + 24 * sqrt(fabs(frame->self - frame->base_self) / g->whole),
		g->tree.bases ? bee_change_colour(frame->base_total, frame->total) :
				bee_frame_colour(frame->name, frame->kind, false));
}

/* Past the limits, only a function's heaviest caller is drawn, so that none is left adrift. */
static void print_edges(struct graph *g)
{
	bool *has_caller = bee_alloc(g->tree.frames.len, sizeof(*has_caller));

	for (size_t i = 0; i < g->edges.len; i++) {
		const struct edge *edge = &g->edges.at[i];
		double share = edge_weight(edge) / g->whole;

		if (has_caller[edge->callee] && (i >= MAX_EDGES || share < LEAST_EDGE_SHARE))
			continue;
		has_caller[edge->callee] |= edge->caller != edge->callee;
		fprintf(g->out, "  n%u -> n%u [label=\"", edge->caller, edge->callee);
		print_weight(g, " ", edge->total, edge->base_total);
		fprintf(g->out, "\", penwidth=%.1f, weight=%.0f%s];\n", 1 + 5 * share,
			1 + 99 * share, edge->is_indirect ? ", style=dashed" : "");
	}
	free(has_caller);
}

void bee_write_dot(const struct bee_profile *profile, FILE *out)
{
	struct graph g = { out, bee_profile_shown(profile) };
	char *heading = bee_heading(profile), *totals = bee_totals(profile);
	struct bee_buf coverage = { 0 };

	bee_calltree_build(profile, BEE_CALLTREE_BY_FILE, &g.tree);
	g.whole = bee_call_width(&g.tree, 0);
	g.is_kept = bee_alloc(g.tree.frames.len, sizeof(*g.is_kept));
	keep_best(&g, true, NODES_BY_SELF);
	keep_best(&g, false, MAX_NODES);
	find_edges(&g);

	fputs("digraph calls {\n  graph [labelloc=t, fontname=\"Helvetica\", label=\"", out);
	print_text(&g, heading, (size_t)2 * NAME_COLUMNS);
	fputs("\\n", out);
	if (*bee_profile_coverage(profile, &coverage)) {
		print_text(&g, bee_buf_text(&coverage), SIZE_MAX);
		fputs("\\n", out);
	}
	print_text(&g, totals, SIZE_MAX);
	fprintf(out,
		"; %zu of %zu functions; dashed calls pass through the rest\"];\n"
		"  node [shape=box, style=\"filled,rounded\", fontname=\"Helvetica\", color=gray40];\n"
		"  edge [fontname=\"Helvetica\", fontsize=9, color=gray40];\n",
		g.nr_kept, g.tree.frames.len - 1);
	for (uint32_t id = 1; id < g.tree.frames.len; id++)
		if (g.is_kept[id])
			print_node(&g, id);
	print_edges(&g);
	fputs("}\n", out);

	bee_calltree_free(&g.tree);
	bee_vec_free(&g.edges);
	bee_vec_free(&g.scratch);
	bee_vec_free(&coverage);
	free(g.is_kept);
	free(totals);
	free(heading);
}
