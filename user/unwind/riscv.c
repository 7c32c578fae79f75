// SPDX-License-Identifier: GPL-2.0-or-later
/* Follows RV64 instructions, compressed ones included. A constant is an offset from x0. */
#include "unwind/follow.h"
#include "unwind/known_stubs.h"

enum { ZERO, RA, SP, T0 = 5, T1 };
enum {
	LOAD = 0x03,
	OP_IMM = 0x13,
	AUIPC = 0x17,
	OP_IMM_32 = 0x1b,
	STORE = 0x23,
	AMO = 0x2f,
	OP = 0x33,
	LUI = 0x37,
	OP_32 = 0x3b,
	BRANCH = 0x63,
	JALR = 0x67,
	JAL = 0x6f,
};
enum { DOUBLE_WORD = 3 };

#define EBREAK 0x00100073
#define UNIMP 0xc0001073

/* What matters of an instruction of either size. */
struct instruction {
	enum {
		OTHER,
		ADD_CONSTANT,
		ADD,
		SUBTRACT,
		LOADS,
		STORES,
		FORKS,
		JUMPS,
		JUMPS_VIA,
		STOPS
	} kind;
	uint8_t to, from,
		second; /* @to is x0 if it writes no register; @second is what is stored */
	int32_t number;
};

static struct instruction make(int kind, unsigned int to, unsigned int from, unsigned int second,
			       int32_t number)
{
	return (struct instruction){ .kind = kind,
				     .to = (uint8_t)to,
				     .from = (uint8_t)from,
				     .second = (uint8_t)second,
				     .number = number };
}

/* Gathers a scattered number. @places has its bit for each of @word's, from @highest down. */
static int32_t gather(uint32_t word, unsigned int highest, const char *places, bool is_signed)
{
	uint32_t number = 0;

	for (size_t i = 0; places[i]; i++)
		if (places[i] != '-')
			number |= bee_bits(word, highest - (unsigned int)i, 1)
				  << (places[i] <= '9' ? places[i] - '0' : places[i] - 'a' + 10);
	if (is_signed && word >> highest & 1)
		number |= UINT32_MAX << (*places <= '9' ? *places - '0' : *places - 'a' + 10);
	return (int32_t)number;
}

static struct instruction decode_long(uint32_t word)
{
	unsigned int to = bee_bits(word, 7, 5), function = bee_bits(word, 12, 3),
		     from = bee_bits(word, 15, 5), second = bee_bits(word, 20, 5);
	int32_t number = bee_signed_bits(word, 20, 12);

	switch (word & 0x7f) {
	case LOAD:
		return make(function == DOUBLE_WORD ? LOADS : OTHER, to, from, 0, number);
	case STORE:
		return make(function == DOUBLE_WORD ? STORES : OTHER, ZERO, from, second,
			    (number & ~0x1f) | (int32_t)to);
	case OP_IMM:
	case OP_IMM_32:
		return make(function ? OTHER : ADD_CONSTANT, to, from, 0, number);
	case LUI:
		return make(ADD_CONSTANT, to, ZERO, 0, (int32_t)(word & ~0xfffU));
	case OP:
		return make(function	       ? OTHER :
			    word >> 25 == 0    ? ADD :
			    word >> 25 == 0x20 ? SUBTRACT :
						 OTHER,
			    to, from, second, 0);
	case AUIPC:
	case OP_32:
	case AMO:
		return make(OTHER, to, 0, 0, 0);
	case BRANCH:
		return make(FORKS, ZERO, 0, 0, gather(word, 31, "ca98765-------------4321b", true));
	case JAL:
		return make(JUMPS, to, 0, 0, gather(word, 31, "ka987654321bjihgfedc", true));
	case JALR:
		return make(JUMPS_VIA, to, from, 0, number);
	default:
		return make(word == EBREAK || word == UNIMP ? STOPS : OTHER, ZERO, 0, 0, 0);
	}
}

