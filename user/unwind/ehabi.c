// SPDX-License-Identifier: GPL-2.0-or-later
/* Interprets the unwind instructions of Arm's exception tables (EHABI). */
#include "unwind/ehabi.h"

#include "base/cursor.h"

enum { SP = 13, LR = 14, PC = 15 };
#define FINISH 0xb0
#define MAX_FRAME_WORDS (1 << 22)

struct frame {
	uint8_t base; /* the virtual stack pointer is this register plus @offset */
	int32_t offset;
	uint32_t popped;
	int32_t slots[PC + 1];
};

static bool pop(struct frame *frame, uint32_t mask)
{
	/* Whatever follows a pop of the stack pointer lies in some other place. */
	if (!mask || frame->popped & 1 << SP)
		return false;
	for (unsigned int reg = 0; reg <= PC; reg++) {
		if (!(mask >> reg & 1))
			continue;
		frame->slots[reg] = frame->offset;
		frame->offset += 4;
	}
	frame->popped |= mask;
	return true;
}

static bool skip(struct frame *frame, uint64_t words)
{
	frame->offset += 4 * (int32_t)BEE_MIN(words, MAX_FRAME_WORDS);
	return words < MAX_FRAME_WORDS;
}

static bool run(struct frame *frame, uint8_t code, struct bee_cursor *cur)
{
	switch (code) {
	case 0x00 ... 0x3f:
		return skip(frame, code + 1U);
	case 0x40 ... 0x7f:
		frame->offset -= 4 * (code - 0x3f);
		return true;
	case 0x80 ... 0x8f:
		return pop(frame, (code & 15U) << 12 | (uint32_t)bee_take_le(cur, 1) << 4);
	case 0x90 ... 0x9c:
		frame->base = code & 15;
		frame->offset = 0;
		return !frame->popped;
	case 0xa0 ... 0xaf:
		return pop(frame, ((2U << (code & 7)) - 1) << 4 | (code & 8 ? 1 << LR : 0));
	case 0xb1:
		return pop(frame, bee_take_le(cur, 1) & 15);
	case 0xb2:
		return skip(frame, 0x81 + bee_take_varint(cur));
	case 0xb3: /* The rest pop floating-point registers, in the old format or the new. */
	case 0xc8 ... 0xc9:
		return skip(frame, 2 * ((bee_take_le(cur, 1) & 15) + 1) + (code == 0xb3));
	case 0xb8 ... 0xbf:
	case 0xd0 ... 0xd7:
		return skip(frame, 2 * ((code & 7U) + 1) + (code < 0xc0));
	default:
		return false;
	}
}

bool bee_ehabi_rule(const struct bee_exidx_entry *entry, struct bee_rule_draft *out)
{
	struct bee_cursor cur = bee_cursor(entry->instructions, entry->size);
	struct frame frame = { SP };

	while (bee_cursor_left(&cur) && *cur.at != FINISH)
		if (!run(&frame, (uint8_t)bee_take_le(&cur, 1), &cur) || cur.failed)
			return false;
	bee_draft_begin(out, 0, frame.popped & 1 << PC ? PC : LR, frame.base, frame.offset);
	for (unsigned int reg = 0; reg <= PC; reg++)
		if (frame.popped >> reg & 1)
			bee_draft_saved(out, (uint8_t)reg, frame.slots[reg] - frame.offset);
	return true;
}
