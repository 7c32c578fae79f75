// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/views/heap_notes.h"

#include "analysis/views/health.h"

static const char *const causes[BEE_NR_HEAP_LOSSES] = {
	[BEE_HEAP_STATIC] =
		"the heap is not sampled in a program that is linked statically; link it dynamically",
	[BEE_HEAP_NOT_PRELOADED] =
		"the heap is not sampled in a program that did not load libbeeheap.so; keep "
		"LD_PRELOAD in its environment, with a build for its architecture, and no setuid",
	[BEE_HEAP_OWN_ALLOCATOR] =
		"what an allocator of its own hands out is not sampled; make that the program's "
		"malloc, as a shared library, or mark it with BEE_HEAP_ALLOC",
	[BEE_HEAP_UNSEEN_FREES] =
		"it can free memory without the sampler's knowledge, so the live and peak heap of its "
		"process are left out; --metric alloc_space shows what was allocated",
	[BEE_HEAP_LOST_FREES] =
		"frees were lost, so what it had allocated until then is left out of its live "
		"heap, and its peak may be too low",
};

void bee_heap_add_notes(struct bee_timeline *timeline, struct bee_report *report)
{
	if (!timeline->health->losses[BEE_LOSS_HEAPS].count)
		return;
	for (size_t cause = 0; cause < BEE_NR_HEAP_LOSSES; cause++) {
		const struct bee_heap_culprits *names = &timeline->health->heap_culprits[cause];
		struct bee_buf list = { 0 };

		for (size_t i = 0; i < names->count; i++) {
			bee_buf_add_text(&list, i ? ", " : "");
			bee_buf_add_text(&list,
					 bee_capture_text(timeline->capture, names->texts[i]));
		}
		if (names->count)
			bee_report_note(report, "%s%s: %s", bee_buf_text(&list),
					names->has_more ? " and others" : "", causes[cause]);
		bee_vec_free(&list);
	}
}

const char *bee_heap_remedy(struct bee_timeline *timeline)
{
	if (timeline->health->losses[BEE_LOSS_HEAPS].count)
		return "the heap sampler could not follow its programs, as said above";
	if (timeline->capture->machine.recorded & BEE_RECORDED_HEAP)
		return "no call of malloc was sampled; --heap-interval 1 takes every one";
	return "record with --view heap -- COMMAND";
}
