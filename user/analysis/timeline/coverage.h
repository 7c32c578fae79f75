/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Puts into words what the window and the filters leave of a capture. Every output says it. */
#ifndef BEE_ANALYSIS_TIMELINE_COVERAGE_H
#define BEE_ANALYSIS_TIMELINE_COVERAGE_H

#include "analysis/timeline/timeline.h"

/* Each replaces the content of @text, and gives it. It is empty if nothing is left out. */

/* "from 1.5 s to 2 s of the capture" */
const char *bee_window_text(const struct bee_timeline *timeline, struct bee_buf *text);
/* "--tid 7 --cpu 0-3" */
const char *bee_filters_text(const struct bee_timeline *timeline, struct bee_buf *text);
/* Both, as bee_join_coverage() words them. */
const char *bee_coverage_text(const struct bee_timeline *timeline, struct bee_buf *text);

#endif
