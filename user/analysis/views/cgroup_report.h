/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The report's table of CPU time and waiting by cgroup. */
#ifndef BEE_ANALYSIS_VIEWS_CGROUP_REPORT_H
#define BEE_ANALYSIS_VIEWS_CGROUP_REPORT_H

#include "analysis/profile/table.h"
#include "analysis/views/view.h"

/* There is no table if all that ran was in the root cgroup. */
struct bee_view bee_cgroup_report_begin(struct bee_timeline *timeline, struct bee_report *report);

#endif
