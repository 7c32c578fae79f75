// SPDX-License-Identifier: GPL-2.0-or-later
/* The interactive report: one page, with the profile as JSON for web/report_model.js to read. */
#include <inttypes.h>
#include <time.h>

#include "analysis/profile/calltree.h"
#include "analysis/profile/own_code.h"
#include "base/text.h"
#include "export/embed.h"
#include "export/format.h"
#include "export/json.h"
#include "export/style.h"
#include "export/web/html_report.h"
#include "export/web/packed.h"

BEE_EMBED(bee_html_style, "report.css");
BEE_EMBED(bee_html_body, "report.html");
BEE_EMBED(bee_html_common, "common.js");
BEE_EMBED(bee_html_packed, "report_packed.js");
BEE_EMBED(bee_html_costs, "report_costs.js");
BEE_EMBED(bee_html_model, "report_model.js");
BEE_EMBED(bee_html_widgets, "report_widgets.js");
BEE_EMBED(bee_html_table, "report_table.js");
BEE_EMBED(bee_html_flame, "report_flame.js");
BEE_EMBED(bee_html_functions, "report_functions.js");
BEE_EMBED(bee_html_filters, "report_filters.js");
BEE_EMBED(bee_html_findings, "report_findings.js");
BEE_EMBED(bee_html_details, "report_details.js");
BEE_EMBED(bee_html_main, "report.js");

static void print_frames(FILE *out, const struct bee_calltree *tree, struct bee_intern *texts)
{
	fputs(",\n\"frames\":[", out);
	bee_vec_for_each(frame, &tree->frames) {
		fputs(frame == tree->frames.at ? "[" : ",\n[", out);
		bee_text_print_json(out, frame->name);
		fprintf(out, ",\"%s\",\"#%06x\",\"#%06x\",%u", bee_frame_kind_name(frame->kind),
			bee_frame_colour(frame->name, frame->kind, false),
			bee_frame_colour(frame->name, frame->kind, true),
			bee_intern_text(texts, frame->file));
		fprintf(out, ",%u,%u]", bee_intern_text(texts, frame->source),
			bee_code_rank(frame->name, frame->file, frame->kind == BEE_FRAME_KERNEL));
	}
	fputc(']', out);
}

/* Each is a source's path, a line's number, and its text. */
static void print_source_lines(FILE *out, const struct bee_profile *profile,
			       struct bee_intern *texts)
{
	bool is_first = true;

	fputs(",\n\"sourceLines\":[", out);
	bee_map_for_each(line, &profile->source_lines) {
		const char *source = bee_profile_text(profile, (uint32_t)(line->key >> 32));

		fprintf(out, "%s[%u,%u,", is_first ? "" : ",\n", bee_intern_text(texts, source),
			(uint32_t)line->key);
		bee_text_print_json(out, bee_profile_text(profile, (uint32_t)line->value));
		fputc(']', out);
		is_first = false;
	}
	fputc(']', out);
}

/* A site is what calls have in common, so that each takes only two numbers. */
static void print_calls(FILE *out, const struct bee_calltree *tree)
{
	struct bee_numbers calls = { 0 }, sites = { 0 };
	struct bee_intern site_ids = { 0 };

	bee_vec_for_each(call, &tree->calls) {
		const uint32_t site[] = { call->frame, call->is_inlined, call->line };
		uint32_t known = bee_intern_last(&site_ids);
		uint32_t id = bee_intern(&site_ids, site, sizeof(site));

		for (size_t i = 0; id > known && i < BEE_ARRAY_LEN(site); i++)
			bee_vec_push(&sites, site[i]);
		bee_vec_push(&calls, id - 1);
		bee_vec_push(&calls, call->depth);
	}
	bee_print_packed(out, "calls", &calls, 2);
	bee_print_packed(out, "sites", &sites, 3);
	bee_intern_free(&site_ids);
}

static void print_threads(FILE *out, const struct bee_profile *profile, struct bee_intern *texts)
{
	struct bee_numbers threads = { 0 };

	for (uint32_t id = 0; id <= bee_intern_last(&profile->threads); id++) {
		const struct bee_profile_thread *thread = bee_profile_thread(profile, id);
		const char *process = bee_profile_text(profile, thread->process_name);

		bee_vec_push(&threads,
			     bee_intern_text(texts, bee_profile_text(profile, thread->name)));
		bee_vec_push(&threads, bee_intern_text(texts, process));
		bee_vec_push(&threads, thread->pid);
		bee_vec_push(&threads, thread->tid);
	}
	bee_print_packed(out, "threads", &threads, 4);
}

