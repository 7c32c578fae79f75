// SPDX-License-Identifier: MIT
/* Makes a frame's rule from the exception tables of a loaded file, on 32-bit Arm. */
#include "scope/walk.h"

#ifdef __arm__

#define CANNOT_UNWIND 1
#define IS_COMPACT 0x80000000
#define FINISH 0xb0

static uint8_t reg_of(unsigned int number)
{
	static const uint8_t numbers[BEE_NR_REGS] = { [BEE_REG_SP] = 13,
						      [BEE_REG_PC] = 15,
						      [BEE_REG_LINK] = 14,
						      [BEE_REG_FRAME] = 11,
						      [BEE_REG_BASE] = 7 };
	const uint8_t *found = memchr(numbers, (int)number, sizeof(numbers));

	return found ? (uint8_t)(found - numbers) : BEE_REG_OTHER;
}

/* Where the 31-bit offset @word, which lies at @address, points. */
static uintptr_t follow(uintptr_t address, uint32_t word)
{
	return address + (uintptr_t)((int32_t)(word << 1) >> 1);
}

/* The address of the second word in the row of the function at @address, or 0. */
static uintptr_t find_row(struct bee_walker *walker, const struct bee_segment *segment,
			  uintptr_t address)
{
	size_t low = 0;

	for (size_t high = segment->table_bytes / 8; low < high;) {
		size_t middle = low + (high - low) / 2;
		uintptr_t row = segment->table + 8 * middle;
		uint32_t start;

		if (!bee_peek_near(walker, row, &start, sizeof(start)))
			return 0;
		if (follow(row, start) > address)
			high = middle;
		else
			low = middle + 1;
	}
	return low ? segment->table + 8 * low - 4 : 0;
}

/* Instructions are packed into words from the top, after a header of one or two bytes. */
static struct bee_cursor copy_instructions(struct bee_walker *walker, uintptr_t at)
{
	const struct bee_cursor failed = { .failed = true };
	size_t nr_words = 1, nr_skipped = 1;
	uint32_t word;

	if (!bee_peek_near(walker, at, &word, 4) || word == CANNOT_UNWIND ||
	    (!(word & IS_COMPACT) && !bee_peek_near(walker, at = follow(at, word), &word, 4)))
		return failed;
	if (!(word & IS_COMPACT)) {
		/* That was a personality routine. Those of GCC and LLVM share this format. */
		if (!bee_peek_near(walker, at += 4, &word, 4))
			return failed;
		nr_words += word >> 24;
	} else if (word >> 24 & 15) {
		nr_words += word >> 16 & 255;
		nr_skipped = 2;
	}
	for (size_t i = 0; i < 4 * nr_words; i++)
		if (!bee_peek_near(walker, at + (i ^ 3), &walker->fde[i], 1))
			return failed;
	return bee_cursor(walker->fde + nr_skipped, 4 * nr_words - nr_skipped);
}

static bool pop(struct bee_frame_rule *rule, uint32_t mask)
{
	struct bee_recovery *top = &rule->regs[BEE_REG_CFA];

	for (unsigned int number = 0; number < 16; number++) {
		if (!(mask >> number & 1))
			continue;
		if (reg_of(number) != BEE_REG_OTHER)
			rule->regs[reg_of(number)] = (struct bee_recovery){ .kind = BEE_IS_AT_SUM,
									    .base = top->base,
									    .offset = top->offset };
		top->offset += 4;
	}
	return mask;
}

static bool run(struct bee_frame_rule *rule, struct bee_cursor *cur)
{
	struct bee_recovery *top = &rule->regs[BEE_REG_CFA];
	uint32_t code = *cur->at++, nr_words;

	if (code >> 4 == 8)
		return pop(rule, (code & 15) << 12 | (uint32_t)bee_take_le(cur, 1) << 4);
	if (code >> 4 == 10)
		return pop(rule, ((2u << (code & 7)) - 1) << 4 | (code & 8) << 11);
	if (code == 0xb1)
		return pop(rule, (uint32_t)bee_take_le(cur, 1) & 15);
	if (code >> 4 == 9) {
		*top = (struct bee_recovery){ .kind = BEE_IS_SUM, .base = reg_of(code & 15) };
		return top->base < BEE_NR_REGS && rule->regs[top->base].kind == BEE_IS_SAME;
	}
	if (code < 0x80)
		nr_words = code < 0x40 ? code + 1 : 0x3f - code;
	else if (code == 0xb2)
		nr_words = 0x81 + (uint32_t)bee_take_varint(cur);
	else if (code == 0xc8 || code == 0xc9) /* these and the next pop floating-point registers */
		nr_words = 2 * (((uint32_t)bee_take_le(cur, 1) & 15) + 1);
	else if (code >> 3 == 0xd0 >> 3)
		nr_words = 2 * ((code & 7) + 1);
	else
		return false;
	top->offset = (int32_t)((uint32_t)top->offset + 4 * nr_words);
	return true;
}

bool bee_find_rule(struct bee_walker *walker, const struct bee_segment *segment, uintptr_t address,
		   struct bee_frame_rule *out)
{
	struct bee_cursor cur = copy_instructions(walker, find_row(walker, segment, address));

	out->regs[BEE_REG_CFA] = (struct bee_recovery){ .kind = BEE_IS_SUM, .base = BEE_REG_SP };
	while (bee_cursor_left(&cur) && *cur.at != FINISH)
		if (!run(out, &cur))
			return false;
	out->is_signal = out->regs[BEE_REG_PC].kind != BEE_IS_SAME;
	return !cur.failed;
}

#endif
