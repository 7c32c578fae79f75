/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a profile makes of programs' scopes: a view, and the report's tables. */
#ifndef BEE_ANALYSIS_VIEWS_SCOPE_VIEWS_H
#define BEE_ANALYSIS_VIEWS_SCOPE_VIEWS_H

#include "analysis/views/weigher.h"

struct bee_view bee_scopes_view_begin(struct bee_weigher *weigher);

/* Finishing adds the tables of scopes, requests and heaps, for those that the timeline has. */
struct bee_view bee_marks_report_begin(struct bee_timeline *timeline, struct bee_report *report);

#endif
