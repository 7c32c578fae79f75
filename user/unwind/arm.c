// SPDX-License-Identifier: GPL-2.0-or-later
/* Follows Arm and Thumb instructions. C on armhf is usually built with no unwind tables at all. */
#include "unwind/follow.h"
#include "unwind/known_stubs.h"

enum { IP = 12, SP = 13, LR = 14, PC = 15 };
#define ALWAYS 14

/* A load or a store of one register, or of two. */
struct transfer {
	bool is_load, is_indexed, writes_back; /* if not indexed, it uses the base as it was */
	unsigned int base, reg, second; /* @second is PC if there is none */
	int32_t offset;
};

static bool bit(uint32_t word, unsigned int number)
{
	return word >> number & 1;
}

static int32_t with_sign(uint32_t amount, bool is_added)
{
	return is_added ? (int32_t)amount : -(int32_t)amount;
}

static uint32_t rotate_right(uint32_t value, unsigned int count)
{
	return value >> count | value << (-count & 31);
}

static enum bee_outcome jump(struct bee_follower *follower, uint64_t target)
{
	follower->path.pc = target;
	follower->path.assumed = follower->path.it_state = 0;
	return BEE_GOES_ON;
}

static enum bee_outcome add(struct bee_follower *follower, unsigned int to, unsigned int from,
			    int64_t addend)
{
	if (to == PC)
		return addend ? BEE_DEAD_END : bee_follow_jump_through(follower, from, false);
	bee_follow_add(follower, to, from, addend);
	return BEE_GOES_ON;
}

static enum bee_outcome overwrite(struct bee_follower *follower, unsigned int reg)
{
	bee_follow_forget(follower, reg);
	return reg == PC ? BEE_DEAD_END : BEE_GOES_ON;
}

static enum bee_outcome branch_and_exchange(struct bee_follower *follower, unsigned int reg,
					    uint64_t pc_value)
{
	if (reg != PC)
		return bee_follow_jump_through(follower, reg, false);
	follower->path.is_thumb = false;
	return jump(follower, pc_value & ~(uint64_t)3);
}

static enum bee_outcome run_transfer(struct bee_follower *follower, struct transfer in,
				     uint64_t pc_value)
{
	int32_t offset = in.is_indexed ? in.offset : 0;

	if (in.base == PC) {
		bee_follow_mark_data(follower, (pc_value & ~(uint64_t)3) + (uint64_t)offset);
	} else if (in.base == SP) {
		(in.is_load ? bee_follow_load : bee_follow_store)(follower, in.reg, SP, offset);
		if (in.second != PC)
			(in.is_load ? bee_follow_load : bee_follow_store)(follower, in.second, SP,
									  offset + 4);
		if (in.writes_back)
			bee_follow_add(follower, SP, SP, in.offset);
		return in.is_load && in.reg == PC ? BEE_RETURNS : BEE_GOES_ON;
	}
	if (in.is_load && in.reg == PC && in.base == IP) /* a PLT */
		return bee_follow_jump_through(follower, IP, true);
	return in.is_load ? overwrite(follower, in.reg) : BEE_GOES_ON;
}

/* ldm and stm, in Arm's encoding, which Thumb's long one shares. */
static enum bee_outcome run_multiple(struct bee_follower *follower, uint32_t word)
{
	bool is_load = bit(word, 20), is_upward = bit(word, 23);
	unsigned int base = bee_bits(word, 16, 4);
	int32_t size = 4 * __builtin_popcount(word & 0xffff);
	int32_t offset = (is_upward ? 0 : -size) + (bit(word, 24) == is_upward ? 4 : 0);

	if (base != SP)
		return is_load && (bit(word, PC) || bit(word, SP)) ? BEE_DEAD_END : BEE_GOES_ON;
	if (bit(word, SP))
		return BEE_DEAD_END;
	for (unsigned int reg = 0; reg <= PC; reg++) {
		if (!bit(word, reg))
			continue;
		(is_load ? bee_follow_load : bee_follow_store)(follower, reg, SP, offset);
		offset += 4;
	}
	if (bit(word, 21))
		bee_follow_add(follower, SP, SP, with_sign((uint32_t)size, is_upward));
	return is_load && bit(word, PC) ? BEE_RETURNS : BEE_GOES_ON;
}

