// SPDX-License-Identifier: GPL-2.0-or-later
/* Lists a history's breaks and incidents once, for notes, tables and -I alike. */
#include "history/report.h"

#include "analysis/timeline/gaps.h"
#include "analysis/views/source_notes.h"
#include "base/text.h"

/* A window may reach this far past the records without that being worth a word. */
#define SLIGHT_NS ((int64_t)BEE_NS_PER_S)
#define BRIEF_ROWS 10

static const char *tally_text(const struct bee_history_tally *tally, uint32_t text)
{
	return bee_intern_get(&tally->texts, text);
}

static struct bee_break break_before(const struct bee_survey *survey, size_t index)
{
	return bee_break_between(&survey->stretches.at[index - 1], &survey->stretches.at[index]);
}

static char *cause_of(struct bee_break between)
{
	if (between.is_restart)
		return bee_strdup(between.shift_ns ?
					  "the machine restarted, with its clock behind" :
					  "the machine restarted");
	if (!between.shift_ns)
		return bee_strdup("not recording");
	return bee_format("%sthe clock was set %s by %s",
			  between.gap_ns ? "not recording, and " : "",
			  between.shift_ns > 0 ? "forward" : "back",
			  bee_length_text((uint64_t)llabs(between.shift_ns)).text);
}

static struct bee_date_text range_before(const struct bee_survey *survey, size_t index)
{
	return bee_date_range_text(bee_stretch_end(&survey->stretches.at[index - 1]).realtime_ns,
				   survey->stretches.at[index].start.realtime_ns);
}

static void note_breaks(const struct bee_survey *survey, struct bee_report *report)
{
	size_t nr_gaps = 0, longest = 0;
	uint64_t gaps_ns = 0;
	bool was_set = false;

	for (size_t i = 1; i < survey->stretches.len; i++) {
		struct bee_break between = break_before(survey, i);

		was_set |= between.shift_ns != 0;
		if (!between.gap_ns)
			continue;
		nr_gaps++;
		gaps_ns += (uint64_t)between.gap_ns;
		if (!longest || between.gap_ns > break_before(survey, longest).gap_ns)
			longest = i;
	}
	if (nr_gaps == 1)
		bee_report_note(report, "there is a gap of %s with no record, from %s",
				bee_length_text(gaps_ns).text, range_before(survey, longest).text);
	else if (nr_gaps)
		bee_report_note(
			report,
			"there are %zu gaps with no record, of %s in all, the longest from %s; -I lists them",
			nr_gaps, bee_length_text(gaps_ns).text, range_before(survey, longest).text);
	if (was_set)
		bee_report_note(
			report,
			"the clock was set during this time, and each step is dated as the clock then stood; -I tells when");
}

static void note_ends(const struct bee_survey *survey, struct bee_report *report)
{
	const struct bee_bound *since = &survey->window.since, *until = &survey->window.until;

	if (since->is_set && !since->is_from_boot && since->ns + SLIGHT_NS < survey->first_ns)
		bee_report_note(report, "there is no record of the window's first %s",
				bee_length_text((uint64_t)(survey->first_ns - since->ns)).text);
	if (since->is_from_boot && since->ns + SLIGHT_NS < survey->stretches.at->start.boottime_ns)
		bee_report_note(
			report, "the record starts %s after the boot",
			bee_length_text((uint64_t)survey->stretches.at->start.boottime_ns).text);
	if (until->is_set && !until->is_from_boot && until->ns > survey->last_ns + SLIGHT_NS)
		bee_report_note(report, "there is no record of the window's last %s",
				bee_length_text((uint64_t)(until->ns - survey->last_ns)).text);
}

static void note_losses(const struct bee_history_tally *tally, struct bee_report *report)
{
	for (size_t kind = 0; kind < BEE_NR_LOSSES; kind++)
		if (tally->has_loss[kind])
			bee_report_note(report, "lost %s %s",
					tally->losses[kind] ?
						bee_amount(BEE_UNIT_COUNT,
							   (double)tally->losses[kind])
							.text :
						"an unknown number of",
					bee_loss_names[kind].what);
	if (tally->whole_stacks < tally->user_stacks)
		bee_report_note(
			report,
			"%s of all threads' %s user stacks are cut; a short recording says why",
			bee_amount(BEE_UNIT_COUNT,
				   (double)(tally->user_stacks - tally->whole_stacks))
				.text,
			bee_amount(BEE_UNIT_COUNT, (double)tally->user_stacks).text);
}

