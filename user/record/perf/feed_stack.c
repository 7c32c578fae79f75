// SPDX-License-Identifier: GPL-2.0-or-later
/* Turns the call chain or stack copy of one of perf's samples into a stack for the encoder. */
#include <ctype.h>
#include <linux/perf_event.h>

#include "record/perf/feed.h"
#include "unwind/chain.h"

#define PREFETCHED_BYTES 4096U
#define ARM_LR 14
/* rbx, and r12 to r15; and ebx, which has the same number. */
#define X86_UNSAVED_IN_INTERRUPTS 0xf008
/* From sched_wakeup's probe. Any further out may be those of a waker that was interrupted. */
#define FRAMES_TO_WAKER 5

static const char *const softirq_functions[] = { "__do_softirq", "handle_softirqs", NULL };
static const char *const waker_functions[] = { "try_to_wake_up", NULL };
/* In these, the user registers are of a program that is no longer mapped. */
static const char *const exec_functions[] = { "load_elf_binary", "do_exit", NULL };
/* Where only some registers are saved, these ways into the kernel save the stack pointer. */
static const char *const entries_with_sp[] = { "tracesys", "page_fault", "trace_page_fault",
					       "async_page_fault", NULL };

bool bee_perf_has_partial_regs(const struct bee_arch *arch, const char *release)
{
	return arch && arch->abi == BEE_ABI_X86_64 && release && isdigit((unsigned char)*release) &&
	       strverscmp(release, "4.1") < 0;
}

static bool passes_through(const struct bee_perf_feed *feed, const struct bee_kernel_stack *stack,
			   const char *const *functions)
{
	struct bee_host *host = feed->encoder->host;
	struct bee_kernel_place place;

	for (size_t i = 0; host->find_kernel_place && i < stack->len; i++) {
		if (!host->find_kernel_place(host, stack->addresses[i], &place) || !place.function)
			continue;
		for (const char *const *name = functions; *name; name++)
			if (!strcmp(place.function, *name))
				return true;
	}
	return false;
}

static struct bee_kernel_stack kernel_half(struct bee_perf_feed *feed,
					   const struct bee_perf_stream *stream,
					   const struct bee_perf_record *record)
{
	const struct bee_perf_sample *sample = &record->sample;

	feed->kernel_frames.len = 0;
	for (size_t i = 0; i < BEE_MIN(sample->kernel_chain.len, BEE_MAX_FRAMES); i++)
		bee_vec_push(&feed->kernel_frames, bee_perf_word(sample->kernel_chain, i));
	if (!feed->kernel_frames.len && record->mode == BEE_PERF_MODE_KERNEL && sample->ip)
		bee_vec_push(&feed->kernel_frames, sample->ip);
	return (struct bee_kernel_stack){
		.addresses = feed->kernel_frames.at,
		.len = feed->kernel_frames.len,
		.starts_at_pc = !stream->format.kind,
		.is_cut = sample->chain_is_full && !sample->user_chain.len,
	};
}

bool bee_perf_feed_is_in_waker(struct bee_perf_feed *feed, const struct bee_perf_stream *stream,
			       const struct bee_perf_record *record)
{
	struct bee_kernel_stack stack = kernel_half(feed, stream, record);

	stack.len = BEE_MIN(stack.len, FRAMES_TO_WAKER);
	return passes_through(feed, &stack, waker_functions);
}

static struct bee_code *code_at(struct bee_space *space, uint64_t address)
{
	size_t index = bee_space_first_after(space, address);

	return index < space->code.len && space->code.at[index].start <= address ?
		       &space->code.at[index] :
		       NULL;
}

static enum bee_link link_at(struct bee_files *files, const struct bee_code *code, uint64_t pc,
			     bool is_caller)
{
	struct bee_file *file = code->owner;

	if (!file->is_loaded)
		bee_files_load(files, file);
	if (!file->rules)
		return BEE_LINK_UNKNOWN;
	return bee_chain_link(files->unwinder, file->rules, bee_arch_of_file(file->elf),
			      pc - code->start + code->file_offset, is_caller);
}

/*
 * Keeps the frames that can be trusted, and gives why they end. The kernel follows whatever is in
 * the frame pointer's register, so it passes over the caller of a function that has no frame.
 */
static enum bee_stop take_user_chain(struct bee_perf_feed *feed, struct bee_space *space,
				     const struct bee_perf_sample *sample)
{
	bool has_skipped = false;

	for (size_t i = 0; i < BEE_MIN(sample->user_chain.len, BEE_MAX_FRAMES); i++) {
		uint64_t pc = bee_perf_word(sample->user_chain, i) &
			      (feed->address_mask ?: UINT64_MAX);
		const struct bee_code *code = code_at(space, pc - (i > 0));

		if (!code)
			return i ? BEE_STOP_CHAIN : BEE_STOP_NO_MAPPING;
		bee_vec_push(&feed->user_frames, pc);

		enum bee_link link = link_at(feed->encoder->tasks.files, code, pc, i > 0);

		if (link == BEE_LINK_ENTRY)
			return has_skipped ? BEE_STOP_CHAIN : BEE_STOP_ROOT;
		has_skipped |= link == BEE_LINK_SKIPS_CALLER;
	}
	return sample->chain_is_full ? BEE_STOP_DEPTH : BEE_STOP_CHAIN;
}

/* perf does not give Arm's status register. Only code with no unwind table depends on the guess. */
static void guess_instruction_set(struct bee_user_state *copy, const struct bee_arch *arch)
{
	bool is_thumb = copy->regs[arch->pc] & 2 || copy->regs[ARM_LR] & 1;

	copy->regs[BEE_ARM_CPSR] = is_thumb ? BEE_ARM_CPSR_THUMB : 0;
	copy->valid_regs |= (uint64_t)1 << BEE_ARM_CPSR;
}

