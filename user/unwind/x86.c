// SPDX-License-Identifier: GPL-2.0-or-later
/* Follows x86-64 and i386 instructions. */
#include "unwind/follow.h"
#include "unwind/known_stubs.h"

enum { SP = 4, BP = 5, NO_REG = 16 }; /* as instructions number them */
enum { REX_B = 1, REX_R = 4, REX_W = 8 };

/*
 * What follows each opcode: m for operands, 1 and 2 for a constant of that size, z for one of the
 * operand's size, A and Z for operands and then 1 or z. An x is not known, or is dealt with apart.
 */
static const char one_byte_forms[] = "mmmm1zxxmmmm1zxxmmmm1zxxmmmm1zxx"
				     "mmmm1zxxmmmm1zxxmmmm1zxxmmmm1zxx"
				     "................................"
				     "xxxmxxxxzZ1Axxxx1111111111111111"
				     "AZxAmmmmmmmmmmmx..........x...xx"
				     "xxxx....1z......11111111zzzzzzzz"
				     "AA2.xxAZx.xxx1xxmmmmxxxxmmmmmmmm"
				     "xxx1xxxxzzx1xxxxxxxxx.mm..xx..mm";
static const char two_byte_forms[] = "xmxxx.xxxxxxxmxxmmmmmmmmmmmmmmmm"
				     "xxxxxxxxmmmmmmmmx.xx.xxxmxAxxxxx"
				     "mmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmmAAAAmmm.xxxxmmmm"
				     "zzzzzzzzzzzzzzzzmmmmmmmmmmmmmmmm"
				     "xx.mAmxxxxxmAmmmmmxmxxmmmxAmmmmm"
				     "mmAmAAAm........mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmx";

struct instruction {
	unsigned int opcode; /* plus 0x100 in the longer maps */
	uint8_t rex;
	bool is_narrow;
	unsigned int reg, extension;
	unsigned int rm; /* NO_REG for memory */
	unsigned int base; /* of a memory operand that has no index; or NO_REG */
	bool is_absolute; /* a slot that no register selects */
	int32_t displacement, constant;
};

static int32_t take_signed(struct bee_cursor *code, unsigned int size)
{
	return size ? bee_signed_bits((uint32_t)bee_take_le(code, size), 0, 8 * size) : 0;
}

static void take_operands(struct bee_cursor *code, struct instruction *out)
{
	unsigned int byte = bee_take_le(code, 1), mode = byte >> 6, base = byte & 7;
	unsigned int high = out->rex & REX_B ? 8 : 0, index = SP;

	out->extension = byte >> 3 & 7;
	out->reg = out->extension | (out->rex & REX_R ? 8 : 0);
	if (mode == 3) {
		out->rm = base | high;
		return;
	}
	out->is_absolute = mode == 0 && base == BP;
	if (base == SP) {
		byte = bee_take_le(code, 1);
		base = byte & 7;
		index = byte >> 3 & 7;
	}
	out->displacement = take_signed(code, mode == 1 ? 1 : mode == 2 || base == BP ? 4 : 0);
	if (index == SP && (mode || base != BP))
		out->base = base | high;
}

/* Gives the instruction's form. */
static char take_opcode(struct bee_cursor *code, bool is_64bit, struct instruction *out)
{
	unsigned int byte = bee_take_le(code, 1), map = 1;

	for (; byte && strchr("\x26\x2e\x36\x3e\x64\x65\x66\xf0\xf2\xf3", (int)byte);
	     byte = bee_take_le(code, 1))
		out->is_narrow |= byte == 0x66;
	if (is_64bit && byte >> 4 == 4) {
		out->rex = (uint8_t)byte;
		byte = bee_take_le(code, 1);
	}
	if (byte == 0xc4 || byte == 0xc5) { /* VEX */
		map = byte == 0xc4 ? bee_take_le(code, 1) & 0x1f : 1;
		bee_take_bytes(code, 1);
	} else if (byte != 0x0f) {
		out->opcode = byte;
		return one_byte_forms[byte];
	}
	byte = bee_take_le(code, 1);
	if (map == 1 && (byte == 0x38 || byte == 0x3a))
		bee_take_bytes(code, 1);
	else if (map != 1)
		byte = map == 3 ? 0x3a : 0x38;
	out->opcode = 0x100 | byte;
	return two_byte_forms[byte];
}