void bee_history_add_notes(const struct bee_survey *survey, const struct bee_history_tally *tally,
			   struct bee_report *report)
{
	static const char *const views[BEE_NR_HISTORY_VIEWS] = { "samples", "waits" };
	size_t nr_damaged = survey->nr_damaged + tally->nr_damaged;

	note_ends(survey, report);
	note_breaks(survey, report);
	if (nr_damaged)
		bee_report_note(
			report,
			"lost the rest of %zu of the history's files to damage; copy the folder again, if you can",
			nr_damaged);
	for (size_t view = 0; view < BEE_NR_HISTORY_VIEWS; view++)
		if (tally->view_ns[view] && tally->view_ns[view] < survey->recorded_ns &&
		    !tally->nr_damaged)
			bee_report_note(report, "%s were recorded for only %s of this time",
					views[view], bee_length_text(tally->view_ns[view]).text);
	note_losses(tally, report);
	for (uint32_t note = 1; note <= bee_intern_last(&tally->notes); note++)
		bee_report_note(report, "%s", bee_intern_get(&tally->notes, note));
	if (tally->has_more_notes)
		bee_report_note(report,
				"other steps have more such notes; a shorter window shows its own");
}

static void add_gaps(const struct bee_survey *survey, struct bee_report *report)
{
	static const struct bee_column columns[] = {
		{ .key = "time", .title = "Time", .unit = BEE_UNIT_TEXT },
		{ .key = "duration", .title = "No record", .unit = BEE_UNIT_NS },
		{ .key = "cause", .title = "Cause", .unit = BEE_UNIT_TEXT },
	};
	struct bee_table *table =
		bee_report_table(report, "gaps", "Gaps", columns, BEE_ARRAY_LEN(columns));

	table->brief_rows = BRIEF_ROWS;
	for (size_t i = 1; i < survey->stretches.len; i++) {
		struct bee_date_text start =
			bee_date_text(bee_stretch_end(&survey->stretches.at[i - 1]).realtime_ns);
		char *cause = cause_of(break_before(survey, i));

		bee_table_add_row(table,
				  (struct bee_cell[]){ BEE_TEXT(start.text),
						       BEE_NUMBER(break_before(survey, i).gap_ns),
						       BEE_TEXT(cause) });
		free(cause);
	}
}

static const char *timeline_of(const struct bee_survey *survey,
			       const struct bee_tallied_trigger *trigger)
{
	const struct bee_history_file *file =
		bee_survey_incident(survey, trigger->realtime_ns, trigger->realtime_ns + 1, NULL);

	return file ? file->name : "not kept";
}

static void add_incidents(const struct bee_survey *survey, const struct bee_history_tally *tally,
			  struct bee_report *report)
{
	static const struct bee_column columns[] = {
		{ .key = "time", .title = "Time", .unit = BEE_UNIT_TEXT },
		{ .key = "thread", .title = "Thread", .unit = BEE_UNIT_TEXT },
		{ .key = "tid", .title = "TID", .unit = BEE_UNIT_ID },
		{ .key = "what", .title = "What", .unit = BEE_UNIT_TEXT },
		{ .key = "waited", .title = "At least", .unit = BEE_UNIT_NS },
		{ .key = "timeline", .title = "Timeline", .unit = BEE_UNIT_TEXT },
	};
	struct bee_table *table =
		bee_report_table(report, "incidents", "Incidents", columns, BEE_ARRAY_LEN(columns));

	table->brief_rows = BRIEF_ROWS;
	for (size_t i = tally->triggers.len; i--;) {
		const struct bee_tallied_trigger *trigger = &tally->triggers.at[i];
		struct bee_date_text time = bee_date_text(trigger->realtime_ns);

		bee_table_add_row(table, (struct bee_cell[]){
						 BEE_TEXT(time.text), BEE_TEXT(trigger->thread),
						 BEE_NUMBER(trigger->tid), BEE_TEXT(trigger->what),
						 BEE_NUMBER(trigger->waited_ns),
						 BEE_TEXT(timeline_of(survey, trigger)) });
	}
}