/* c.mv, c.add, c.jr, c.jalr and c.ebreak share an opcode. */
static struct instruction decode_short_registers(uint32_t half)
{
	unsigned int first = bee_bits(half, 7, 5), second = bee_bits(half, 2, 5);
	bool is_other = half >> 12 & 1;

	if (second)
		return make(ADD, first, is_other ? first : ZERO, second, 0);
	return make(first ? JUMPS_VIA : STOPS, is_other ? RA : ZERO, first, 0, 0);
}

static struct instruction decode_short(uint32_t half)
{
	unsigned int reg = bee_bits(half, 7, 5), high = 8 + bee_bits(half, 7, 3),
		     low = 8 + bee_bits(half, 2, 3);
	int32_t small = gather(half, 12, "5-----43210", true);

	switch (bee_bits(half, 0, 2) << 4 | half >> 13) { /* the quadrant, and the function */
	case 0x00: /* c.addi4spn */
		return make(half ? ADD_CONSTANT : STOPS, low, SP, 0,
			    gather(half, 12, "54987623", false));
	case 0x02: /* c.lw */
		return make(OTHER, low, 0, 0, 0);
	case 0x03: /* c.ld */
		return make(LOADS, low, high, 0, gather(half, 12, "543---76", false));
	case 0x07: /* c.sd */
		return make(STORES, ZERO, high, low, gather(half, 12, "543---76", false));
	case 0x10: /* c.addi */
	case 0x11: /* c.addiw */
		return make(ADD_CONSTANT, reg, reg, 0, small);
	case 0x12: /* c.li */
		return make(ADD_CONSTANT, reg, ZERO, 0, small);
	case 0x13: /* c.addi16sp, or c.lui */
		return reg == SP ? make(ADD_CONSTANT, SP, SP, 0,
					gather(half, 12, "9-----46875", true)) :
				   make(ADD_CONSTANT, reg, ZERO, 0, small * 4096);
	case 0x14: /* other arithmetic */
		return make(OTHER, high, 0, 0, 0);
	case 0x15: /* c.j */
		return make(JUMPS, ZERO, 0, 0, gather(half, 12, "b498a673215", true));
	case 0x16: /* c.beqz */
	case 0x17: /* c.bnez */
		return make(FORKS, ZERO, 0, 0, gather(half, 12, "843---76215", true));
	case 0x20: /* c.slli */
	case 0x22: /* c.lwsp */
		return make(OTHER, reg, 0, 0, 0);
	case 0x23: /* c.ldsp */
		return make(LOADS, reg, SP, 0, gather(half, 12, "5-----43876", false));
	case 0x24:
		return decode_short_registers(half);
	case 0x27: /* c.sdsp */
		return make(STORES, ZERO, SP, bee_bits(half, 2, 5),
			    gather(half, 12, "543876", false));
	default:
		return make(OTHER, ZERO, 0, 0, 0);
	}
}

/* Moves @offset past the instruction. */
static struct instruction decode(struct bee_code_reader *code, uint64_t *offset)
{
	uint32_t half = bee_code_number(code, *offset, 2);
	bool is_long = (half & 3) == 3;

	*offset += is_long ? 4 : 2;
	return is_long ? decode_long(bee_code_number(code, *offset - 4, 4)) : decode_short(half);
}

static bool may_start(struct bee_code_reader *code, struct bee_site site)
{
	struct instruction first = decode(code, &site.offset);

	return site.offset % 2 == 0 && first.kind == ADD_CONSTANT && first.to == SP &&
	       first.from == SP && first.number < 0;
}

/* Where "auipc" and then the "jalr" at @offset lead, or 0. */
static uint64_t far_target(struct bee_code_reader *code, uint64_t offset, struct instruction jump)
{
	uint32_t word = bee_code_number(code, offset - 4, 4);

	if ((word & 0xfff) != ((uint32_t)jump.from << 7 | AUIPC))
		return 0;
	return offset - 4 + (uint64_t)((int64_t)(int32_t)(word & ~0xfffU) + jump.number);
}