#define PUSH 0x092d0000
#define POP 0x08bd0000

/* vpush and vpop, which are the same in both sets. */
static enum bee_outcome run_coprocessor(struct bee_follower *follower, uint32_t word)
{
	if ((word & 0x0e2f0e00) == 0x0c2d0a00)
		bee_follow_add(follower, SP, SP, with_sign(4 * (word & 0xff), bit(word, 23)));
	return BEE_GOES_ON;
}

static enum bee_outcome run_arm_arithmetic(struct bee_follower *follower, uint32_t word)
{
	enum { SUB = 2, ADD = 4, TST = 8, CMN = 11, MOV = 13 };
	unsigned int operation = bee_bits(word, 21, 4), to = bee_bits(word, 12, 4);
	uint32_t constant = rotate_right(word & 0xff, 2 * bee_bits(word, 8, 4));

	if (operation >= TST && operation <= CMN)
		return BEE_GOES_ON;
	if (bit(word, 25) && (operation == ADD || operation == SUB))
		return add(follower, to, bee_bits(word, 16, 4),
			   operation == ADD ? constant : -(int64_t)constant);
	if (!bit(word, 25) && operation == MOV && !bee_bits(word, 4, 8))
		return add(follower, to, word & 15, 0);
	return overwrite(follower, to);
}

static enum bee_outcome run_arm(struct bee_follower *follower, uint32_t word, uint64_t pc_value)
{
	struct transfer in = {
		bit(word, 20),	       bit(word, 24),	      bit(word, 21) || !bit(word, 24),
		bee_bits(word, 16, 4), bee_bits(word, 12, 4), PC
	};

	if (word >> 28 == 15)
		return bee_bits(word, 25, 3) == 5 ? BEE_CALLS : BEE_GOES_ON;
	if ((word & 0x0fffffd0) == 0x012fff10)
		return bit(word, 5) ? BEE_CALLS :
				      branch_and_exchange(follower, word & 15, pc_value);
	if ((word & 0x0e5000d0) == 0x004000d0) { /* ldrd, strd */
		in.is_load = !bit(word, 5);
		in.second = in.reg | 1;
		in.offset = with_sign(bee_bits(word, 8, 4) << 4 | (word & 15), bit(word, 23));
		return run_transfer(follower, in, pc_value);
	}
	switch (bee_bits(word, 25, 3)) {
	case 0:
		return (word & 0x90) == 0x90 ? BEE_GOES_ON : run_arm_arithmetic(follower, word);
	case 1:
		return run_arm_arithmetic(follower, word);
	case 2:
		in.offset = with_sign(word & 0xfff, bit(word, 23));
		return bit(word, 22) ? BEE_GOES_ON : run_transfer(follower, in, pc_value);
	case 3: /* udf, or a load of the pc from a table */
		return (word & 0x0ff000f0) == 0x07f000f0 || (!bit(word, 4) && in.reg == PC) ?
			       BEE_DEAD_END :
			       BEE_GOES_ON;
	case 4:
		return run_multiple(follower, word);
	case 5:
		return bit(word, 24) ? BEE_CALLS :
				       jump(follower,
					    pc_value + (uint64_t)bee_signed_bits(word, 0, 24) * 4);
	default:
		return run_coprocessor(follower, word);
	}
}

static enum bee_outcome run_thumb_misc(struct bee_follower *follower, uint32_t half,
				       uint64_t pc_value)
{
	if (half >> 8 == 0xb0)
		return add(follower, SP, SP, with_sign(4 * (half & 0x7f), !bit(half, 7)));
	if (half >> 9 == 0xb4 >> 1)
		return run_multiple(follower, PUSH | (half & 0xff) | (uint32_t)bit(half, 8) << LR);
	if (half >> 9 == 0xbc >> 1)
		return run_multiple(follower, POP | (half & 0xff) | (uint32_t)bit(half, 8) << PC);
	if ((half & 0xf500) == 0xb100) /* cbz */
		bee_follow_fork(follower,
				pc_value + (bit(half, 9) << 6 | bee_bits(half, 3, 5) << 1));
	else if (half >> 8 == 0xbf && half & 15)
		follower->path.it_state = (uint8_t)half;
	return BEE_GOES_ON;
}

