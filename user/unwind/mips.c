// SPDX-License-Identifier: GPL-2.0-or-later
/* Follows MIPS32 instructions, up to release 5. A constant is an offset from register 0. */
#include "unwind/follow.h"
#include "unwind/known_stubs.h"

enum { ZERO, T9 = 25, SP = 29, RA = 31 };
enum {
	SPECIAL,
	REGIMM,
	J,
	JAL,
	BEQ,
	BGTZ = 0x07,
	ADDIU = 0x09,
	ORI = 0x0d,
	LUI = 0x0f,
	COP1 = 0x11,
	BEQL = 0x14,
	BGTZL = 0x17,
	SPECIAL2 = 0x1c,
	SPECIAL3 = 0x1f,
	LB,
	LW = 0x23,
	LWR = 0x26,
	SW = 0x2b,
};
/* SPECIAL's functions */
enum { JR = 0x08, JALR, SYSCALL = 0x0c, BREAK, ADDU = 0x21, SUBU = 0x23, OR = 0x25, TRAPS = 0x30 };

#define TRAP_ALWAYS 0x00000034 /* teq zero, zero */
#define KEEP_RA_IN_T7 0x03e07821 /* as an addu, or with bit 2 as an or */
#define LUI_GP 0x3c1c
/* A call returns past its delay slot. */
#define CALL_BYTES 8

enum transfer { NONE, ALWAYS, MAYBE, LIKELY, CALL, GETS_PC, THROUGH_REGISTER, UNKNOWN };

static enum transfer transfer_of_regimm(uint32_t word)
{
	unsigned int condition = bee_bits(word, 16, 5);

	if (condition & 0x0c)
		return NONE; /* a trap, or synci */
	/* bgezal with register 0 is bal. Position-independent code links only to learn its pc. */
	if (condition & 0x10)
		return (word & 0xffff) == 1 || word >> 16 == 0x0410 ? GETS_PC : CALL;
	return word >> 16 == 0x0401 ? ALWAYS : condition & 2 ? LIKELY : MAYBE;
}

static enum transfer transfer_of(uint32_t word)
{
	unsigned int opcode = word >> 26, function = word & 0x3f;

	if (opcode == SPECIAL && (function == JR || function == JALR))
		return bee_bits(word, 11, 5) == RA ? CALL : THROUGH_REGISTER;
	if (opcode == REGIMM)
		return transfer_of_regimm(word);
	if (opcode == J || opcode == JAL)
		return opcode == J ? ALWAYS : CALL;
	if (opcode >= BEQ && opcode <= BGTZ)
		return word >> 16 == BEQ << 10 ? ALWAYS : MAYBE;
	if (opcode >= BEQL && opcode <= BGTZL)
		return LIKELY;
	if (opcode == COP1 && bee_bits(word, 21, 5) == 8)
		return word & 1 << 17 ? LIKELY : MAYBE;
	/* break and an unconditional trap, and then the compact branches of release 6 */
	if ((word & 0xfc00003f) == BREAK || (word & 0xffff003f) == TRAP_ALWAYS || opcode == 0x08 ||
	    opcode == 0x18 || (opcode & 0x33) == 0x32)
		return UNKNOWN;
	return NONE;
}

static void run_special(struct bee_follower *follower, uint32_t word)
{
	unsigned int first = bee_bits(word, 21, 5), second = bee_bits(word, 16, 5),
		     to = bee_bits(word, 11, 5), function = word & 0x3f;

	if (to == ZERO || function == SYSCALL || function >= TRAPS)
		return;
	if (function == ADDU || function == SUBU || (function == OR && (!first || !second)))
		bee_follow_sum(follower, to, first, second, function == SUBU);
	else
		bee_follow_forget(follower, to);
}

/* Any instruction but a jump. */
static void run(struct bee_follower *follower, uint32_t word)
{
	unsigned int opcode = word >> 26, from = bee_bits(word, 21, 5), to = bee_bits(word, 16, 5);
	struct bee_value base = follower->path.regs[from];
	int32_t number = bee_signed_bits(word, 0, 16);

	if (opcode == SPECIAL)
		run_special(follower, word);
	else if (opcode == SW)
		bee_follow_store(follower, to, from, number);
	else if (to == ZERO)
		return;
	else if (opcode == LW)
		bee_follow_load(follower, to, from, number);
	else if (opcode == ADDIU)
		bee_follow_add(follower, to, from, number);
	else if (opcode == LUI)
		bee_follow_add(follower, to, ZERO, (int64_t)number * 0x10000);
	else if (opcode == ORI && base.reg == ZERO && !(base.offset & 0xffff))
		bee_follow_add(follower, to, from, word & 0xffff);
	else if ((opcode > ADDIU && opcode < LUI) || (opcode >= LB && opcode <= LWR))
		bee_follow_forget(follower, to);
}

