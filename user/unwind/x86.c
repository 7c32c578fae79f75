// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Rules for x86 code with no CFI: the C runtime's stubs, some PLTs, small routines in assembly. It
 * follows the code to a return and sees what is popped on the way. Only plain integer instructions
 * are known, and any other ends the attempt.
 */
#include "base/cursor.h"
#include "unwind/arch.h"

#define MAX_INSTRUCTIONS 256
#define MAX_FORKS 16
#define CALL_ALIGNMENT 16
#define MAX_FRAME_BYTES (1 << 20)

enum { SP = 4, BP = 5, NR_REGS = 16 }; /* as instructions number them */
enum { REX_B = 1, REX_R = 4, REX_W = 8 };
enum outcome { GOES_ON, RETURNS, UNKNOWN };

struct path {
	struct bee_cursor code;
	int32_t sp; /* relative to its value at the start */
	uint16_t pushed, popped, overwritten; /* masks of registers */
	int32_t slots[NR_REGS]; /* where they were pushed to, or popped from */
	int32_t call_sp;
	bool has_called;
};

struct search {
	const struct bee_code_bytes *code;
	int32_t word;
	struct path forks[MAX_FORKS];
	size_t nr_forks;
};

struct operands {
	unsigned int reg, extension;
	int rm; /* -1 for memory */
	bool is_absolute; /* a slot that no register selects */
};

static int32_t take_signed(struct bee_cursor *code, size_t size)
{
	uint64_t value = bee_take_le(code, size);

	return size == 1 ? (int8_t)value : (int32_t)value;
}

static struct operands take_operands(struct bee_cursor *code, uint8_t rex)
{
	unsigned int byte = bee_take_le(code, 1), mode = byte >> 6, base = byte & 7;
	struct operands operands = { (byte >> 3 & 7) | (rex & REX_R ? 8 : 0), byte >> 3 & 7, -1,
				     mode == 0 && base == BP };

	if (mode == 3) {
		operands.rm = (int)base | (rex & REX_B ? 8 : 0);
		return operands;
	}
	if (base == SP)
		base = bee_take_le(code, 1) & 7;
	bee_take_bytes(code, mode == 1 ? 1 : mode == 2 || base == BP ? 4 : 0);
	return operands;
}

static enum outcome overwrite(struct path *path, int reg)
{
	if (reg >= 0)
		path->overwritten |= 1U << reg;
	return reg == SP ? UNKNOWN : GOES_ON;
}

static enum outcome push(const struct search *search, struct path *path, unsigned int reg)
{
	path->sp -= search->word;
	if (!((path->overwritten | path->popped | path->pushed) >> reg & 1)) {
		path->pushed |= 1U << reg;
		path->slots[reg] = path->sp;
	}
	return GOES_ON;
}

static enum outcome pop(const struct search *search, struct path *path, unsigned int reg)
{
	bool is_own_push = path->pushed >> reg & 1 && path->slots[reg] == path->sp;
	int32_t slot = path->sp;

	path->sp += search->word;
	path->pushed &= ~(1U << reg);
	if (reg == SP || (!is_own_push && slot < 0))
		return overwrite(path, (int)reg);
	path->overwritten &= ~(1U << reg);
	if (!is_own_push) {
		path->popped |= 1U << reg;
		path->slots[reg] = slot;
	}
	return GOES_ON;
}

static enum outcome jump(const struct search *search, struct path *path, int32_t distance)
{
	if (distance < search->code->start - path->code.at ||
	    distance >= search->code->end - path->code.at)
		return UNKNOWN;
	path->code.at += distance;
	return GOES_ON;
}

static enum outcome branch(struct search *search, struct path *path, size_t size)
{
	int32_t distance = take_signed(&path->code, size);
	struct path taken = *path;

	if (distance > 0 && search->nr_forks < MAX_FORKS &&
	    jump(search, &taken, distance) == GOES_ON)
		search->forks[search->nr_forks++] = taken;
	return GOES_ON;
}

static enum outcome call(struct path *path)
{
	if (!path->has_called)
		path->call_sp = path->sp;
	path->has_called = true;
	return GOES_ON;
}

/* add, or, adc, sbb, and, sub, xor or cmp, with a constant. */
static enum outcome run_immediate(struct path *path, struct operands operands, size_t size)
{
	int32_t value = take_signed(&path->code, size);

	if (operands.rm != SP || (operands.extension != 0 && operands.extension != 5))
		return overwrite(path, operands.extension == 7 ? -1 : operands.rm);
	if (value < -MAX_FRAME_BYTES || value > MAX_FRAME_BYTES)
		return UNKNOWN;
	path->sp += operands.extension ? -value : value;
	return GOES_ON;
}

static enum outcome run_with_operands(struct path *path, uint8_t opcode, uint8_t rex)
{
	struct operands operands = take_operands(&path->code, rex);

	if (opcode < 0x38 || (opcode >= 0x88 && opcode <= 0x8b)) /* arithmetic, mov */
		return overwrite(path, opcode & 2 ? (int)operands.reg : operands.rm);
	switch (opcode) {
	case 0x38 ... 0x3b: /* cmp */
	case 0x84 ... 0x85: /* test */
		return GOES_ON;
	case 0x80 ... 0x81:
	case 0x83:
		return run_immediate(path, operands, opcode == 0x81 ? 4 : 1);
	case 0x8d: /* lea */
		return overwrite(path, (int)operands.reg);
	case 0xc1: /* shifts */
	case 0xd1:
	case 0xc6 ... 0xc7: /* mov of a constant */
		bee_take_bytes(&path->code, opcode == 0xc7 ? 4 : opcode != 0xd1);
		return overwrite(path, operands.rm);
	case 0xf7: /* not, neg */
		return operands.extension / 2 == 1 ? overwrite(path, operands.rm) : UNKNOWN;
	case 0xff: /* A jump through a fixed slot is a tail call; any other may be a switch. */
		if (operands.extension == 4 && operands.is_absolute)
			return RETURNS;
		if (operands.extension == 2)
			return call(path);
		return operands.extension < 2 ? overwrite(path, operands.rm) : UNKNOWN;
	default:
		return UNKNOWN;
	}
}

