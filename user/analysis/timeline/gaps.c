// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/timeline/gaps.h"

const struct bee_loss_name bee_loss_names[BEE_NR_LOSSES] = {
	[BEE_LOSS_SAMPLES] = { "samples", "samples" },
	[BEE_LOSS_SCHED] = { "sched", "switches and wakings" },
	[BEE_LOSS_TASKS] = { "tasks", "forks, execs and exits" },
	[BEE_LOSS_MAPPINGS] = { "mappings", "mapping records" },
	[BEE_LOSS_DETAIL] = { "detail", "interrupts and other detail" },
	[BEE_LOSS_DAMAGE] = { "segments", "segments of the file" },
	[BEE_LOSS_MARKS] = { "marks", "scopes and other marks" },
	[BEE_LOSS_HEAPS] = { "heaps", "heaps, in whole or in part" },
	[BEE_LOSS_ONLINE] = { "new-cpu", "moments on a CPU that came online" },
	[BEE_LOSS_ISOLATED] = { "isolated-cpu", "moments on an isolated CPU" },
	[BEE_LOSS_THROTTLED] = { "throttled", "moments of throttling" },
	[BEE_LOSS_UNSAMPLED] = { "unsampled", "periods of CPU time" },
};

static void report_unfinished(struct bee_gaps *gaps, uint64_t end_ns)
{
	bee_vec_for_each(gap, &gaps->latest) {
		if (!gap->is_unfinished)
			continue;
		gap->end_ns = BEE_MAX(end_ns, gap->start_ns);
		gaps->on_gap(gaps->context, gap);
		gap->is_unfinished = false;
	}
}

void bee_gaps_add(struct bee_gaps *gaps, const struct bee_event *event)
{
	size_t index = (size_t)event->cpu * BEE_NR_LOSSES + event->lost.kind;
	struct bee_gap *gap = bee_vec_slot(&gaps->latest, index);
	bool opens = bee_loss_opens_gap(event);

	/* Damage ends the open gaps, since the events that close them may be lost in it. */
	if (opens && event->lost.kind == BEE_LOSS_DAMAGE)
		report_unfinished(gaps, event->time_ns);
	if (!gap->is_unfinished) {
		uint64_t start_ns =
			event->time_ns - BEE_MIN(event->lost.duration_ns, event->time_ns);

		*gap = (struct bee_gap){ event->lost.kind, event->cpu,
					 BEE_MAX(start_ns, gap->end_ns) };
	}
	gap->is_unfinished = opens;
	if (opens)
		return;
	gap->end_ns = BEE_MAX(event->time_ns, gap->start_ns);
	gap->count = event->lost.count;
	gaps->on_gap(gaps->context, gap);
}

void bee_gaps_finish(struct bee_gaps *gaps, uint64_t end_ns)
{
	report_unfinished(gaps, end_ns);
	bee_vec_free(&gaps->latest);
}
