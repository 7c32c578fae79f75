/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a profile makes of programs' marks: two views, and the report's tables. */
#ifndef BEE_ANALYSIS_VIEWS_SCOPE_VIEWS_H
#define BEE_ANALYSIS_VIEWS_SCOPE_VIEWS_H

#include "analysis/views/projection.h"

void bee_fill_scopes(struct bee_projection *projection);
void bee_fill_heap(struct bee_projection *projection);

/* Adds the tables of scopes, requests and heaps, for those that the timeline has. */
void bee_report_marks(struct bee_timeline *timeline, struct bee_report *report);

#endif
