// SPDX-License-Identifier: GPL-2.0-or-later
/* Packs a stack copy and its mappings for --defer-unwind, and unpacks them at replay. */
#include "unwind/copy.h"

#include "base/cursor.h"
#include "unwind/arch.h"

void bee_stack_copy_encode(const struct bee_stack_copy *copy, struct bee_buf *out)
{
	const struct bee_user_state *state = &copy->state;
	uint64_t end = 0;

	out->len = 0;
	bee_buf_varint(out, state->abi);
	bee_buf_varint(out, state->when_missing);
	bee_buf_varint(out, state->address_mask);
	bee_buf_varint(out, state->valid_regs);
	for (size_t reg = 0; reg < BEE_MAX_REGS; reg++)
		if (state->valid_regs >> reg & 1)
			bee_buf_varint(out, state->regs[reg]);
	bee_buf_varint(out, copy->mappings.len);
	bee_vec_for_each(mapping, &copy->mappings) {
		bee_buf_varint(out, mapping->start - end);
		bee_buf_varint(out, mapping->end - mapping->start);
		bee_buf_varint(out, mapping->file_offset);
		bee_buf_varint(out, mapping->file_serial);
		end = mapping->end;
	}
	bee_buf_varint(out, state->nr_pieces);
	for (size_t i = 0; i < state->nr_pieces; i++) {
		bee_buf_varint(out, state->pieces[i].address);
		bee_buf_varint(out, state->pieces[i].size);
		bee_buf_add(out, state->pieces[i].bytes, state->pieces[i].size);
	}
}

static void take_mappings(struct bee_cursor *cur, struct bee_stack_copy *out)
{
	struct bee_copied_mapping mapping = { 0 };

	out->mappings.len = 0;
	for (uint64_t left = bee_take_varint(cur); left && !cur->failed; left--) {
		mapping.start = mapping.end + bee_take_varint(cur);
		mapping.end = mapping.start + bee_take_varint(cur);
		mapping.file_offset = bee_take_varint(cur);
		mapping.file_serial = (uint32_t)bee_take_varint(cur);
		bee_vec_push(&out->mappings, mapping);
	}
}

bool bee_stack_copy_decode(const void *bytes, size_t size, struct bee_stack_copy *out)
{
	struct bee_cursor cur = bee_cursor(bytes, size);
	struct bee_user_state *state = &out->state;
	uint64_t abi = bee_take_varint(&cur), when_missing = bee_take_varint(&cur);

	if (abi > UINT8_MAX || (abi && !bee_arch_of_abi((enum bee_user_abi)abi)) ||
	    when_missing >= BEE_NR_STOPS)
		return false;
	state->abi = (enum bee_user_abi)abi;
	state->when_missing = (enum bee_stop)when_missing;
	state->address_mask = bee_take_varint(&cur);
	state->valid_regs = bee_take_varint(&cur);
	for (size_t reg = 0; reg < BEE_MAX_REGS; reg++)
		state->regs[reg] = state->valid_regs >> reg & 1 ? bee_take_varint(&cur) : 0;
	take_mappings(&cur, out);
	out->pieces.len = 0;
	for (uint64_t left = bee_take_varint(&cur); left && !cur.failed; left--) {
		uint64_t address = bee_take_varint(&cur), count = bee_take_varint(&cur);

		bee_vec_push(&out->pieces, { address, (size_t)count, bee_take_bytes(&cur, count) });
	}
	state->pieces = out->pieces.at;
	state->nr_pieces = out->pieces.len;
	return !cur.failed;
}

void bee_stack_copy_free(struct bee_stack_copy *copy)
{
	bee_vec_free(&copy->mappings);
	bee_vec_free(&copy->pieces);
}