static enum bee_outcome run_thumb_short(struct bee_follower *follower, uint32_t half,
					uint64_t pc_value)
{
	unsigned int low = bee_bits(half, 8, 3), any = (half & 7) | bit(half, 7) << 3;
	int32_t words = 4 * (int32_t)(half & 0xff);

	switch (half >> 8) {
	case 0x1c ... 0x1f:
		return add(follower, half & 7, bee_bits(half, 3, 3),
			   with_sign(bee_bits(half, 6, 3), !bit(half, 9)));
	case 0x30 ... 0x3f:
		return add(follower, low, low, with_sign(half & 0xff, !bit(half, 11)));
	case 0x44:
		return overwrite(follower, any);
	case 0x46:
		return add(follower, any, bee_bits(half, 3, 4), 0);
	case 0x47:
		return bit(half, 7) ? BEE_CALLS :
				      branch_and_exchange(follower, bee_bits(half, 3, 4), pc_value);
	case 0x48 ... 0x4f:
	case 0x90 ... 0x9f:
		return run_transfer(follower,
				    (struct transfer){ bit(half, 11), true, false,
						       bit(half, 15) ? SP : PC, low, PC, words },
				    pc_value);
	case 0xa8 ... 0xaf:
		return add(follower, low, SP, words);
	case 0xb0 ... 0xbf:
		return run_thumb_misc(follower, half, pc_value);
	case 0xd0 ... 0xdd:
		bee_follow_fork(follower, pc_value + (uint64_t)bee_signed_bits(half, 0, 8) * 2);
		return BEE_GOES_ON;
	case 0xde: /* udf */
		return BEE_DEAD_END;
	case 0xe0 ... 0xe7:
		return jump(follower, pc_value + (uint64_t)bee_signed_bits(half, 0, 11) * 2);
	default:
		return BEE_GOES_ON;
	}
}

static enum bee_outcome run_thumb_branch(struct bee_follower *follower, uint32_t word,
					 uint64_t pc_value)
{
	uint32_t sign = bit(word, 26), j1 = bit(word, 13), j2 = bit(word, 11), low = word & 0x7ff;

	if (bit(word, 14))
		return BEE_CALLS;
	if (bit(word, 12)) {
		uint32_t halves = sign << 23 | (uint32_t)(j1 == sign) << 22 |
				  (uint32_t)(j2 == sign) << 21 | bee_bits(word, 16, 10) << 11 | low;

		return jump(follower, pc_value + (uint64_t)bee_signed_bits(halves, 0, 24) * 2);
	}
	if (bee_bits(word, 22, 4) < ALWAYS) {
		uint32_t halves = sign << 19 | j2 << 18 | j1 << 17 | bee_bits(word, 16, 6) << 11 |
				  low;

		bee_follow_fork(follower, pc_value + (uint64_t)bee_signed_bits(halves, 0, 20) * 2);
	}
	return BEE_GOES_ON;
}

static enum bee_outcome run_thumb_arithmetic(struct bee_follower *follower, uint32_t word)
{
	uint32_t constant = (uint32_t)bit(word, 26) << 11 | bee_bits(word, 12, 3) << 8 |
			    (word & 0xff);
	unsigned int to = bee_bits(word, 8, 4), from = bee_bits(word, 16, 4);
	uint32_t shifted = word & 0xfbe00000, plain = word & 0xfbf00000;