static bool decode(struct bee_cursor *code, bool is_64bit, struct instruction *out)
{
	char form = take_opcode(code, is_64bit, out);

	out->rm = out->base = NO_REG;
	if (form == 'm' || form == 'A' || form == 'Z')
		take_operands(code, out);
	if ((out->opcode == 0xf6 || out->opcode == 0xf7) && out->extension == 0) /* test */
		form = out->opcode == 0xf6 ? '1' : 'z';
	if (form == '1' || form == 'A')
		out->constant = take_signed(code, 1);
	else if (form == '2' || form == 'z' || form == 'Z')
		out->constant = take_signed(code, form == '2' || out->is_narrow ? 2 : 4);
	if (out->opcode >> 3 == 0xb8 >> 3 && out->rex & REX_W)
		bee_take_bytes(code, 4);
	return form != 'x' && !code->failed;
}

static unsigned int to_dwarf(const struct bee_follower *follower, unsigned int reg)
{
	static const uint8_t wide[] = { 0, 2, 1, 3, 7, 6, 4, 5 };

	return follower->arch->word_bytes == 8 && reg < 8 ? wide[reg] : reg;
}

static void push(struct bee_follower *follower, unsigned int reg)
{
	const struct bee_arch *arch = follower->arch;

	bee_follow_add(follower, arch->sp, arch->sp, -arch->word_bytes);
	bee_follow_store(follower, reg, arch->sp, 0);
}

static void pop(struct bee_follower *follower, unsigned int reg)
{
	const struct bee_arch *arch = follower->arch;

	bee_follow_load(follower, reg, arch->sp, 0);
	bee_follow_add(follower, arch->sp, arch->sp, arch->word_bytes);
}

static void run_move(struct bee_follower *follower, const struct instruction *in)
{
	unsigned int reg = to_dwarf(follower, in->reg), sp = follower->arch->sp;
	bool is_to_reg = in->opcode != 0x89;

	if (in->rm != NO_REG) {
		unsigned int other = to_dwarf(follower, in->rm);

		bee_follow_add(follower, is_to_reg ? reg : other, is_to_reg ? other : reg, 0);
	} else if (in->opcode == 0x8d && in->base != NO_REG) {
		bee_follow_add(follower, reg, to_dwarf(follower, in->base), in->displacement);
	} else if (in->base == SP) {
		(is_to_reg ? bee_follow_load : bee_follow_store)(follower, reg, sp,
								 in->displacement);
	} else if (in->base == BP && is_to_reg) {
		bee_follow_load(follower, reg, follower->arch->fp, in->displacement);
	} else if (is_to_reg) {
		bee_follow_forget(follower, reg);
	}
}

static void run_arithmetic(struct bee_follower *follower, const struct instruction *in)
{
	enum { ADD = 0, SUB = 5, CMP = 7 };
	bool has_constant = in->opcode == 0x81 || in->opcode == 0x83;
	unsigned int operation = has_constant ? in->extension : in->opcode >> 3;
	unsigned int target = has_constant || !(in->opcode & 2) ? in->rm : in->reg;
	unsigned int reg = to_dwarf(follower, target);
	/* HotSpot sets its frame pointer in two steps. */
	bool is_frame = target == BP && follower->path.regs[reg].reg == follower->arch->sp;

	if ((target != SP && !is_frame) || operation == CMP)
		return;
	if (has_constant && (operation == ADD || operation == SUB))
		bee_follow_add(follower, reg, reg, in->constant * (int64_t)(operation ? -1 : 1));
	else
		bee_follow_forget(follower, reg);
}

static enum bee_outcome run_indirect(struct bee_follower *follower, const struct instruction *in)
{
	enum { CALL = 2, JUMP = 4, PUSH = 6 };

