/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The report's table of blocked time by what it was spent on. */
#ifndef BEE_ANALYSIS_VIEWS_WAIT_REPORT_H
#define BEE_ANALYSIS_VIEWS_WAIT_REPORT_H

#include "analysis/profile/table.h"
#include "analysis/views/view.h"

/* There is no table if the capture tells nothing of any wait that is shown. */
struct bee_view bee_wait_report_begin(struct bee_timeline *timeline, struct bee_report *report);

#endif