static const char *source_of(const struct bee_history_tally *tally)
{
	return bee_source_name(&(struct bee_machine){ .source = tally->machine.source }) ?:
											   "unknown";
}

void bee_history_add_facts(const struct bee_survey *survey, const struct bee_history_tally *tally,
			   struct bee_report *report)
{
	bee_report_text(report, "host", "Host", tally_text(tally, tally->machine.hostname));
	bee_report_text(report, "kernel", "Kernel", tally_text(tally, tally->machine.release));
	bee_report_text(report, "source", "Source", source_of(tally));
	bee_report_number(report, "duration", "Duration", BEE_UNIT_NS, (double)survey->recorded_ns);
	if (tally->machine.sample_hz)
		bee_report_number(report, "sample_hz", "Rate (Hz)", BEE_UNIT_COUNT,
				  tally->machine.sample_hz);
	if (tally->user_stacks)
		bee_report_number(
			report, "whole_stacks", "Whole stacks", BEE_UNIT_SHARE,
			floor((double)tally->whole_stacks * 1000 / (double)tally->user_stacks) /
				1000);
	if (tally->triggers.len)
		add_incidents(survey, tally, report);
	if (survey->stretches.len > 1)
		add_gaps(survey, report);
}

static void print_field(FILE *out, const char *key, const char *text)
{
	fprintf(out, "  %s: ", key);
	bee_text_print(out, text);
	fputc('\n', out);
}

static void print_coverage(const struct bee_survey *survey, FILE *out)
{
	fputs("coverage\n", out);
	for (size_t i = 0; i < survey->stretches.len; i++) {
		const struct bee_stretch *stretch = &survey->stretches.at[i];

		if (i) {
			struct bee_break between = break_before(survey, i);
			char *cause = cause_of(between);

			if (between.gap_ns)
				fprintf(out, "  gap of %s: %s\n",
					bee_length_text((uint64_t)between.gap_ns).text, cause);
			else
				fprintf(out, "  %s\n", cause);
			free(cause);
		}
		fprintf(out, "  %s (%s)\n",
			bee_date_range_text(stretch->start.realtime_ns,
					    bee_stretch_end(stretch).realtime_ns)
				.text,
			bee_length_text((uint64_t)stretch->duration_ns).text);
	}
}

static void print_incidents(const struct bee_survey *survey, const struct bee_history_tally *tally,
			    FILE *out)
{
	fputs(tally->triggers.len ? "incidents\n" : "incidents\n  none\n", out);
	bee_vec_for_each(trigger, &tally->triggers) {
		fprintf(out, "  %s: ", bee_date_text(trigger->realtime_ns).text);
		bee_text_print(out, trigger->thread);
		fprintf(out, " (%u) ", trigger->tid);
		bee_text_print(out, trigger->what);
		fprintf(out, " for at least %s\n    timeline: %s\n",
			bee_amount(BEE_UNIT_NS, (double)trigger->waited_ns).text,
			timeline_of(survey, trigger));
	}
}

void bee_history_describe(const struct bee_survey *survey, const struct bee_history_tally *tally,
			  FILE *out)
{
	fputs("machine\n", out);
	print_field(out, "host", tally_text(tally, tally->machine.hostname));
	print_field(out, "kernel", tally_text(tally, tally->machine.release));
	fprintf(out, "  cpus: %u\nhistory\n", tally->machine.nr_cpus);
	print_field(out, "recorder", tally_text(tally, tally->machine.recorder));
	print_field(out, "source", source_of(tally));
	fprintf(out, "  rate: %u Hz\n", tally->machine.sample_hz);
	print_field(out, "recorded", bee_length_text(survey->recorded_ns).text);
	print_field(out, "size",
		    bee_amount(BEE_UNIT_BYTES,
			       (double)bee_history_folder_bytes(&survey->folder, false))
			    .text);
	print_coverage(survey, out);
	print_incidents(survey, tally, out);
}
