/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Counts the stacks that lack a language's frames, and says why they do. */
#ifndef BEE_ANALYSIS_VIEWS_RUNTIME_NOTES_H
#define BEE_ANALYSIS_VIEWS_RUNTIME_NOTES_H

#include "analysis/profile/table.h"
#include "capture/reader.h"

#define BEE_MAX_VERSIONS_TOLD 4

/* Zeroed, it has none. */
struct bee_runtime_lacks {
	uint64_t counts[BEE_NR_LANGUAGES][BEE_NR_RUNTIME_LACKS];
	uint32_t unknown_versions[BEE_NR_LANGUAGES][BEE_MAX_VERSIONS_TOLD]; /* texts */
};

void bee_runtime_lacks_add(struct bee_runtime_lacks *lacks, const struct bee_event *event);
void bee_runtime_add_notes(const struct bee_runtime_lacks *lacks, const struct bee_capture *capture,
			   struct bee_report *report);

#endif