static enum bee_outcome jump(struct bee_follower *follower, uint64_t pc, struct instruction taken)
{
	if (taken.to == RA)
		return BEE_CALLS;
	/* With -msave-restore, a helper makes the frame, and returns through t0. */
	if (taken.to == T0 || (taken.kind == JUMPS_VIA && taken.from == T0))
		return BEE_DEAD_END;
	if (taken.kind == JUMPS) {
		follower->path.pc = pc + (uint64_t)taken.number;
		return BEE_GOES_ON;
	}
	/* A PLT stub links in t1. */
	if (taken.from == RA || taken.to == T1 || far_target(follower->code, pc, taken))
		return bee_follow_jump_through(follower, taken.from, true);
	return bee_follow_jump_or_switch(follower);
}

static enum bee_outcome step(struct bee_follower *follower)
{
	uint64_t pc = follower->path.pc;
	struct instruction next = decode(follower->code, &follower->path.pc);

	if (next.kind == STOPS)
		return BEE_DEAD_END;
	if (next.kind == JUMPS || next.kind == JUMPS_VIA)
		return jump(follower, pc, next);
	if (next.kind == FORKS)
		bee_follow_fork(follower, pc + (uint64_t)next.number);
	else if (next.kind == STORES)
		bee_follow_store(follower, next.second, next.from, next.number);
	else if (next.to == ZERO)
		return BEE_GOES_ON;
	else if (next.kind == LOADS)
		bee_follow_load(follower, next.to, next.from, next.number);
	else if (next.kind == ADD_CONSTANT)
		bee_follow_add(follower, next.to, next.from, next.number);
	else if (next.kind == OTHER)
		bee_follow_forget(follower, next.to);
	else
		bee_follow_sum(follower, next.to, next.from, next.second, next.kind == SUBTRACT);
	return BEE_GOES_ON;
}

static bool is_call(struct bee_code_reader *code, uint64_t end, uint64_t size)
{
	uint64_t offset = end - size;
	struct instruction last = decode(code, &offset);

	return offset == end && (last.kind == JUMPS || last.kind == JUMPS_VIA) && last.to == RA;
}

static bool follows_call(struct bee_code_reader *code, struct bee_site site)
{
	return is_call(code, site.offset, 4) || is_call(code, site.offset, 2);
}

static uint64_t call_target(struct bee_code_reader *code, struct bee_site site)
{
	uint64_t start = site.offset - 4;
	struct instruction call = decode_long(bee_code_number(code, start, 4));

	if (!is_call(code, site.offset, 4))
		return 0;
	return call.kind == JUMPS ? start + (uint64_t)call.number : far_target(code, start, call);
}

const struct bee_isa bee_riscv_isa = { .step = step,
				       .follows_call = follows_call,
				       .may_start = may_start,
				       .max_prologue_distance = 8192,
				       .call_target = call_target };

const struct bee_stub bee_riscv_stubs[] = {
	{ BEE_STUB_SIGNAL_RETURN, BEE_BYTES("\x93\x08\xb0\x08\x73\0\0\0"), 0, 8, 304 },
	{ BEE_STUB_THREAD_EXIT, BEE_BYTES("\x93\x08\xd0\x05\x73\0\0\0") },
	{ BEE_STUB_CLONE, BEE_BYTES("\x93\x08\xc0\x0d\x73\0\0\0\x63\x40\x05\0\x01\xc1"), 8, 12,
	  .mask = "\xff\xff\xff\xff\xff\xff\xff\xff\x7f\xf0\xff\x01\x83\xe3" },
	{ BEE_STUB_CLONE, BEE_BYTES("\x93\x08\x30\x1b\x73\0\0\0\x63\x40\x05\0\x01\xc1"), 8, 12,
	  .mask = "\xff\xff\xff\xff\xff\xff\xff\xff\x7f\xf0\xff\x01\x83\xe3" },
	{ 0 },
};
