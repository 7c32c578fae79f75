/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Says which heaps a capture lacks, why, and what would help. */
#ifndef BEE_ANALYSIS_VIEWS_HEAP_NOTES_H
#define BEE_ANALYSIS_VIEWS_HEAP_NOTES_H

#include "analysis/profile/table.h"
#include "analysis/timeline/timeline.h"

void bee_heap_add_notes(struct bee_timeline *timeline, struct bee_report *report);
/* For a timeline with no heap sample. */
const char *bee_heap_remedy(struct bee_timeline *timeline);

#endif