/* A sample has its bucket. An interval, which covers many, has its start instead. */
static void print_samples(FILE *out, const struct bee_profile *profile,
			  const struct bee_calltree *tree, const struct bee_profile_view *view)
{
	struct bee_numbers samples = { 0 }, intervals = { 0 };
	size_t nr_long = 0;

	for (size_t i = 0; i < profile->samples.len; i++) {
		const struct bee_profile_sample *sample = &profile->samples.at[i];
		bool is_long = sample->bucket == BEE_MANY_BUCKETS;
		uint64_t time = is_long ? profile->long_starts_ns.at[nr_long++] : sample->bucket;
		struct bee_numbers *numbers = is_long ? &intervals : &samples;

		if (&profile->views.at[sample->view] != view)
			continue;
		bee_vec_push(numbers, tree->sample_calls[i]);
		bee_vec_push(numbers, sample->thread);
		bee_vec_push(numbers, (double)time);
		bee_vec_push(numbers,
			     view->unit == BEE_UNIT_NS ? round(sample->weight) : sample->weight);
	}
	bee_print_packed(out, view->is_base ? "baseSamples" : "samples", &samples, 4);
	if (!view->is_base)
		bee_print_packed(out, "intervals", &intervals, 4);
}

/* As samples, but with a finding's index for a bucket. */
static void print_finding_weights(FILE *out, const struct bee_profile *profile,
				  const struct bee_calltree *tree)
{
	struct bee_numbers numbers = { 0 };

	bee_vec_for_each(row, &profile->finding_weights.rows) {
		bee_vec_push(&numbers, tree->sample_calls[row->sample]);
		bee_vec_push(&numbers, profile->samples.at[row->sample].thread);
		bee_vec_push(&numbers, row->finding);
		bee_vec_push(&numbers, round(row->weight));
	}
	bee_print_packed(out, "findingWeights", &numbers, 4);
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
		print_samples(out, profile, tree, view);
		if (view->knows_findings)
			print_finding_weights(out, profile, tree);
		if (tree->bases)
			print_samples(out, profile, tree, bee_profile_base(profile, i));
		fputc('}', out);
		before = ",\n{";
	}
	fputc(']', out);
}

static void print_texts(FILE *out, const struct bee_intern *texts)
{
	fputs(",\n\"texts\":[\"\"", out);
	for (uint32_t id = 1; id <= bee_intern_last(texts); id++) {
		fputc(',', out);
		bee_text_print_json(out, bee_intern_get(texts, id));
	}
	fputc(']', out);
}

/* The browser's zone may not be that of the report's other times, so each bucket's edge has its own. */
static void print_clock(FILE *out, const struct bee_profile *profile)
{
	fprintf(out, ",\"clock\":{\"startMs\":%" PRIu64 ",\"offsets\":[",
		(uint64_t)(profile->start_realtime_ns / BEE_NS_PER_MS));
	tzset();
	for (uint32_t edge = 0; edge <= profile->nr_buckets; edge++) {
		uint64_t ns = profile->start_realtime_ns + edge * bee_profile_bucket_ns(profile);
		time_t seconds = (time_t)((ns + BEE_NS_PER_S / 2) / BEE_NS_PER_S);
		struct tm local = { 0 };

		localtime_r(&seconds, &local);
		fprintf(out, "%s%ld", edge ? "," : "", local.tm_gmtoff);
	}
	fputs("]}", out);
}

static void print_data(FILE *out, const struct bee_profile *profile)
{
	struct bee_intern texts = { 0 };
	struct bee_buf coverage = { 0 };
	struct bee_calltree tree;

	bee_calltree_build(profile,
			   BEE_CALLTREE_THREADS | BEE_CALLTREE_BY_FILE | BEE_CALLTREE_BY_LINE |
				   BEE_CALLTREE_ALL_VIEWS,
			   &tree);
	bee_json_text(out, "{", "title", bee_profile_text(profile, profile->title));
	bee_json_text(out, ",", "covers", bee_profile_coverage(profile, &coverage));
	bee_json_text(out, ",", "view", bee_profile_shown(profile)->name);
	bee_json_number(out, ",", "hasBase", !!tree.bases);
	bee_json_number(out, ",", "origin", (double)profile->origin_ns);
	bee_json_number(out, ",", "duration", (double)profile->duration_ns);
	bee_json_number(out, ",", "buckets", profile->nr_buckets);
	bee_json_number(out, ",", "bucketLength", (double)bee_profile_bucket_ns(profile));
	if (profile->is_by_clock)
		print_clock(out, profile);
	bee_html_print_report(out, &profile->report, &texts);
	print_frames(out, &tree, &texts);
	print_source_lines(out, profile, &texts);
	print_calls(out, &tree);
	print_threads(out, profile, &texts);
	print_views(out, profile, &tree);
	print_texts(out, &texts);
	fputc('}', out);
	bee_calltree_free(&tree);
	bee_intern_free(&texts);
	bee_vec_free(&coverage);
}

void bee_write_html(const struct bee_profile *profile, FILE *out)
{
	const char *const scripts[] = {
		bee_html_common,  bee_html_packed,   bee_html_costs,   bee_html_model,
		bee_html_widgets, bee_html_table,    bee_html_flame,   bee_html_functions,
		bee_html_filters, bee_html_findings, bee_html_details, bee_html_main,
	};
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
