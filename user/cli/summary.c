// SPDX-License-Identifier: GPL-2.0-or-later
#include "cli/summary.h"

#include "analysis/views/health.h"
#include "analysis/views/views.h"

static void add_amount(struct bee_buf *line, const char *before, enum bee_unit unit, double number,
		       const char *after)
{
	bee_buf_add_text(line, before);
	bee_buf_add_text(line, bee_amount(unit, number).text);
	bee_buf_add_text(line, after);
}

static void add_count(struct bee_buf *line, uint64_t count, const char *noun)
{
	add_amount(line, line->len ? ", " : "", BEE_UNIT_COUNT, (double)count, noun);
	bee_buf_add_text(line, count == 1 ? "" : "s");
}

static void say_counts(const struct bee_timeline *timeline, const struct bee_health *health)
{
	uint64_t samples = health->events[BEE_EVENT_SAMPLE];
	uint64_t switches = health->events[BEE_EVENT_SWITCH];
	uint32_t recorded = timeline->capture->machine.recorded;
	struct bee_buf line = { 0 };

	if (health->events[BEE_EVENT_SCOPE_BEGIN] || recorded == BEE_RECORDED_SCOPES)
		add_count(&line, health->events[BEE_EVENT_SCOPE_BEGIN], " scope");
	if (health->events[BEE_EVENT_ALLOC])
		add_count(&line, health->events[BEE_EVENT_ALLOC], " heap sample");
	if ((recorded & BEE_RECORDED_SAMPLES) || (!line.len && !(recorded & BEE_RECORDED_SCHED)))
		add_count(&line, samples, " sample");
	if (health->idle_samples)
		add_amount(&line, " (", BEE_UNIT_COUNT, (double)health->idle_samples, " idle)");
	if (recorded & BEE_RECORDED_SCHED)
		add_amount(&line, line.len ? " and " : "", BEE_UNIT_COUNT, (double)switches,
			   switches == 1 ? " switch" : " switches");
	add_amount(&line, " in ", BEE_UNIT_NS, (double)(timeline->end_ns - timeline->start_ns), "");
	if (health->user_stacks) {
		add_amount(&line, "; ", BEE_UNIT_SHARE, bee_health_whole_share(health), "");
		add_amount(&line, " of ", BEE_UNIT_COUNT, (double)health->user_stacks,
			   " user stacks are whole");
	}
	if (!bee_names_lack_something(timeline->namer) && !bee_health_has_losses(health) &&
	    health->cutoff == BEE_CUTOFF_NONE &&
	    (health->events[BEE_EVENT_END] || timeline->ends_early))
		bee_buf_add_text(&line, "; nothing was lost");
	bee_say("%s", bee_buf_text(&line));
	bee_vec_free(&line);
}

void bee_summarize_timeline(struct bee_timeline *timeline)
{
	const struct bee_health *health = timeline->health;
	struct bee_report report = { 0 };

	say_counts(timeline, health);
	if (timeline->filter->rules.len && !health->events[BEE_EVENT_THREAD])
		bee_say("no thread passes the filters; -I without them lists the processes");
	else if (!health->shows_only_unfollowed && timeline->filter->view == BEE_VIEW_CPU &&
		 (timeline->capture->machine.recorded & BEE_RECORDED_SAMPLES) &&
		 health->events[BEE_EVENT_SAMPLE] == health->idle_samples)
		bee_say("no sample found a program running; record with --off-cpu to see where it waits, or raise -F if its work is brief");
	bee_health_add_notes(timeline, &report);
	bee_vec_for_each(note, &report.notes)
		bee_say("%s", *note);
	bee_report_free(&report);
}

void bee_summarize_files(const char *const *paths, size_t nr_paths)
{
	struct bee_buf line = { 0 };

	for (size_t i = 0; i < nr_paths; i++) {
		if (!strcmp(paths[i], "-"))
			continue;
		bee_buf_add_text(&line, line.len ? ", " : "");
		bee_buf_add_text(&line, paths[i]);
	}
	if (line.len)
		bee_say("wrote %s", bee_buf_text(&line));
	bee_vec_free(&line);
}