	if (to == PC) /* a comparison */
		return BEE_GOES_ON;
	if (plain == 0xf2000000 || plain == 0xf2a00000) /* addw, subw */
		return add(follower, to, from, with_sign(constant, !bit(word, 23)));
	if ((shifted != 0xf1000000 && shifted != 0xf1a00000) ||
	    (constant > 0xff && constant < 0x400))
		return overwrite(follower, to);
	if (constant > 0xff)
		constant = rotate_right(0x80 | (constant & 0x7f), constant >> 7);
	return add(follower, to, from, bit(word, 23) ? -(int64_t)constant : constant);
}

/* tbb and tbh: the table follows, and any case will do. */
static enum bee_outcome run_table_branch(struct bee_follower *follower, uint32_t word,
					 uint64_t pc_value)
{
	if (bee_bits(word, 16, 4) != PC)
		return BEE_DEAD_END;
	return jump(follower, pc_value + 2 * (uint64_t)bee_code_number(follower->code, pc_value,
								       1 + bit(word, 4)));
}

static enum bee_outcome run_thumb_long(struct bee_follower *follower, uint32_t word,
				       uint64_t pc_value)
{
	struct transfer in = { bit(word, 20),	      true, false, bee_bits(word, 16, 4),
			       bee_bits(word, 12, 4), PC };

	if (word >> 27 == 0x1e)
		return bit(word, 15) ? run_thumb_branch(follower, word, pc_value) :
				       run_thumb_arithmetic(follower, word);
	if ((word & 0xfe400000) == 0xe8000000)
		return run_multiple(follower, word);
	if ((word & 0xfff0ffe0) == 0xe8d0f000)
		return run_table_branch(follower, word, pc_value);
	if ((word & 0xfe400000) == 0xe8400000 && word & 0x01200000) { /* ldrd, strd */
		in.is_indexed = bit(word, 24);
		in.writes_back = bit(word, 21);
		in.second = bee_bits(word, 8, 4);
		in.offset = with_sign(4 * (word & 0xff), bit(word, 23));
		return run_transfer(follower, in, pc_value);
	}
	if (word >> 25 == 0x75) /* arithmetic on registers */
		return bee_bits(word, 8, 4) == SP ? overwrite(follower, SP) : BEE_GOES_ON;
	if ((word & 0xff600000) != 0xf8400000) /* not ldr or str */
		return word >> 25 == 0x76 ? run_coprocessor(follower, word) : BEE_GOES_ON;
	if (bit(word, 23) || in.base == PC) {
		in.offset = with_sign(word & 0xfff, bit(word, 23));
	} else if (bit(word, 11)) {
		in.is_indexed = bit(word, 10);
		in.writes_back = bit(word, 8);
		in.offset = with_sign(word & 0xff, bit(word, 9));
	} else {
		return in.is_load ? overwrite(follower, in.reg) : BEE_GOES_ON;
	}
	return run_transfer(follower, in, pc_value);
}

/* A run of conditional instructions is followed twice: with the condition, and with its opposite. */
static bool holds(struct bee_follower *follower, unsigned int condition)
{
	struct bee_path *path = &follower->path;

	if (condition >= ALWAYS) {
		path->assumed = 0;
		return true;
	}
	if (!path->assumed || (path->assumed - 1U) >> 1 != condition >> 1) {
		path->assumed = (uint8_t)((condition ^ 1) + 1);
		bee_follow_fork(follower, path->pc);
		path->assumed = (uint8_t)(condition + 1);
	}
	return path->assumed - 1U == condition;
}

static enum bee_outcome step(struct bee_follower *follower)
{
	struct bee_path *path = &follower->path;
	uint64_t pc = path->pc;
	uint32_t word = bee_code_number(follower->code, pc, 4), half = word & 0xffff;
	uint8_t it = path->it_state;
	bool is_long = !path->is_thumb || half >= 0xe800;

	if (!word)
		return BEE_DEAD_END;

	bool runs = holds(follower, !path->is_thumb ? word >> 28 : it ? it >> 4 : ALWAYS);

	path->pc += is_long ? 4 : 2;
	path->it_state = it & 7 ? (it & 0xe0) | (it << 1 & 0x1f) : 0;
	if (!runs)
		return BEE_GOES_ON;
	if (!path->is_thumb)
		return run_arm(follower, word, pc + 8);
	return is_long ? run_thumb_long(follower, rotate_right(word, 16), pc + 4) :
			 run_thumb_short(follower, half, pc + 4);
}

