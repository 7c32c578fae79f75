// SPDX-License-Identifier: GPL-2.0-or-later
/* Says whose code each [jit] is, and how to get its names. */
#include "analysis/views/jit_notes.h"

/* One more than its generator, or 0 if the frame is no unnamed generated code. */
static uint8_t judge(struct bee_timeline *timeline, const struct bee_stack_node *node)
{
	const struct bee_capture *capture = timeline->capture;
	const struct bee_file_info *file = &capture->files.at[capture->frames.at[node->frame].file];
	const struct bee_function *function;

	if (file->kind != BEE_FILE_JIT || node->is_folded)
		return 0;
	bee_name_frame(timeline->namer, node->frame, &function);
	return function->is_unknown ? (uint8_t)(1 + file->generator) : 0;
}

void bee_unnamed_jit_count(struct bee_timeline *timeline, const uint64_t *uses, size_t nr_stacks,
			   struct bee_unnamed_jit *out)
{
	uint8_t *verdicts = bee_alloc(nr_stacks, sizeof(*verdicts));

	for (size_t stack = 1; stack < nr_stacks; stack++) {
		const struct bee_stack_node *node = &timeline->capture->stacks.at[stack];

		/* With no copy of its stack, a runtime's own decoder had nothing to go by. */
		if (!node->caller || node->stop == BEE_STOP_SHED || node->stop == BEE_STOP_OVERHEAD)
			continue;
		if (node->caller < stack)
			verdicts[stack] = verdicts[node->caller];
		verdicts[stack] = verdicts[stack] ?: judge(timeline, node);
		if (verdicts[stack])
			out->stacks[verdicts[stack] - 1] += uses[stack];
	}
	free(verdicts);
}

void bee_unnamed_jit_add_notes(const struct bee_unnamed_jit *unnamed, struct bee_report *report)
{
	for (enum bee_generator generator = 0; generator < BEE_NR_GENERATORS; generator++) {
		uint64_t count = unnamed->stacks[generator];

		if (count)
			bee_report_note(report, "[jit] in %s %s is code that %s did not name: %s",
					bee_amount(BEE_UNIT_COUNT, (double)count).text,
					count == 1 ? "stack" : "stacks",
					bee_generator_name(generator),
					bee_generator_remedy(generator));
	}
}
