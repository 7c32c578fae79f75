// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/views/stack_text.h"

#include "analysis/profile/own_code.h"
#include "analysis/profile/profile.h"
#include "base/text.h"

static void add_word(struct bee_buf *text, size_t start, const char *separator, const char *word)
{
	bee_buf_add_text(text, text->len > start ? separator : "");
	bee_text_add(text, word, strlen(word));
}

static void add_frames(struct bee_buf *text, struct bee_timeline *timeline, uint32_t stack,
		       size_t most_frames, const char *separator)
{
	const struct bee_stack_node *nodes = timeline->capture->stacks.at;
	size_t start = text->len;

	for (; most_frames && nodes[stack].caller; most_frames--, stack = nodes[stack].caller) {
		const struct bee_function *functions;
		size_t count = bee_name_frame(timeline->namer, nodes[stack].frame, &functions);

		while (count--) {
			add_word(text, start, separator, functions[count].name);
			if (bee_frame_is_kernel(timeline->capture, nodes[stack].frame))
				bee_buf_add_text(text, "_[k]");
		}
	}
	if (!nodes[stack].caller && bee_stop_lacks_root(nodes[stack].stop))
		add_word(text, start, separator, BEE_TRUNCATED);
}

void bee_stack_add_text(struct bee_buf *text, struct bee_timeline *timeline, uint32_t stack,
			const char *separator)
{
	add_frames(text, timeline, stack, SIZE_MAX, separator);
}

/* "" for any other frame than the kernel's. */
static const char *kernel_function(struct bee_timeline *timeline, uint32_t stack)
{
	uint32_t frame = timeline->capture->stacks.at[stack].frame;
	const struct bee_function *functions;

	if (!bee_frame_is_kernel(timeline->capture, frame))
		return "";
	bee_name_frame(timeline->namer, frame, &functions);
	return functions->name;
}

static uint32_t below_scheduler(struct bee_timeline *timeline, uint32_t stack)
{
	while (bee_code_rank(kernel_function(timeline, stack), "", true) == BEE_CODE_SCHEDULER)
		stack = timeline->capture->stacks.at[stack].caller;
	return stack;
}

const char *bee_stack_wait_channel(struct bee_timeline *timeline, uint32_t stack)
{
	return kernel_function(timeline, below_scheduler(timeline, stack));
}

static uint32_t innermost_user_node(const struct bee_capture *capture, uint32_t stack)
{
	while (bee_frame_is_kernel(capture, capture->stacks.at[stack].frame))
		stack = capture->stacks.at[stack].caller;
	return capture->stacks.at[stack].caller ? stack : 0;
}

void bee_stack_add_gist(struct bee_buf *text, struct bee_timeline *timeline, uint32_t stack,
			size_t most_frames)
{
	uint32_t user = innermost_user_node(timeline->capture, stack);

	add_frames(text, timeline, user ? user : below_scheduler(timeline, stack), most_frames,
		   " < ");
}

struct bee_own_function bee_stack_own_function(struct bee_timeline *timeline, uint32_t stack)
{
	const struct bee_capture *capture = timeline->capture;
	struct bee_own_function best = { .name = "" };

	for (; capture->stacks.at[stack].caller && best.rank != BEE_CODE_OWN;
	     stack = capture->stacks.at[stack].caller) {
		uint32_t frame = capture->stacks.at[stack].frame;
		const char *path = bee_capture_text(
			capture, capture->files.at[capture->frames.at[frame].file].path);
		const struct bee_function *functions;

		for (size_t count = bee_name_frame(timeline->namer, frame, &functions); count--;) {
			const char *name = functions[count].name;
			enum bee_code_rank rank =
				bee_code_rank(name, path, bee_frame_is_kernel(capture, frame));

			if (rank > best.rank)
				best = (struct bee_own_function){ .name = name,
								  .stack = stack,
								  .rank = rank };
		}
	}
	return best;
}

void bee_waker_add_name(struct bee_buf *text, const struct bee_timeline *timeline,
			const struct bee_waker *waker)
{
	bool is_soft = waker->context == BEE_WAKE_SOFTIRQ;

	if (waker->context == BEE_WAKE_TASK) {
		bee_buf_add_text(text, bee_timeline_thread_name(timeline, waker->thread));
	} else if (waker->interrupt) {
		bee_buf_add_text(text, is_soft ? "softirq " : "irq ");
		bee_buf_add_text(text, bee_capture_text(timeline->capture, waker->interrupt));
	} else {
		bee_buf_add_text(text, is_soft ? "a softirq" : "an interrupt");
	}
}