/* A "j" has the low 28 bits of its target's address. */
static uint64_t target_of(struct bee_code_reader *code, uint64_t offset, uint32_t word)
{
	uint64_t address;

	if (word >> 26 != J && word >> 26 != JAL)
		return offset + 4 + (uint64_t)bee_signed_bits(word, 0, 16) * 4;
	if (!code->elf || !bee_elf_code_address(code->elf, offset, &address))
		return 0;
	return offset + (uint64_t)bee_bits(word, 0, 26) * 4 - (address & 0x0fffffff);
}

/* A stub for lazy binding calls the loader, which then returns to the stub's own caller. */
static bool is_in_lazy_stub(struct bee_code_reader *code, uint64_t offset)
{
	return (bee_code_number(code, offset - 4, 4) & ~4U) == KEEP_RA_IN_T7;
}

static enum bee_outcome step(struct bee_follower *follower)
{
	uint64_t pc = follower->path.pc;
	uint32_t word = bee_code_number(follower->code, pc, 4);
	unsigned int reg = bee_bits(word, 21, 5);
	enum transfer transfer = transfer_of(word);
	struct bee_cursor rest = bee_code_view(follower->code, pc);

	/* An odd pc is MIPS16 or microMIPS. */
	if (transfer == UNKNOWN || pc % 4 || !bee_cursor_left(&rest))
		return BEE_DEAD_END;
	follower->path.pc += transfer == NONE ? 4 : 8;
	if (transfer == LIKELY) /* which skips its delay slot unless it is taken */
		bee_follow_fork(follower, pc + 8);
	run(follower, transfer == NONE ? word : bee_code_number(follower->code, pc + 4, 4));
	switch (transfer) {
	case MAYBE:
		bee_follow_fork(follower, target_of(follower->code, pc, word));
		return BEE_GOES_ON;
	case ALWAYS:
	case LIKELY:
		follower->path.pc = target_of(follower->code, pc, word);
		return BEE_GOES_ON;
	case GETS_PC:
		bee_follow_forget(follower, RA);
		return BEE_GOES_ON;
	case CALL:
		return is_in_lazy_stub(follower->code, pc) ?
			       bee_follow_jump_through(follower, reg, true) :
			       BEE_CALLS;
	case THROUGH_REGISTER:
		/* A callee must find its own address in t9. */
		return reg == RA || reg == T9 ? bee_follow_jump_through(follower, reg, true) :
						bee_follow_jump_or_switch(follower);
	default:
		return BEE_GOES_ON;
	}
}

static bool follows_call(struct bee_code_reader *code, struct bee_site site)
{
	return transfer_of(bee_code_number(code, site.offset - CALL_BYTES, 4)) == CALL;
}

static uint64_t call_target(struct bee_code_reader *code, struct bee_site site)
{
	uint32_t word = bee_code_number(code, site.offset - CALL_BYTES, 4);

	return transfer_of(word) == CALL && word >> 26 != SPECIAL ?
		       target_of(code, site.offset - CALL_BYTES, word) :
		       0;
}

/* addiu sp, sp, -n; or the first step towards the global pointer. */
static bool may_start(struct bee_code_reader *code, struct bee_site site)
{
	uint32_t word = bee_code_number(code, site.offset, 4);

	return site.offset % 4 == 0 && (word >> 15 == (0x27bd << 1 | 1) || word >> 16 == LUI_GP);
}

const struct bee_isa bee_mips_isa = { .step = step,
				      .follows_call = follows_call,
				      .may_start = may_start,
				      .max_prologue_distance = 16384,
				      .call_target = call_target,
				      .max_entry_distance = 208 };

/* The offset of a signal's context is that of its pc, which the other registers follow. */
const struct bee_stub bee_mips_stubs[] = {
	{ BEE_STUB_SIGNAL_RETURN, BEE_BYTES("\x17\x10\x02\x24\x0c\0\0\0"), 0, 8, 32 },
	{ BEE_STUB_SIGNAL_RETURN, BEE_BYTES("\x61\x10\x02\x24\x0c\0\0\0"), 0, 8, 184 },
	{ BEE_STUB_THREAD_EXIT, BEE_BYTES("\x1c\0\xbc\x8f\x21\x20\x40\0\xa1\x0f\x02\x24\x0c\0\0\0"),
	  .mask = "\xff\xff\xff\xff\xfb\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff" },
	{ BEE_STUB_CLONE,
	  BEE_BYTES("\x18\x10\x02\x24\x0c\0\0\0\x06\0\xe0\x14\0\0\0\0\x07\0\x40\x10"), 8, 56 },
	{ 0 },
};
