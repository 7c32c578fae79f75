// SPDX-License-Identifier: GPL-2.0-or-later
/* Checks a stack's header, and finds its kernel frames, registers and pieces. */
#include "record/module/stack_record.h"

/* What to blame if the unwinder finds something missing. */
static enum bee_stop blame(enum bee_copy_end end)
{
	switch (end) {
	case BEE_COPY_NO_USER:
		return BEE_STOP_KERNEL_ONLY;
	case BEE_COPY_LIMIT:
		return BEE_STOP_COPY_LIMIT;
	case BEE_COPY_CONTEXT:
		return BEE_STOP_CONTEXT_LIMIT;
	case BEE_COPY_SHED:
	case BEE_COPY_MEMO:
		return BEE_STOP_SHED;
	case BEE_COPY_OVER_BUDGET:
		return BEE_STOP_OVERHEAD;
	case BEE_COPY_OUTSIDER:
		return BEE_STOP_OUTSIDER;
	default:
		return BEE_STOP_UNREADABLE;
	}
}

bool bee_stack_record_parse(struct bee_cursor cur, struct bee_stack_record *out)
{
	const struct bee_stack *header = out->header = bee_take_bytes(&cur, sizeof(*header));

	if (!header || header->nr_regs > BEE_MAX_REGS ||
	    (header->abi && !bee_arch_of_abi(header->abi)) ||
	    header->nr_kernel_frames > BEE_MAX_KERNEL_FRAMES ||
	    header->kernel_memo > BEE_KERNEL_MEMOS)
		return false;
	out->kernel = bee_kernel_stack_of(
		bee_take_bytes(&cur, header->nr_kernel_frames * sizeof(uint64_t)),
		header->nr_kernel_frames, header->flags);

	const void *regs = bee_take_bytes(&cur, header->nr_regs * sizeof(uint64_t));

	if (!regs)
		return false;
	memcpy(out->user.regs, regs, header->nr_regs * sizeof(uint64_t));
	out->user.abi = header->abi;
	out->user.valid_regs = header->valid_regs & (((uint64_t)1 << header->nr_regs) - 1);
	out->user.when_missing = blame(header->copy_end);
	out->pieces.len = 0;
	for (unsigned int i = 0; i < header->nr_pieces; i++) {
		const struct bee_piece *piece = bee_take_bytes(&cur, sizeof(*piece));

		if (!piece)
			return false;
		bee_vec_push(
			&out->pieces,
			(struct bee_memory){
				piece->address, piece->size_bytes,
				bee_take_bytes(&cur, ((uint64_t)piece->size_bytes + 7) & ~7ULL) });
	}
	out->user.pieces = out->pieces.at;
	out->user.nr_pieces = out->pieces.len;
	out->words = (struct bee_walk_words){
		.at = cur.at, .size = header->flags & BEE_STACK_WALKED ? bee_cursor_left(&cur) : 0
	};
	return !cur.failed;
}
