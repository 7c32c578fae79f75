// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/timeline/coverage.h"

#include <inttypes.h>
#include <stdio.h>

#include "analysis/profile/profile.h"
#include "base/clock_window.h"

static void add_number(struct bee_buf *text, const char *before, uint64_t number)
{
	char digits[24];

	snprintf(digits, sizeof(digits), "%" PRIu64, number);
	bee_buf_add_text(text, before);
	bee_buf_add_text(text, digits);
}

/* With all its digits: rounded, a short window late in a capture would end where it starts. */
static void add_time(struct bee_buf *text, const char *before, uint64_t ns, const char *space)
{
	static const char *const units[] = { "s", "ms", "us", "ns" };
	const char *const *unit = units;
	uint64_t step = BEE_NS_PER_S;

	for (; ns && ns < step; unit++)
		step /= 1000;
	add_number(text, before, ns / step);
	for (const char *point = "."; (ns %= step); point = "") {
		step /= 10;
		add_number(text, point, ns / step);
	}
	bee_buf_add_text(text, space);
	bee_buf_add_text(text, *unit);
}

static int64_t realtime_of(const struct bee_timeline *timeline, uint64_t time_ns)
{
	const struct bee_machine *machine = &timeline->capture->machine;

	return (int64_t)(machine->start_realtime_ns + (time_ns - machine->start_ns));
}

static void add_clock_times(struct bee_buf *text, const struct bee_timeline *timeline)
{
	bee_buf_add_text(text, "from ");
	bee_buf_add_text(text, bee_date_range_text(realtime_of(timeline, timeline->start_ns),
						   realtime_of(timeline, timeline->end_ns))
				       .text);
}

const char *bee_window_text(const struct bee_timeline *timeline, struct bee_buf *text)
{
	uint64_t origin_ns = timeline->capture->start_ns;

	text->len = 0;
	if (timeline->filter->is_by_clock)
		add_clock_times(text, timeline);
	if (text->len || (timeline->start_ns == origin_ns && !timeline->ends_early))
		return bee_buf_text(text);
	add_time(text, "from ", timeline->start_ns - origin_ns, " ");
	if (timeline->ends_early)
		add_time(text, " to ", timeline->end_ns - origin_ns, " ");
	else
		bee_buf_add_text(text, " to the end");
	bee_buf_add_text(text, " of the capture");
	return bee_buf_text(text);
}

static void add_option(struct bee_buf *text, const char *name, bool is_negated)
{
	bee_buf_add_text(text, text->len ? " --" : "--");
	bee_buf_add_text(text, is_negated ? "no-" : "");
	bee_buf_add_text(text, name);
}

static void add_rule(struct bee_buf *text, const struct bee_thread_rule *rule)
{
	static const char *const options[] = {
		[BEE_BY_PID] = "pid",
		[BEE_BY_TID] = "tid",
		[BEE_BY_PROCESS_NAME] = "process-name",
		[BEE_BY_THREAD_NAME] = "thread-name",
		[BEE_BY_CGROUP] = "cgroup",
	};

	add_option(text, options[rule->kind], rule->excludes);
	if (rule->number) {
		add_number(text, " ", rule->number);
		return;
	}
	bee_buf_add_text(text, " '");
	bee_buf_add_text(text, rule->glob);
	bee_buf_add_text(text, "'");
}

static void add_cpus(struct bee_buf *text, const struct bee_timeline *timeline)
{
	const char *before = " ";

	add_option(text, "cpu", false);
	for (uint32_t first = 0, end; first < timeline->filter->cpus.len; first = end + 1) {
		for (end = first; bee_timeline_shows_cpu(timeline, end);)
			end++;
		if (end == first)
			continue;
		add_number(text, before, first);
		if (end - 1 > first)
			add_number(text, "-", end - 1);
		before = ",";
	}
}

static void add_limit(struct bee_buf *text, const char *name, uint64_t ns)
{
	if (!ns)
		return;
	add_option(text, name, false);
	add_time(text, " ", ns, "");
}

const char *bee_filters_text(const struct bee_timeline *timeline, struct bee_buf *text)
{
	const struct bee_timeline_filter *filter = timeline->filter;

	text->len = 0;
	bee_vec_for_each(rule, &filter->rules)
		add_rule(text, rule);
	if (filter->cpus.len)
		add_cpus(text, timeline);
	if (filter->skip_idle)
		add_option(text, "skip-idle", false);
	if (filter->no_kthread)
		add_option(text, "kthread", true);
	add_limit(text, "min-block-time", filter->min_block_ns);
	add_limit(text, "max-block-time", filter->max_block_ns);
	return bee_buf_text(text);
}

const char *bee_coverage_text(const struct bee_timeline *timeline, struct bee_buf *text)
{
	struct bee_buf window = { 0 }, filters = { 0 };

	bee_join_coverage(bee_window_text(timeline, &window), bee_filters_text(timeline, &filters),
			  text);
	bee_vec_free(&window);
	bee_vec_free(&filters);
	return bee_buf_text(text);
}
