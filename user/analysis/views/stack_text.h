/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Puts stacks and wakers into words. Functions that take @text append to it. */
#ifndef BEE_ANALYSIS_VIEWS_STACK_TEXT_H
#define BEE_ANALYSIS_VIEWS_STACK_TEXT_H

#include "analysis/profile/own_code.h"
#include "analysis/timeline/timeline.h"

/* Innermost first. The names are cleaned, and the kernel's end in "_[k]". */
void bee_stack_add_text(struct bee_buf *text, struct bee_timeline *timeline, uint32_t stack,
			const char *separator);
/*
 * The few frames that say the most about a wait, as in "read < load < main": the innermost user
 * ones, or else the kernel's below the scheduler.
 */
void bee_stack_add_gist(struct bee_buf *text, struct bee_timeline *timeline, uint32_t stack,
			size_t most_frames);

struct bee_own_function {
	const char *name; /* lasts as long as the timeline, and may hold any bytes; or "" */
	uint32_t stack; /* the part of the stack that ends in it */
	enum bee_code_rank rank;
};

/* The program's own innermost function, or failing that its runtime's, or the kernel's. */
struct bee_own_function bee_stack_own_function(struct bee_timeline *timeline, uint32_t stack);

/* A thread's name, or such as "irq eth0", "softirq TIMER" or "an interrupt". */
void bee_waker_add_name(struct bee_buf *text, const struct bee_timeline *timeline,
			const struct bee_waker *waker);

/* The kernel function that called the scheduler, or "". */
const char *bee_stack_wait_channel(struct bee_timeline *timeline, uint32_t stack);

static inline bool bee_frame_is_kernel(const struct bee_capture *capture, uint32_t frame)
{
	uint32_t kind = capture->files.at[capture->frames.at[frame].file].kind;

	return kind == BEE_FILE_KERNEL || kind == BEE_FILE_MODULE;
}

#endif
