// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/stack_text.h"

#include "analysis/profile.h"
#include "base/text.h"

/* How the functions begin through which the supported kernels enter an interrupt. */
static const char *const interrupt_entries[] = {
	"__do_softirq",	 "handle_softirqs", "sysvec_",	 "fred_sysvec_", "common_interrupt",
	"asm_sysvec_",	 "asm_common_int",  "el0_irq",	 "el1_irq",	 "el0_interrupt",
	"el1_interrupt", "__irq_svc",	    "__irq_usr", NULL,
};

static const char *const scheduler_functions[] = { "__schedule",   "schedule",	  "context_switch",
						   "__traceiter_", "io_schedule", NULL };

static bool begins_with_any(const char *name, const char *const *prefixes)
{
	for (; *prefixes; prefixes++)
		if (!strncmp(name, *prefixes, strlen(*prefixes)))
			return true;
	return false;
}

static void add_word(struct bee_buf *text, size_t start, const char *separator, const char *word)
{
	bee_buf_add_text(text, text->len > start ? separator : "");
	bee_text_add(text, word, strlen(word));
}

void bee_stack_add_text(struct bee_buf *text, struct bee_timeline *timeline, uint32_t stack,
			uint32_t base, const char *separator)
{
	const struct bee_stack_node *nodes = timeline->capture->stacks.at;
	size_t start = text->len;

	for (; stack != base && nodes[stack].caller; stack = nodes[stack].caller) {
		const struct bee_function *functions;
		size_t count = bee_name_frame(timeline->namer, nodes[stack].frame, &functions);

		while (count--) {
			add_word(text, start, separator, functions[count].name);
			if (bee_frame_is_kernel(timeline->capture, nodes[stack].frame))
				bee_buf_add_text(text, "_[k]");
		}
	}
	if (!base && bee_stop_is_cut(nodes[stack].stop))
		add_word(text, start, separator, BEE_TRUNCATED);
}

static bool is_kernel_function(struct bee_timeline *timeline, uint32_t stack,
			       const char *const *prefixes)
{
	uint32_t frame = timeline->capture->stacks.at[stack].frame;
	const struct bee_function *functions;

	if (!bee_frame_is_kernel(timeline->capture, frame))
		return false;
	bee_name_frame(timeline->namer, frame, &functions);
	return begins_with_any(functions->name, prefixes);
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
	const struct bee_stack_node *nodes = timeline->capture->stacks.at;
	uint32_t user = innermost_user_node(timeline->capture, stack), base;

	if (user)
		stack = user;
	while (is_kernel_function(timeline, stack, scheduler_functions))
		stack = nodes[stack].caller;
	for (base = stack; base && most_frames; most_frames--)
		base = nodes[base].caller;
	bee_stack_add_text(text, timeline, stack, nodes[base].caller ? base : 0, " < ");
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

uint32_t bee_waker_stack_base(struct bee_timeline *timeline, const struct bee_waker *waker)
{
	const struct bee_stack_node *nodes = timeline->capture->stacks.at;

	if (waker->context == BEE_WAKE_TASK)
		return 0;
	for (uint32_t stack = waker->stack; nodes[stack].caller; stack = nodes[stack].caller)
		if (is_kernel_function(timeline, stack, interrupt_entries))
			return nodes[stack].caller;
	/* With no entry in sight, any frame might be the bystander's. */
	return waker->stack;
}
