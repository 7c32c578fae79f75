// SPDX-License-Identifier: GPL-2.0-or-later
/* Follows A64 instructions. */
#include "unwind/follow.h"
#include "unwind/known_stubs.h"

enum { IP0 = 16, IP1 = 17, SP = 31 };
enum { POST_INDEX = 1, PRE_INDEX = 3 };

static bool is_call(uint32_t word)
{
	return word >> 26 == 0x25 || (word & 0xfeff0000) == 0xd63f0000; /* bl, blr, blraa */
}

static void transfer(struct bee_follower *follower, uint32_t word, unsigned int reg, int32_t offset)
{
	if (reg != SP) /* here it is the zero register */
		(word & 1 << 22 ? bee_follow_load : bee_follow_store)(follower, reg, SP, offset);
}

static void run_pair(struct bee_follower *follower, uint32_t word)
{
	bool is_vector = word & 1 << 26;
	unsigned int mode = bee_bits(word, 23, 2), size = word >> 30;
	int32_t offset = bee_signed_bits(word, 15, 7) * (4 << (is_vector ? size : size >> 1));
	int32_t first = mode == POST_INDEX ? 0 : offset;

	if (!is_vector && size == 2) {
		transfer(follower, word, bee_bits(word, 0, 5), first);
		transfer(follower, word, bee_bits(word, 10, 5), first + 8);
	}
	if (mode == POST_INDEX || mode == PRE_INDEX)
		bee_follow_add(follower, SP, SP, offset);
}

static void run_with_sp(struct bee_follower *follower, uint32_t word)
{
	if ((word & 0x3a000000) == 0x28000000) {
		run_pair(follower, word);
	} else if ((word & 0x3b200400) == 0x38000400) { /* ldr or str, with writeback */
		int32_t offset = bee_signed_bits(word, 12, 9);

		if (word >> 23 == 0x1f0)
			transfer(follower, word, bee_bits(word, 0, 5), word & 1 << 11 ? offset : 0);
		bee_follow_add(follower, SP, SP, offset);
	} else if (word >> 23 == 0x1f2) { /* ldr or str */
		transfer(follower, word, bee_bits(word, 0, 5), (int32_t)bee_bits(word, 10, 12) * 8);
	}
}

static enum bee_outcome step(struct bee_follower *follower)
{
	uint64_t pc = follower->path.pc;
	uint32_t word = bee_code_number(follower->code, pc, 4);
	unsigned int to = bee_bits(word, 0, 5), from = bee_bits(word, 5, 5);

	follower->path.pc += 4;
	if (word >> 16 == 0 || word >> 21 == 0x6a1) /* udf, brk */
		return BEE_DEAD_END;
	if (is_call(word))
		return BEE_CALLS;
	if ((word & 0xffff0000) == 0xd65f0000) /* ret, retaa */
		return bee_follow_jump_through(follower, 30, true);
	if ((word & 0xfeff0000) == 0xd61f0000) /* br; PLTs and tail calls use these two registers */
		return bee_follow_jump_through(follower, from, from == IP0 || from == IP1);
	if (word >> 26 == 0x05) { /* b */
		follower->path.pc = pc + (uint64_t)bee_signed_bits(word, 0, 26) * 4;
	} else if (word >> 24 == 0x54 || bee_bits(word, 25, 6) == 0x1a) { /* b.cond, cbz */
		bee_follow_fork(follower, pc + (uint64_t)bee_signed_bits(word, 5, 19) * 4);
	} else if (bee_bits(word, 25, 6) == 0x1b) { /* tbz */
		bee_follow_fork(follower, pc + (uint64_t)bee_signed_bits(word, 5, 14) * 4);
	} else if ((word & 0xbf800000) == 0x91000000) { /* add or sub of a constant, mov of sp */
		int64_t amount = (int64_t)bee_bits(word, 10, 12) << (word & 1 << 22 ? 12 : 0);

		bee_follow_add(follower, to, from, word & 1 << 30 ? -amount : amount);
	} else if (to == SP && ((word & 0xbfe00000) == 0x8b200000 || word >> 23 == 0x124)) {
		bee_follow_forget(follower, SP); /* add or sub of a register, and */
	} else if (from == SP) {
		run_with_sp(follower, word);
	}
	return BEE_GOES_ON;
}

static bool follows_call(struct bee_code_reader *code, struct bee_site site)
{
	return is_call(bee_code_number(code, site.offset - 4, 4));
}

static uint64_t call_target(struct bee_code_reader *code, struct bee_site site)
{
	uint32_t word = bee_code_number(code, site.offset - 4, 4);

	return word >> 26 == 0x25 ? site.offset - 4 + (uint64_t)bee_signed_bits(word, 0, 26) * 4 :
				    0;
}

/* sub sp, sp, #n; or a push of a pair, or of one register. */
static bool opens_frame(uint32_t word)
{
	return (word & 0xff8003ff) == 0xd10003ff || (word & 0xffe003e0) == 0xa9a003e0 ||
	       (word & 0xfff00fe0) == 0xf8100fe0;
}

static bool may_start(struct bee_code_reader *code, struct bee_site site)
{
	return site.offset % 4 == 0 && opens_frame(bee_code_number(code, site.offset, 4)) &&
	       !opens_frame(bee_code_number(code, site.offset - 4, 4));
}

const struct bee_isa bee_arm64_isa = { step, follows_call, may_start, 8192, call_target };

const struct bee_stub bee_arm64_stubs[] = {
	{ BEE_STUB_SIGNAL_RETURN, BEE_BYTES("\x68\x11\x80\xd2\x01\0\0\xd4"), 0, 8, 312 },
	{ BEE_STUB_THREAD_EXIT, BEE_BYTES("\xa8\x0b\x80\xd2\x01\0\0\xd4") },
	{ BEE_STUB_FIBRE_EXIT, BEE_BYTES("\xe0\x03\x13\xaa\0\0\0\xb4"),
	  .mask = "\xff\xff\xff\xff\x1f\0\0\xfe" },
	{ BEE_STUB_FIBRE_EXIT, BEE_BYTES("\0\0\x80\xd2\0\0\0\x94"),
	  .mask = "\xff\xff\xff\xff\0\0\0\xfc" },
	{ BEE_STUB_CLONE, BEE_BYTES("\x88\x1b\x80\xd2\x01\0\0\xd4\x1f\0\0\xf1"), 8, 12 },
	{ BEE_STUB_CLONE, BEE_BYTES("\x68\x36\x80\xd2\x01\0\0\xd4\x1f\0\0\xf1"), 8, 12 },
	{ 0 },
};
