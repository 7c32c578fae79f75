// SPDX-License-Identifier: GPL-2.0-or-later
/* The words for findings, and their ends. */
#include "analysis/profile/finding.h"

const char *const bee_finding_kind_names[BEE_NR_FINDING_KINDS] = {
	[BEE_FOUND_STALL] = "stall",
	[BEE_FOUND_BUSY_LOOP] = "busy loop",
	[BEE_FOUND_REQUEST] = "request",
	[BEE_FOUND_DEADLOCK] = "deadlock",
};

const char *const bee_cause_kind_names[BEE_NR_CAUSE_KINDS] = {
	[BEE_CAUSE_RUNNING] = "running",     [BEE_CAUSE_BLOCKED] = "blocked",
	[BEE_CAUSE_RUNNABLE] = "runnable",   [BEE_CAUSE_THROTTLED] = "throttled",
	[BEE_CAUSE_INTERRUPT] = "interrupt", [BEE_CAUSE_QUEUED] = "queued",
	[BEE_CAUSE_UNKNOWN] = "unknown",     [BEE_CAUSE_OTHER] = "other",
};

void bee_finding_destroy(struct bee_finding *finding)
{
	if (!finding)
		return;
	bee_vec_free(&finding->sentences);
	bee_vec_free(&finding->causes);
	bee_vec_free(&finding->intervals);
	bee_intern_free(&finding->texts);
	free(finding);
}

void bee_finding_list_free(struct bee_finding_list *list)
{
	bee_vec_for_each(finding, list)
		bee_finding_destroy(*finding);
	bee_vec_free(list);
}
