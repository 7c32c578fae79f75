// SPDX-License-Identifier: GPL-2.0-or-later
/* The interactive report: one page, with the profile as JSON for web/report_model.js to read. */
#include "analysis/profile/calltree.h"
#include "base/text.h"
#include "export/embed.h"
#include "export/format.h"
#include "export/json.h"
#include "export/style.h"

BEE_EMBED(bee_html_style, "report.css");
BEE_EMBED(bee_html_body, "report.html");
BEE_EMBED(bee_html_common, "common.js");
BEE_EMBED(bee_html_model, "report_model.js");
BEE_EMBED(bee_html_widgets, "report_widgets.js");
BEE_EMBED(bee_html_flame, "report_flame.js");
BEE_EMBED(bee_html_functions, "report_functions.js");
BEE_EMBED(bee_html_filters, "report_filters.js");
BEE_EMBED(bee_html_main, "report.js");

/* What calls have in common, so that a call takes only two numbers: its site and its depth. */
struct site {
	uint32_t frame, is_inlined, first_line, last_line;
};

static void print_item(FILE *out, bool is_first, double number)
{
	if (!is_first)
		fputc(',', out);
	bee_print_number(out, number);
}

static void print_frames(FILE *out, const struct bee_calltree *tree)
{
	struct bee_intern paths = { 0 };

	fputs(",\n\"frames\":[", out);
	bee_vec_for_each(frame, &tree->frames) {
		fputs(frame == tree->frames.at ? "[" : ",\n[", out);
		bee_text_print_json(out, frame->name);
		fprintf(out, ",\"%s\",\"#%06x\",\"#%06x\",%u", bee_frame_kind_name(frame->kind),
			bee_frame_colour(frame->name, frame->kind, false),
			bee_frame_colour(frame->name, frame->kind, true),
			bee_intern_text(&paths, frame->file));
		fprintf(out, ",%u]", bee_intern_text(&paths, frame->source));
	}
	fputs("],\n\"paths\":[\"\"", out);
	for (uint32_t id = 1; id <= bee_intern_last(&paths); id++) {
		fputc(',', out);
		bee_text_print_json(out, bee_intern_get(&paths, id));
	}
	fputc(']', out);
	bee_intern_free(&paths);
}

static void print_calls(FILE *out, const struct bee_calltree *tree)
{
	struct bee_intern sites = { 0 };

	fputs(",\n\"calls\":[", out);
	bee_vec_for_each(call, &tree->calls) {
		struct site site = { call->frame, call->is_inlined, call->first_line,
				     call->last_line };

		print_item(out, call == tree->calls.at,
			   bee_intern(&sites, &site, sizeof(site)) - 1);
		print_item(out, false, call->depth);
	}
	fputs("],\n\"sites\":[", out);
	for (uint32_t id = 1; id <= bee_intern_last(&sites); id++) {
		const struct site *site = (const void *)sites.items.at[id - 1].bytes;

		fprintf(out, "%s%u,%u,%u,%u", id > 1 ? "," : "", site->frame, site->is_inlined,
			site->first_line, site->last_line);
	}
	fputc(']', out);
	bee_intern_free(&sites);
}

static void print_threads(FILE *out, const struct bee_profile *profile)
{
	fputs(",\n\"threads\":[", out);
	for (uint32_t id = 0; id <= bee_intern_last(&profile->threads); id++) {
		const struct bee_profile_thread *thread = bee_profile_thread(profile, id);

		bee_json_text(out, id ? ",\n{" : "{", "name",
			      bee_profile_text(profile, thread->name));
		bee_json_text(out, ",", "process", bee_profile_text(profile, thread->process_name));
		fprintf(out, ",\"pid\":%u,\"tid\":%u}", thread->pid, thread->tid);
	}
	fputc(']', out);
}

/* Each sample is four numbers: call, thread, bucket and weight. */
static void print_samples(FILE *out, const struct bee_profile *profile,
			  const struct bee_calltree *tree, const struct bee_profile_view *view)
{
	bool is_first = true;

	fputc('[', out);
	for (size_t i = 0; i < profile->samples.len; i++) {
		const struct bee_profile_sample *sample = &profile->samples.at[i];

		if (&profile->views.at[sample->view] != view)
			continue;
		print_item(out, is_first, tree->sample_calls[i]);
		print_item(out, false, sample->thread);
		print_item(out, false, sample->bucket);
		print_item(out, false, sample->weight);
		is_first = false;
	}
	fputc(']', out);
}

static void print_views(FILE *out, const struct bee_profile *profile,
			const struct bee_calltree *tree)
{
	const char *before = "{";

	fputs(",\n\"views\":[", out);
	for (uint32_t i = 0; i < profile->views.len; i++) {
		const struct bee_profile_view *view = &profile->views.at[i];

		if (!bee_profile_view_is_whole(profile, i))
			continue;
		bee_json_text(out, before, "name", view->name);
		bee_json_text(out, ",", "title", view->title);
		bee_json_text(out, ",", "unit", bee_unit_name(view->unit));
		bee_json_text(out, ",", "counted", view->counted);
		fputs(",\"samples\":", out);
		print_samples(out, profile, tree, view);
		if (tree->bases) {
			fputs(",\"baseSamples\":", out);
			print_samples(out, profile, tree, bee_profile_base(profile, i));
		}
		fputc('}', out);
		before = ",\n{";
	}
	fputc(']', out);
}

static void print_data(FILE *out, const struct bee_profile *profile)
{
	const struct bee_report *report = &profile->report;
	struct bee_calltree tree;

	bee_calltree_build(profile,
			   BEE_CALLTREE_THREADS | BEE_CALLTREE_BY_FILE | BEE_CALLTREE_ALL_VIEWS,
			   &tree);
	bee_json_text(out, "{", "title", bee_profile_text(profile, profile->title));
	bee_json_text(out, ",", "view", bee_profile_shown(profile)->name);
	bee_json_number(out, ",", "hasBase", !!tree.bases);
	bee_json_number(out, ",", "duration", (double)profile->duration_ns);
	bee_json_number(out, ",", "buckets", profile->nr_buckets);
	/* The page makes its own table of functions, for whatever is selected. */
	bee_json_report(out, report,
			report->tables.len && !strcmp(report->tables.at[0]->key, "functions"));
	print_frames(out, &tree);
	print_calls(out, &tree);
	print_threads(out, profile);
	print_views(out, profile, &tree);
	fputc('}', out);
	bee_calltree_free(&tree);
}

void bee_write_html(const struct bee_profile *profile, FILE *out)
{
	const char *const scripts[] = { bee_html_common, bee_html_model,     bee_html_widgets,
					bee_html_flame,	 bee_html_functions, bee_html_filters,
					bee_html_main };
	char *heading = bee_heading(profile);

	fputs("<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
	      "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
	      "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
	      "script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:\">\n"
	      "<link rel=\"icon\" href=\"data:,\">\n<title>",
	      out);
	bee_text_print_xml(out, heading);
	fprintf(out, "</title>\n<style>\n%s</style>\n%s", bee_html_style, bee_html_body);
	fputs("<script id=\"data\" type=\"application/json\">\n", out);
	print_data(out, profile);
	fputs("\n</script>\n<script>\n", out);
	for (size_t i = 0; i < BEE_ARRAY_LEN(scripts); i++)
		fputs(scripts[i], out);
	fputs("</script>\n</html>\n", out);
	free(heading);
}