	if (in->extension == CALL)
		return BEE_CALLS;
	if (in->extension == PUSH)
		push(follower, 0);
	if (in->extension != JUMP)
		return BEE_GOES_ON;
	/* A jump through a fixed slot is a tail call. One through a table is a switch. */
	pop(follower, follower->arch->pc);
	if (in->is_absolute)
		return BEE_RETURNS;
	return in->rm == NO_REG && in->base == NO_REG ? BEE_DEAD_END : BEE_JUMPS_AWAY;
}

/* i386 code finds its own address by a call to the next instruction, or to a stub that fetches it. */
static enum bee_outcome run_call(struct bee_follower *follower, int32_t distance)
{
	if (!distance) {
		push(follower, 0);
		return BEE_GOES_ON;
	}
	if (follower->arch->word_bytes == 8)
		return BEE_CALLS;

	uint32_t callee =
		bee_code_number(follower->code, follower->path.pc + (uint64_t)distance, 4);

	return (callee & 0xffffc7ff) == 0xc324048b ? BEE_GOES_ON : BEE_CALLS;
}

static enum bee_outcome step(struct bee_follower *follower)
{
	const struct bee_arch *arch = follower->arch;
	struct bee_path *path = &follower->path;
	struct bee_cursor code = bee_code_view(follower->code, path->pc);
	const uint8_t *start = code.at;
	struct instruction in = { 0 };

	if (!decode(&code, arch->word_bytes == 8, &in))
		return BEE_DEAD_END;
	path->pc += (uint64_t)(code.at - start);
	follower->has_used_frame |= in.base == BP && in.displacement < 0;

	unsigned int reg = to_dwarf(follower, (in.opcode & 7) | (in.rex & REX_B ? 8 : 0));

	switch (in.opcode) {
	case 0x00 ... 0x3f:
	case 0x81:
	case 0x83:
		if (in.opcode & 1)
			run_arithmetic(follower, &in);
		break;
	case 0x50 ... 0x57:
		push(follower, reg);
		break;
	case 0x68:
	case 0x6a:
	case 0x9c:
		push(follower, 0);
		break;
	case 0x58 ... 0x5f:
	case 0x9d:
		pop(follower, in.opcode == 0x9d ? 0 : reg);
		break;
	case 0x70 ... 0x7f:
	case 0xe3:
	case 0x180 ... 0x18f:
		bee_follow_fork(follower, path->pc + (uint64_t)in.constant);
		break;
	case 0x89:
	case 0x8b:
	case 0x8d:
		run_move(follower, &in);
		break;
	case 0xc2 ... 0xc3:
		pop(follower, arch->pc);
		return BEE_RETURNS;
	case 0xc9: /* leave */
		bee_follow_add(follower, arch->sp, arch->fp, 0);
		pop(follower, arch->fp);
		break;
	case 0xe8:
		return run_call(follower, in.constant);
	case 0xe9:
	case 0xeb:
		path->pc += (uint64_t)in.constant;
		break;
	case 0xff:
		return run_indirect(follower, &in);
	default:
		break;
	}
	return BEE_GOES_ON;
}

static uint32_t byte_before(struct bee_code_reader *code, struct bee_site site, unsigned int back)
{
	return bee_code_number(code, site.offset - back, 1);
}

static bool follows_call(struct bee_code_reader *code, struct bee_site site)
{
	for (unsigned int size = 2; size <= 7; size++)
		if (byte_before(code, site, size) == 0xff &&
		    bee_bits(byte_before(code, site, size - 1), 3, 3) == 2)
			return true;
	return byte_before(code, site, 5) == 0xe8;
}

static uint64_t call_target(struct bee_code_reader *code, struct bee_site site)
{
	int32_t distance = (int32_t)bee_code_number(code, site.offset - 4, 4);

	return byte_before(code, site, 5) == 0xe8 ? site.offset + (uint64_t)distance : 0;
}

