/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The report's tables on threads, their waits, and CPUs. */
#ifndef BEE_ANALYSIS_VIEWS_SCHED_REPORT_H
#define BEE_ANALYSIS_VIEWS_SCHED_REPORT_H

#include "analysis/profile/table.h"
#include "analysis/views/view.h"

/* Appends the views that add the tables to @report; none if the capture has no switches. */
void bee_sched_report_begin(struct bee_timeline *timeline, struct bee_report *report,
			    struct bee_views *views);

#endif
