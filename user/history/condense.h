/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Boils a period of a recording down to what a history keeps: weights by thread and stack. */
#ifndef BEE_HISTORY_CONDENSE_H
#define BEE_HISTORY_CONDENSE_H

#include "analysis/timeline/timeline.h"
#include "history/step_writer.h"

/* The stalls that tripped a trigger: from the start of the first to the last trip. Zeroed for none. */
struct bee_tripped {
	uint64_t from_ns, until_ns;
};

void bee_condense_machine(const struct bee_capture *capture, struct bee_step_writer *writer);
/* Adds @timeline to the writer's step, which began at @step_start_ns on the timeline's clock. */
struct bee_tripped bee_condense(struct bee_timeline *timeline, bool is_draft,
				uint64_t step_start_ns, struct bee_step_writer *writer);
/* Adds the names of a period that has been condensed before, as a draft. */
void bee_condense_late_names(struct bee_timeline *timeline, struct bee_step_writer *writer);

#endif