/* A push of a callee-saved register, or a subtraction from the stack pointer. */
static bool opens_frame(uint32_t word, bool is_64bit)
{
	uint8_t first = (uint8_t)word;

	if (first == 0x53 || first == 0x55)
		return true;
	return is_64bit ? (word & 0xfcff) == 0x5441 || (word & 0xfffdff) == 0xec8148 :
			  first == 0x56 || first == 0x57 || (word & 0xfffd) == 0xec81;
}

/*
 * Whether a function may start at @site: the code before it ends there, and a frame is opened,
 * perhaps after a move.
 */
static bool may_start(struct bee_code_reader *code, struct bee_site site)
{
	uint32_t last = byte_before(code, site, 1), second = byte_before(code, site, 2);
	uint32_t fifth = byte_before(code, site, 5);
	bool is_after_padding = site.offset % 16 == 0 &&
				(last == 0 || last == 0x90 || last == 0xcc);

	uint32_t first = bee_code_number(code, site.offset, 4);

	if ((first & 0xc0fdf8) == 0xc08948)
		first = bee_code_number(code, site.offset + 3, 4);
	if (!opens_frame(first, bee_elf_facts(code->elf)->word_bytes == 8))
		return false;
	return last == 0xc3 || is_after_padding || second == 0xeb ||
	       (second == 0xff && last >> 3 == 0xe0 >> 3) || fifth == 0xe8 || fifth == 0xe9;
}

const struct bee_isa bee_x86_isa = { step, follows_call, may_start, 8192, call_target };

const struct bee_stub bee_x86_64_stubs[] = {
	{ BEE_STUB_SIGNAL_RETURN, BEE_BYTES("\x48\xc7\xc0\x0f\0\0\0\x0f\x05"), 0, 9, 40 },
	{ BEE_STUB_SIGNAL_RETURN, BEE_BYTES("\xb8\x0f\0\0\0\x0f\x05"), 0, 7, 40 },
	{ BEE_STUB_THREAD_EXIT, BEE_BYTES("\x89\xc7\x31\xc0\xb0\x3c\x0f\x05") },
	{ BEE_STUB_FIBRE_EXIT, BEE_BYTES("\x48\x89\xdc\x48\x8b\x3c\x24\x48\x85\xff"), 0, 12 },
	{ BEE_STUB_FIBRE_EXIT, BEE_BYTES("\x48\x89\xdc\x5f\x48\x85\xff"), 0, 9 },
	{ BEE_STUB_FIBRE_EXIT, BEE_BYTES("\x48\x31\xff\xe8\0\0\0\0\xf4"),
	  .mask = "\xff\xff\xff\xff\0\0\0\0\xff" },
	{ BEE_STUB_CLONE, BEE_BYTES("\x38\0\0\0\x0f\x05\x48\x85\xc0\x7c"), 6, 11 },
	{ BEE_STUB_CLONE, BEE_BYTES("\xb3\x01\0\0\x0f\x05\x48\x85\xc0\x7c"), 6, 11 },
	{ BEE_STUB_CLONE, BEE_BYTES("\x48\x89\x0e\x0f\x05\x85\xc0\x75"), 5, 7 },
	{ 0 },
};

const struct bee_stub bee_i386_stubs[] = {
	{ BEE_STUB_SIGNAL_RETURN, BEE_BYTES("\x58\xb8\x77\0\0\0\xcd\x80"), 0, 0, 20 },
	{ BEE_STUB_SIGNAL_RETURN, BEE_BYTES("\xb8\xad\0\0\0\xcd\x80"), 0, 7, 176 },
	{ BEE_STUB_THREAD_EXIT, BEE_BYTES("\x89\xc3\x31\xc0\x40\xcd\x80") },
	{ BEE_STUB_FIBRE_EXIT, BEE_BYTES("\x8d\x24\x9c\x83\x3c\x24\0"), 0, 9 },
	{ BEE_STUB_CLONE, BEE_BYTES("\xb8\x78\0\0\0\xcd\x80\x5f"), 7, 12 },
	{ BEE_STUB_CLONE, BEE_BYTES("\xb8\xb3\x01\0\0\xcd\x80"), 7, 12 },
	{ 0 },
};
