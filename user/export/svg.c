// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A flamegraph in one SVG file. The boxes wide enough to see are drawn here, so that it works as a
 * plain image. The whole tree follows as data, from which web/svg.js redraws to zoom and search.
 */
#include "analysis/calltree.h"
#include "base/text.h"
#include "export/embed.h"
#include "export/format.h"
#include "export/style.h"

BEE_EMBED(bee_svg_script, "svg.js");
BEE_EMBED(bee_svg_style, "svg.css");

/* In pixels. The script gets these with the data. */
#define WIDTH 1200
#define MARGIN 10
#define ROW 17
#define FOOTER 30
#define LABEL_INSET 3
#define CHAR_WIDTH 7.25
#define NARROWEST 0.2

#define THIN_ROWS 40 /* the plain image grows past this only for boxes with room for a label */
#define THIN 24

#define MAX_DATA_CALLS 250000
#define LINE_COLUMNS 150
#define HEADING_COLUMNS 80

struct drawing {
	FILE *out;
	const struct bee_profile *profile;
	const struct bee_profile_view *view;
	struct bee_calltree tree;
	double scale; /* pixels for a weight of 1 */
	double least_kept; /* lighter calls are left out of the data */
	unsigned int header;
	unsigned int rows, shown_rows;
	struct bee_buf scratch;
};

/* The call after @i in depth-first order that weighs at least @least, or the number of calls. */
static size_t next_call(const struct bee_calltree *tree, size_t i, double least)
{
	for (i++; i < tree->calls.len && tree->calls.at[i].total < least;)
		i = tree->calls.at[i].end;
	return i;
}

#define for_each_call(i, tree, least) \
	for (size_t i = 0; (i) < (tree)->calls.len; (i) = next_call(tree, i, least))

static double least_that_fits(const struct bee_calltree *tree)
{
	double least = 0;

	for (size_t count = tree->calls.len; count > MAX_DATA_CALLS;) {
		least = least > 0 ? least * 2 : tree->calls.at[0].total / 1e7;
		count = 0;
		for_each_call(i, tree, least)
			count++;
	}
	return least;
}

static void print_fitted(struct drawing *d, const char *text, size_t columns)
{
	bee_text_print_xml(d->out, bee_text_fit(&d->scratch, text, columns));
	fputs("</text>", d->out);
}

static void print_legend(const struct drawing *d)
{
	bool has_kind[BEE_NR_FRAME_KINDS] = { 0 }, has_inlined = false;
	int x = MARGIN;

	bee_vec_for_each(frame, &d->tree.frames)
		has_kind[frame->kind] = true;
	bee_vec_for_each(call, &d->tree.calls)
		has_inlined |= call->is_inlined;
	fputs("<g id=\"legend\">", d->out);
	for (enum bee_frame_kind kind = 0; kind <= BEE_FRAME_JIT + 1; kind++) {
		bool is_inlined = kind > BEE_FRAME_JIT;
		const char *name = is_inlined ? "inlined" : bee_frame_kind_name(kind);

		if (is_inlined ? !has_inlined : !has_kind[kind])
			continue;
		fprintf(d->out,
			"<rect x=\"%d\" y=\"10\" width=\"12\" height=\"12\" fill=\"#%06x\"/>"
			"<text x=\"%d\" y=\"20\">%s</text>",
			x, bee_frame_colour(name, is_inlined ? BEE_FRAME_USER : kind, is_inlined),
			x + 17, name);
		x += 32 + 7 * (int)strlen(name);
	}
	fputs("</g>", d->out);
	if (d->shown_rows < d->rows)
		fprintf(d->out,
			"<text id=\"cropped\" x=\"%d\" y=\"20\" text-anchor=\"end\">"
			"Thin stacks go %u rows higher: open this file in a browser</text>",
			WIDTH - MARGIN, d->rows - d->shown_rows);
}

