// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A flamegraph in one SVG file. The boxes wide enough to see are drawn here, so that it works as a
 * plain image. The whole tree follows as data, from which web/svg.js redraws to zoom and search.
 */
#include "analysis/profile/calltree.h"
#include "base/text.h"
#include "export/embed.h"
#include "export/format.h"
#include "export/style.h"

BEE_EMBED(bee_svg_common, "common.js");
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
#define MAX_HALVINGS 512 /* more than lie between any two weights */
#define MAX_NOTES 4
#define LINE_COLUMNS 150
#define HEADING_COLUMNS 80

struct drawing {
	FILE *out;
	const struct bee_profile *profile;
	const struct bee_profile_view *view;
	struct bee_calltree tree;
	double whole; /* the root's width, as a weight */
	double scale; /* pixels for a weight of 1 */
	double least_kept; /* lighter calls are left out of the data */
	unsigned int header;
	unsigned int rows, shown_rows;
	struct bee_buf scratch;
};

/* The call after @i in depth-first order that weighs at least @least, or the number of calls. */
static size_t next_call(const struct bee_calltree *tree, size_t i, double least)
{
	for (i++; i < tree->calls.len && bee_call_width(tree, i) < least;)
		i = tree->calls.at[i].end;
	return i;
}

#define for_each_call(i, tree, least) \
	for (size_t i = 0; (i) < (tree)->calls.len; (i) = next_call(tree, i, least))

/* The smallest of the whole's half, quarter and so on that few enough calls weigh. */
static double least_that_fits(const struct bee_calltree *tree)
{
	double parts[MAX_HALVINGS + 1];
	size_t counts[MAX_HALVINGS + 1] = { 0 }; /* of calls, by the largest part that they weigh */
	int halvings = 0, whole_log = ilogb(bee_call_width(tree, 0));

	if (tree->calls.len <= MAX_DATA_CALLS)
		return 0;
	for (int i = 0; i <= MAX_HALVINGS; i++)
		parts[i] = ldexp(bee_call_width(tree, 0), -i);
	for (size_t i = 0; i < tree->calls.len; i++) {
		double width = bee_call_width(tree, i);
		int count = width > 0 ? whole_log - ilogb(width) : MAX_HALVINGS;

		counts[count < MAX_HALVINGS ? count + (parts[count] > width) : MAX_HALVINGS]++;
	}
	for (size_t total = counts[0]; total + counts[halvings + 1] <= MAX_DATA_CALLS;)
		total += counts[++halvings];
	return parts[halvings];
}

static void print_fitted(struct drawing *d, const char *text, size_t columns)
{
	bee_text_print_xml(d->out, bee_text_fit(&d->scratch, text, columns));
	fputs("</text>", d->out);
}

static void print_swatch(FILE *out, int *x, const char *name, uint32_t colour)
{
	fprintf(out,
		"<rect x=\"%d\" y=\"10\" width=\"12\" height=\"12\" fill=\"#%06x\"/>"
		"<text x=\"%d\" y=\"20\">%s</text>",
		*x, colour, *x + 17, name);
	*x += 32 + 7 * (int)strlen(name);
}

static void print_kinds(const struct drawing *d, int x)
{
	bool has_kind[BEE_NR_FRAME_KINDS] = { 0 }, has_inlined = false;

	bee_vec_for_each(frame, &d->tree.frames)
		has_kind[frame->kind] = true;
	for_each_call(i, &d->tree, d->least_kept)
		has_inlined |= d->tree.calls.at[i].is_inlined;
	for (enum bee_frame_kind kind = 0; kind <= BEE_FRAME_LAST_CODE; kind++)
		if (has_kind[kind])
			print_swatch(d->out, &x, bee_frame_kind_name(kind),
				     bee_frame_colour("", kind, false));
	if (has_inlined)
		print_swatch(d->out, &x, "inlined", bee_frame_colour("", BEE_FRAME_USER, true));
}