static bool follows_call(struct bee_code_reader *code, struct bee_site site)
{
	uint32_t word = bee_code_number(code, site.offset - 4, 4);

	if (site.is_thumb)
		return (word & 0xc000f800) == 0xc000f000 || (word & 0xff870000) == 0x47800000;
	return bee_bits(word, 24, 4) == 0xb || word >> 25 == 0x7d ||
	       (word & 0x0ffffff0) == 0x012fff30 ||
	       bee_code_number(code, site.offset - 8, 4) == 0xe1a0e00f; /* mov lr, pc */
}

/* The registers that the instruction at @site pushes. */
static uint32_t pushed_at(struct bee_code_reader *code, uint64_t offset, bool is_thumb)
{
	uint32_t word = bee_code_number(code, offset, 4);

	if (is_thumb && (word & 0xfe00) == 0xb400)
		return (word & 0xff) | (uint32_t)bit(word, 8) << LR;
	if (is_thumb)
		word = rotate_right(word, 16);
	if (word == (is_thumb ? 0xf84ded04 : 0xe52de004))
		return 1 << LR;
	return word >> 16 == 0xe92d ? word & 0xffff : 0;
}

static bool pushes_arguments(uint32_t pushed)
{
	return pushed == 0x8 || pushed == 0xc || pushed == 0xe || pushed == 0xf;
}

/* A function saves the link register first, unless it has variable arguments to save. */
static bool may_start(struct bee_code_reader *code, struct bee_site site)
{
	unsigned int size = site.is_thumb ? 2 : 4;
	uint32_t pushed = site.offset % size ? 0 : pushed_at(code, site.offset, site.is_thumb);

	return pushes_arguments(pushed) ||
	       (bit(pushed, LR) &&
		!pushes_arguments(pushed_at(code, site.offset - size, site.is_thumb)));
}

const struct bee_isa bee_arm_isa = { step, follows_call, may_start, 8192 };

const struct bee_stub bee_arm_stubs[] = {
	{ BEE_STUB_SIGNAL_RETURN, BEE_BYTES("\x77\x70\xa0\xe3\0\0\0\xef"), 0, 8, 32 },
	{ BEE_STUB_SIGNAL_RETURN, BEE_BYTES("\xad\x70\xa0\xe3\0\0\0\xef"), 0, 8, 160 },
	{ BEE_STUB_SIGNAL_RETURN, BEE_BYTES("\x4f\xf0\x77\x07\0\xdf"), 0, 6, 32 },
	{ BEE_STUB_SIGNAL_RETURN, BEE_BYTES("\x4f\xf0\xad\x07\0\xdf"), 0, 6, 160 },
	{ BEE_STUB_SIGNAL_RETURN, BEE_BYTES("\x77\x27\0\xdf"), 0, 4, 32 },
	{ BEE_STUB_SIGNAL_RETURN, BEE_BYTES("\xad\x27\0\xdf"), 0, 4, 160 },
	{ BEE_STUB_THREAD_EXIT, BEE_BYTES("\x01\x70\xa0\xe3\0\0\0\xef") },
	{ BEE_STUB_THREAD_EXIT, BEE_BYTES("\x4f\xf0\x01\x07\0\xdf") },
	{ BEE_STUB_THREAD_EXIT, BEE_BYTES("\x01\x27\0\xdf") },
	{ BEE_STUB_FIBRE_EXIT, BEE_BYTES("\x04\0\xb0\xe1\0\0\0\x1a"),
	  .mask = "\xff\xff\xff\xff\0\0\0\xff" },
	{ BEE_STUB_CLONE, BEE_BYTES("\x4f\xf0\x78\x07\0\xdf\0\x28"), 6, 8 },
	{ BEE_STUB_CLONE, BEE_BYTES("\x78\x70\xa0\xe3\0\0\0\xef\0\0\x50\xe3"), 8, 12 },
	{ 0 },
};