static void print_header(struct drawing *d, const char *heading)
{
	const struct bee_profile *profile = d->profile;
	int y = 42;

	fprintf(d->out, "<g id=\"header\"><rect class=\"paper\" width=\"100%%\" height=\"%u\"/>",
		d->header);
	fprintf(d->out, "<text id=\"heading\" x=\"%d\" y=\"23\">", MARGIN);
	print_fitted(d, heading, HEADING_COLUMNS);
	fprintf(d->out, "<text x=\"%d\" y=\"%d\">", MARGIN, y);
	bee_text_print_xml(d->out, bee_weight(d->view, d->view->total).text);
	if (profile->duration_ns)
		fprintf(d->out, " in %s",
			bee_amount(BEE_UNIT_NS, (double)profile->duration_ns).text);
	fputs("</text>", d->out);
	bee_vec_for_each(note, &profile->report.notes) {
		fprintf(d->out, "<text class=\"note\" x=\"%d\" y=\"%d\">", MARGIN, y += ROW);
		print_fitted(d, *note, LINE_COLUMNS);
	}
	fputs("</g>\n", d->out);
}

static void print_box(struct drawing *d, const struct bee_call *call, double offset)
{
	const struct bee_call_frame *frame = &d->tree.frames.at[call->frame];
	double x = MARGIN + offset * d->scale, width = call->total * d->scale;
	double columns = (width - 2 * LABEL_INSET) / CHAR_WIDTH;
	int y = -(int)(call->depth + 1) * ROW;

	fputs("<g><title>", d->out);
	bee_text_print_xml(d->out, frame->name);
	fputs(" (", d->out);
	bee_text_print_xml(d->out, bee_weight(d->view, call->total).text);
	fprintf(d->out,
		", %.2f%%)</title><rect x=\"%.2f\" y=\"%d\" width=\"%.2f\" height=\"%d\" "
		"fill=\"#%06x\"/>",
		100 * call->total / d->view->total, x, y, width, ROW - 1,
		bee_frame_colour(frame->name, frame->kind, call->is_inlined));
	if (columns >= 3) {
		fprintf(d->out, "<text x=\"%.2f\" y=\"%d\">", x + LABEL_INSET, y + 12);
		print_fitted(d, frame->name, (size_t)columns);
	}
	fputs("</g>\n", d->out);
}

static void print_boxes(struct drawing *d)
{
	/* By depth: where the next call starts, as the weight to its left. */
	double *offsets = bee_alloc(d->rows + 1, sizeof(*offsets));

	for (size_t i = 0; i < d->tree.calls.len;) {
		const struct bee_call *call = &d->tree.calls.at[i];
		bool is_drawn = call->total >= NARROWEST / d->scale;

		if (is_drawn) {
			print_box(d, call, offsets[call->depth]);
			offsets[call->depth + 1] = offsets[call->depth];
		}
		offsets[call->depth] += call->total;
		i = is_drawn ? i + 1 : call->end;
	}
	free(offsets);
}

static void print_frame_data(const struct drawing *d, const struct bee_call *call)
{
	const struct bee_call_frame *frame = &d->tree.frames.at[call->frame];
	bool is_code = frame->kind <= BEE_FRAME_JIT;

	fputc('[', d->out);
	bee_text_print_json(d->out, frame->name);
	fprintf(d->out, ",\"#%06x\",\"%s%s\",",
		bee_frame_colour(frame->name, frame->kind, call->is_inlined),
		is_code ? bee_frame_kind_name(frame->kind) : "",
		call->is_inlined ? ", inlined" : "");
	bee_text_print_json(d->out, *frame->source ? frame->source : frame->file);
	fputc(']', d->out);
}