static void print_legend(const struct drawing *d)
{
	int x = MARGIN;

	fputs("<g id=\"legend\">", d->out);
	if (d->tree.bases) {
		print_swatch(d->out, &x, "new", bee_change_colour(0, 1));
		print_swatch(d->out, &x, "grew", bee_change_colour(1, 3));
		print_swatch(d->out, &x, "same", bee_change_colour(1, 1));
		print_swatch(d->out, &x, "shrank", bee_change_colour(3, 1));
		print_swatch(d->out, &x, "gone", bee_change_colour(1, 0));
	} else {
		print_kinds(d, x);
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
	size_t nr_notes = profile->report.notes.len;
	char *totals = bee_totals(profile);
	int y = 42;

	fprintf(d->out, "<g id=\"header\"><rect class=\"paper\" width=\"100%%\" height=\"%u\"/>",
		d->header);
	fprintf(d->out, "<text id=\"heading\" x=\"%d\" y=\"23\">", MARGIN);
	print_fitted(d, heading, HEADING_COLUMNS);
	fprintf(d->out, "<text x=\"%d\" y=\"%d\">", MARGIN, y);
	bee_text_print_xml(d->out, totals);
	if (profile->duration_ns && !d->tree.bases)
		fprintf(d->out, " in %s",
			bee_amount(BEE_UNIT_NS, (double)profile->duration_ns).text);
	if (*bee_profile_coverage(profile, &d->scratch)) {
		fputs(", ", d->out);
		bee_text_print_xml(d->out, bee_buf_text(&d->scratch));
	}
	fputs("</text>", d->out);
	for (size_t i = 0; i < BEE_MIN(nr_notes, MAX_NOTES); i++) {
		fprintf(d->out, "<text class=\"note\" x=\"%d\" y=\"%d\">", MARGIN, y += ROW);
		if (i + 1 == MAX_NOTES && nr_notes > MAX_NOTES)
			fprintf(d->out, "and %zu more notes, in the text and HTML reports</text>",
				nr_notes - i);
		else
			print_fitted(d, profile->report.notes.at[i], LINE_COLUMNS);
	}
	fputs("</g>\n", d->out);
	free(totals);
}

static void print_box(struct drawing *d, size_t index, double offset)
{
	const struct bee_call *call = &d->tree.calls.at[index];
	const struct bee_call_frame *frame = &d->tree.frames.at[call->frame];
	const double *base = d->tree.bases ? &d->tree.bases[index].total : NULL;
	double x = MARGIN + offset * d->scale, width = bee_call_width(&d->tree, index) * d->scale;
	double columns = (width - 2 * LABEL_INSET) / CHAR_WIDTH;
	char *weight = bee_weight_and_base(d->view, call->total, base);
	int y = -(int)(call->depth + 1) * ROW;

	fputs("<g><title>", d->out);
	bee_text_print_xml(d->out, frame->name);
	fputs(" (", d->out);
	bee_text_print_xml(d->out, weight);
	free(weight);
	if (!base)
		fprintf(d->out, ", %.2f%%", 100 * call->total / d->whole);
	fprintf(d->out,
		")</title><rect x=\"%.2f\" y=\"%d\" width=\"%.2f\" height=\"%d\" fill=\"#%06x\"/>",
		x, y, width, ROW - 1,
		base ? bee_change_colour(*base, call->total) :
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
		bool is_drawn = bee_call_width(&d->tree, i) >= NARROWEST / d->scale;

		if (is_drawn) {
			print_box(d, i, offsets[call->depth]);
			offsets[call->depth + 1] = offsets[call->depth];
		}
		offsets[call->depth] += bee_call_width(&d->tree, i);
		i = is_drawn ? i + 1 : call->end;
	}
	free(offsets);
}

static void print_frame_data(const struct drawing *d, const struct bee_call *call)
{
	const struct bee_call_frame *frame = &d->tree.frames.at[call->frame];
	bool is_code = frame->kind <= BEE_FRAME_LAST_CODE;

	fputc('[', d->out);
	bee_text_print_json(d->out, frame->name);
	fprintf(d->out, ",\"#%06x\",\"%s%s\",",
		bee_frame_colour(frame->name, frame->kind, call->is_inlined),
		is_code ? bee_frame_kind_name(frame->kind) : "",
		call->is_inlined ? ", inlined" : "");
	bee_text_print_json(d->out, *frame->source ? frame->source : frame->file);
	fputc(']', d->out);
}

/* Frame, depth, total and self; and in a comparison the base's total and self, and the width. */
static void print_call_data(const struct drawing *d, size_t index, uint32_t frame)
{
	const struct bee_call *call = &d->tree.calls.at[index];
	struct bee_call_base base = d->tree.bases ? d->tree.bases[index] :
						    (struct bee_call_base){ 0 };
	double numbers[] = { frame,	 call->depth, call->total, call->self,
			     base.total, base.self,   base.width };

	for (size_t i = 0; i < (d->tree.bases ? BEE_ARRAY_LEN(numbers) : 4); i++) {
		if (index || i)
			fputc(',', d->out);
		bee_print_number(d->out, numbers[i]);
	}
}

/* Frames are numbered as they turn up. */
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
		print_call_data(d, i, *number - 1);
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
	fprintf(d->out,
		"<metadata id=\"data\"><![CDATA[{\"margin\":%d,\"row\":%d,"
		"\"inset\":%d,\"charWidth\":%g,\"narrowest\":%g,\"isPruned\":%d,"
		"\"hasBase\":%d,\"unit\":\"%s\",\"counted\":",
		MARGIN, ROW, LABEL_INSET, CHAR_WIDTH, NARROWEST, d->least_kept > 0, !!d->tree.bases,
		bee_unit_name(d->view->unit));
	bee_text_print_json(d->out, d->view->counted);
	fputs(",\n", d->out);
	print_tree_data(d);
	fprintf(d->out, "}]]></metadata>\n<script><![CDATA[\n%s%s]]></script>\n", bee_svg_common,
		bee_svg_script);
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
	if (d->whole > 0)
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
	if (d->whole > 0)
		print_script(d);
	fputs("</svg>\n", d->out);
	free(heading);
}

static unsigned int rows_wider_than(const struct drawing *d, double pixels)
{
	unsigned int rows = 0;

	for_each_call(i, &d->tree, pixels / d->scale)
		rows = BEE_MAX(rows, d->tree.calls.at[i].depth + 1U);
	return rows;
}

void bee_write_svg(const struct bee_profile *profile, FILE *out)
{
	struct drawing d = { .out = out, .profile = profile, .view = bee_profile_shown(profile) };

	bee_calltree_build(profile, BEE_CALLTREE_THREADS, &d.tree);
	d.whole = bee_call_width(&d.tree, 0);
	d.scale = (WIDTH - 2 * MARGIN) / (d.whole > 0 ? d.whole : 1);
	d.least_kept = least_that_fits(&d.tree);
	d.header = 54 + (unsigned int)BEE_MIN(profile->report.notes.len, MAX_NOTES) * ROW;
	d.rows = rows_wider_than(&d, NARROWEST);
	d.shown_rows = rows_wider_than(&d, THIN);
	d.shown_rows = BEE_MIN(d.rows, BEE_MAX(d.shown_rows, THIN_ROWS));
	print_picture(&d);
	bee_calltree_free(&d.tree);
	bee_vec_free(&d.scratch);
}