static enum outcome run_two_bytes(struct search *search, struct path *path)
{
	switch (bee_take_le(&path->code, 1)) {
	case 0x05: /* syscall */
		return GOES_ON;
	case 0x1e ... 0x1f: /* endbr, nop */
		take_operands(&path->code, 0);
		return GOES_ON;
	case 0x80 ... 0x8f:
		return branch(search, path, 4);
	default:
		return UNKNOWN;
	}
}

static enum outcome run_instruction(struct search *search, struct path *path)
{
	uint8_t opcode = bee_take_le(&path->code, 1), rex = 0;
	bool is_narrow = false;

	for (; opcode && strchr("\x2e\x64\x65\x66\xf2\xf3", opcode);
	     opcode = bee_take_le(&path->code, 1))
		is_narrow |= opcode == 0x66;
	if (search->word == 8 && opcode >> 4 == 4) {
		rex = opcode;
		opcode = bee_take_le(&path->code, 1);
	}
	if (is_narrow && opcode != 0x0f && opcode != 0x90)
		return UNKNOWN;

	unsigned int reg = (opcode & 7) | (rex & REX_B ? 8 : 0);

	switch (opcode) {
	case 0x0f:
		return run_two_bytes(search, path);
	case 0x3d: /* cmp of the accumulator */
		bee_take_bytes(&path->code, 4);
		return GOES_ON;
	case 0x50 ... 0x57:
		return push(search, path, reg);
	case 0x58 ... 0x5f:
		return pop(search, path, reg);
	case 0x70 ... 0x7f:
		return branch(search, path, 1);
	case 0x90: /* nop */
		return GOES_ON;
	case 0xb8 ... 0xbf: /* mov of a constant */
		bee_take_bytes(&path->code, rex & REX_W ? 8 : 4);
		return overwrite(path, (int)reg);
	case 0xc3:
		return RETURNS;
	case 0xe8:
		bee_take_bytes(&path->code, 4);
		return call(path);
	case 0xe9:
	case 0xeb:
		return jump(search, path, take_signed(&path->code, opcode == 0xe9 ? 4 : 1));
	default:
		return opcode < 0x40 && opcode & 4 ? UNKNOWN : run_with_operands(path, opcode, rex);
	}
}

/*
 * A call that never returns leads on into the next function, whose return would be taken for this
 * one's. The stack would then have been misaligned at the call.
 */
static bool is_credible(const struct search *search, const struct path *path)
{
	return path->sp >= 0 && !(path->overwritten >> BP & 1) &&
	       (!path->has_called ||
		(path->sp + search->word - path->call_sp) % CALL_ALIGNMENT == 0);
}

static bool find_return(struct search *search, struct path *path)
{
	for (size_t count = 0; count < MAX_INSTRUCTIONS; count++) {
		enum outcome outcome = run_instruction(search, path);

		if (path->code.failed)
			outcome = UNKNOWN;
		if (outcome == RETURNS && is_credible(search, path))
			return true;
		if (outcome != GOES_ON && !search->nr_forks)
			return false;
		if (outcome != GOES_ON)
			*path = search->forks[--search->nr_forks];
	}
	return false;
}

/* glibc's CFI stops short of the clone call, since two threads return from it. */
static bool follows_clone(const struct bee_code_bytes *code)
{
	static const uint8_t syscall_test_jl[] = { 0x0f, 0x05, 0x48, 0x85, 0xc0, 0x7c };

	for (ptrdiff_t back = 2; back <= 7 && back <= code->at - code->start; back++)
		if (code->end - code->at >= 8 &&
		    memcmp(code->at - back, syscall_test_jl, sizeof(syscall_test_jl)) == 0)
			return code->at[7 - back] == 0x74 && code->at[8 - back] == 1; /* je .+3 */
	return false;
}

bool bee_x86_read_code(const struct bee_arch *arch, const struct bee_code_bytes *code,
		       struct bee_rule_draft *out)
{
	static const uint8_t dwarf_64[NR_REGS] = { 0, 2, 1,  3,	 7,  6,	 4,  5,
						   8, 9, 10, 11, 12, 13, 14, 15 };
	struct search search = { code, arch->word_bytes };
	struct path path = { { code->at, code->end }, .has_called = code->follows_call };

	if (!find_return(&search, &path))
		return false;

	int32_t cfa = path.sp + search.word;

	out->rule = (struct bee_rule){
		.kind = BEE_RULE_STEPS,
		.flags = follows_clone(code) ? BEE_RULE_AFTER_CLONE : 0,
		.return_reg = arch->pc,
		.cfa = { .kind = BEE_STEP_IS_REG, .base = arch->sp, .offset = cfa },
	};
	bee_draft_step(out, (struct bee_step){ arch->pc, BEE_STEP_AT_CFA, .offset = -search.word });
	for (size_t reg = 0; reg < NR_REGS; reg++) {
		uint8_t number = search.word == 8 ? dwarf_64[reg] : (uint8_t)reg;

		if (path.overwritten >> reg & 1)
			bee_draft_step(out, (struct bee_step){ number, BEE_STEP_LOST });
		else if (path.popped >> reg & 1)
			bee_draft_step(out, (struct bee_step){ number, BEE_STEP_AT_CFA,
							       .offset = path.slots[reg] - cfa });
	}
	return true;
}