/* Each call is four numbers: frame, depth, total and self. Frames are numbered as they turn up. */
static void print_tree_data(const struct drawing *d)
{
	uint32_t *numbers = bee_alloc(d->tree.frames.len * 2, sizeof(*numbers));
	BEE_VEC(size_t) first_calls = { 0 };

	fputs("\"calls\":[", d->out);
	for_each_call(i, &d->tree, d->least_kept) {
		const struct bee_call *call = &d->tree.calls.at[i];
		uint32_t *number = &numbers[call->frame * 2 + call->is_inlined];

		if (!*number) {
			bee_vec_push(&first_calls, i);
			*number = (uint32_t)first_calls.len;
		}
		fprintf(d->out, "%s%u,%u,%.15g,%.15g", i ? "," : "", *number - 1, call->depth,
			call->total, call->self);
	}
	fputs("],\n\"frames\":[", d->out);
	for (size_t i = 0; i < first_calls.len; i++) {
		fputs(i ? ",\n" : "", d->out);
		print_frame_data(d, &d->tree.calls.at[first_calls.at[i]]);
	}
	fputc(']', d->out);
	bee_vec_free(&first_calls);
	free(numbers);
}

static void print_script(const struct drawing *d)
{
	enum bee_unit unit = d->view->unit;

	fprintf(d->out,
		"<metadata id=\"data\"><![CDATA[{\"margin\":%d,\"row\":%d,\"header\":%u,"
		"\"footer\":%d,\"inset\":%d,\"charWidth\":%g,\"narrowest\":%g,\"isPruned\":%s,"
		"\"unit\":\"%s\",\"counted\":",
		MARGIN, ROW, d->header, FOOTER, LABEL_INSET, CHAR_WIDTH, NARROWEST,
		d->least_kept > 0 ? "true" : "false",
		unit == BEE_UNIT_NS    ? "ns" :
		unit == BEE_UNIT_BYTES ? "bytes" :
					 "count");
	bee_text_print_json(d->out, d->view->counted);
	fputs(",\n", d->out);
	print_tree_data(d);
	fprintf(d->out, "}]]></metadata>\n<script><![CDATA[\n%s]]></script>\n", bee_svg_script);
}

static void print_picture(struct drawing *d)
{
	unsigned int base = d->header + d->shown_rows * ROW, height = base + FOOTER;
	char *heading = bee_heading(d->profile);

	fprintf(d->out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\" "
		"viewBox=\"0 0 %d %u\">\n<style><![CDATA[\n%s]]></style>\n"
		"<rect class=\"paper\" width=\"100%%\" height=\"100%%\"/>\n"
		"<g id=\"boxes\" transform=\"translate(0 %u)\">\n",
		WIDTH, height, WIDTH, height, bee_svg_style, base);
	if (d->view->total > 0)
		print_boxes(d);
	else
		fprintf(d->out, "<text x=\"%d\">Nothing to draw: the profile is empty.</text>",
			MARGIN);
	fputs("</g>\n", d->out);
	print_header(d, heading);
	fprintf(d->out,
		"<g id=\"footer\" transform=\"translate(0 %u)\">"
		"<rect class=\"paper\" width=\"100%%\" height=\"%d\"/>",
		base, FOOTER);
	print_legend(d);
	fputs("</g>\n", d->out);
	if (d->view->total > 0)
		print_script(d);
	fputs("</svg>\n", d->out);
	free(heading);
}

static unsigned int rows_wider_than(const struct drawing *d, double pixels)
{
	unsigned int rows = 0;

	for_each_call(i, &d->tree, pixels / d->scale)
		rows = BEE_MAX(rows, d->tree.calls.at[i].depth + 1);
	return rows;
}

void bee_write_svg(const struct bee_profile *profile, FILE *out)
{
	struct drawing d = { .out = out, .profile = profile, .view = bee_profile_shown(profile) };

	bee_calltree_build(profile, profile->shown_view, BEE_CALLTREE_THREADS, &d.tree);
	d.scale = (WIDTH - 2 * MARGIN) / (d.view->total > 0 ? d.view->total : 1);
	d.least_kept = least_that_fits(&d.tree);
	d.header = 54 + (unsigned int)profile->report.notes.len * ROW;
	d.rows = rows_wider_than(&d, NARROWEST);
	d.shown_rows = rows_wider_than(&d, THIN);
	d.shown_rows = BEE_MIN(d.rows, BEE_MAX(d.shown_rows, THIN_ROWS));
	print_picture(&d);
	bee_calltree_free(&d.tree);
	bee_vec_free(&d.scratch);
}