/* False if the sample has none. */
static bool take_copy(const struct bee_perf_feed *feed, const struct bee_perf_attr *attr,
		      const struct bee_perf_record *record, struct bee_memory *piece,
		      struct bee_user_state *out)
{
	const struct bee_perf_sample *sample = &record->sample;

	if (!sample->user_abi || !(attr->sample_type & PERF_SAMPLE_STACK_USER))
		return false;
	*out = (struct bee_user_state){
		.address_mask = feed->address_mask,
		.pieces = piece,
		.nr_pieces = bee_cursor_left(&sample->stack) != 0,
		.when_missing = sample->stack_is_full ? BEE_STOP_COPY_LIMIT : BEE_STOP_UNREADABLE,
	};
	bee_arch_take_perf_regs(feed->arch, sample->user_abi, attr->user_regs, sample->user_regs.at,
				out);

	const struct bee_arch *arch = bee_arch_of_abi(out->abi);

	if (!arch)
		return false;
	if (record->mode != BEE_PERF_MODE_USER)
		out->valid_regs &= ~arch->unsaved_in_calls;
	if (feed->has_partial_regs)
		out->valid_regs &= ~(uint64_t)X86_UNSAVED_IN_INTERRUPTS;
	if (out->abi == BEE_ABI_ARM)
		guess_instruction_set(out, arch);
	*piece = (struct bee_memory){ .address = out->regs[arch->sp],
				      .size = bee_cursor_left(&sample->stack),
				      .bytes = sample->stack.at };
	/* Another CPU wrote it, and the unwinder would wait for each frame's line in turn. */
	for (size_t at = 0; at < BEE_MIN(piece->size, PREFETCHED_BYTES); at += BEE_CACHE_LINE_BYTES)
		__builtin_prefetch(piece->bytes + at);
	return true;
}

/* A quick system call leaves the stack pointer of some earlier entry, and perf copies from there. */
static bool has_stale_sp(const struct bee_perf_feed *feed, const struct bee_perf_record *record,
			 struct bee_kernel_stack entry)
{
	if (!feed->has_partial_regs || record->mode == BEE_PERF_MODE_USER)
		return false;
	if (!entry.len)
		return true;
	entry.addresses += entry.len - 1;
	entry.len = 1;
	return !passes_through(feed, &entry, entries_with_sp);
}

/* For a sample with no copy to unwind. Its frames go to @feed->user_frames. */
static enum bee_stop user_half(struct bee_perf_feed *feed, const struct bee_perf_attr *attr,
			       const struct bee_perf_record *record, struct bee_space *space)
{
	bool has_chain = attr->sample_type & PERF_SAMPLE_CALLCHAIN && !attr->omits_user_chain;
	bool has_copy = attr->sample_type & PERF_SAMPLE_STACK_USER;

	if (record->sample.user_chain.len)
		return take_user_chain(feed, space, &record->sample);
	if (record->mode == BEE_PERF_MODE_USER && code_at(space, record->sample.ip))
		bee_vec_push(&feed->user_frames, record->sample.ip);
	if (!has_chain && !has_copy)
		return BEE_STOP_NOT_TAKEN;
	return record->mode == BEE_PERF_MODE_KERNEL ? BEE_STOP_KERNEL_ONLY : BEE_STOP_UNREADABLE;
}

uint32_t bee_perf_feed_stack(struct bee_perf_feed *feed, const struct bee_perf_stream *stream,
			     const struct bee_perf_record *record, const struct bee_origin *origin)
{
	struct bee_raw_stack stack = { .kernel = kernel_half(feed, stream, record),
				       .stop = BEE_STOP_KERNEL_ONLY };
	struct bee_user_state copy;
	struct bee_memory piece;
	bool is_unmapped;

	if (!origin->thread)
		return passes_through(feed, &stack.kernel, softirq_functions) ?
			       bee_encode_stack(feed->encoder, origin, &stack) :
			       0;

	struct bee_space *space = &origin->thread->process->space;

	feed->user_frames.len = 0;
	if (take_copy(feed, &stream->attr, record, &piece, &copy)) {
		stack.copy = &copy;
		if (copy.abi == BEE_ABI_X86_64 && has_stale_sp(feed, record, stack.kernel)) {
			copy.nr_pieces = 0;
			copy.when_missing = BEE_STOP_UNREADABLE;
		}
		is_unmapped = !code_at(space, copy.regs[bee_arch_of_abi(copy.abi)->pc]);
	} else {
		stack.stop = user_half(feed, &stream->attr, record, space);
		stack.len = feed->user_frames.len;
		stack.addresses = stack.len ? feed->user_frames.at : NULL;
		is_unmapped = stack.stop == BEE_STOP_NO_MAPPING;
	}
	if (is_unmapped && origin->thread->process->details.flags & BEE_PROCESS_OUTSIDER)
		stack = (struct bee_raw_stack){ .kernel = stack.kernel, .stop = BEE_STOP_OUTSIDER };
	else if (is_unmapped && (origin->thread->process->details.flags & BEE_PROCESS_KERNEL ||
				 passes_through(feed, &stack.kernel, exec_functions)))
		stack = (struct bee_raw_stack){ .kernel = stack.kernel,
						.stop = BEE_STOP_KERNEL_ONLY };
	return bee_encode_stack(feed->encoder, origin, &stack);
}
