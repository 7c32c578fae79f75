// SPDX-License-Identifier: MIT
/* Makes a frame's rule from the DWARF call frame information of a loaded file. */
#include <signal.h>

#include "scope/walk.h"

#ifndef __arm__

#define MAX_REMEMBERED 4
/* Version 1, a 4-byte pointer and count, and rows of two signed 4-byte offsets from the table. */
#define SORTED_TABLE 0x3b031b01

/* The library builds without <dwarf.h>. The last three hold an operand in their low six bits. */
enum {
	DW_CFA_nop,
	DW_CFA_advance_loc1 = 2,
	DW_CFA_advance_loc2,
	DW_CFA_advance_loc4,
	DW_CFA_offset_extended,
	DW_CFA_restore_extended,
	DW_CFA_undefined,
	DW_CFA_same_value,
	DW_CFA_register,
	DW_CFA_remember_state,
	DW_CFA_restore_state,
	DW_CFA_def_cfa,
	DW_CFA_def_cfa_register,
	DW_CFA_def_cfa_offset,
	DW_CFA_def_cfa_expression,
	DW_CFA_expression,
	DW_CFA_offset_extended_sf,
	DW_CFA_def_cfa_sf,
	DW_CFA_def_cfa_offset_sf,
	DW_CFA_val_offset,
	DW_CFA_val_offset_sf,
	DW_CFA_val_expression,
	DW_CFA_AARCH64_negate_ra_state = 0x2d,
	DW_CFA_GNU_args_size,
	DW_CFA_advance_loc = 0x40,
	DW_CFA_offset = 0x80,
	DW_CFA_restore = 0xc0,
};
enum { DW_OP_deref = 6, DW_OP_breg0 = 0x70, DW_OP_breg31 = 0x8f };

/* DWARF's numbers. */
static const uint8_t columns[BEE_NR_REGS] = {
#if defined(__x86_64__)
	[BEE_REG_SP] = 7,
	[BEE_REG_PC] = 16,
	[BEE_REG_LINK] = 255,
	[BEE_REG_FRAME] = 6,
	[BEE_REG_BASE] = 3
#elif defined(__i386__)
	[BEE_REG_SP] = 4,
	[BEE_REG_PC] = 8,
	[BEE_REG_LINK] = 255,
	[BEE_REG_FRAME] = 5,
	[BEE_REG_BASE] = 3
#elif defined(__aarch64__)
	[BEE_REG_SP] = 31,
	[BEE_REG_PC] = 32,
	[BEE_REG_LINK] = 30,
	[BEE_REG_FRAME] = 29,
	[BEE_REG_BASE] = 19
#elif defined(__riscv)
	[BEE_REG_SP] = 2,
	[BEE_REG_PC] = 255,
	[BEE_REG_LINK] = 1,
	[BEE_REG_FRAME] = 8,
	[BEE_REG_BASE] = 9
#elif defined(__mips__)
	[BEE_REG_SP] = 29,
	[BEE_REG_PC] = 255,
	[BEE_REG_LINK] = 31,
	[BEE_REG_FRAME] = 30,
	[BEE_REG_BASE] = 16
#endif
};

struct row {
	struct bee_recovery regs[BEE_REG_OTHER + 1];
};

struct interpreter {
	uintptr_t location, code_alignment;
	int32_t data_alignment;
	uint8_t return_reg, address_encoding;
	bool has_data, is_signal;
	struct row row, initial, remembered[MAX_REMEMBERED];
	size_t nr_remembered;
};

static uint8_t reg_of(uint64_t column)
{
	for (size_t reg = 0; reg < BEE_NR_REGS; reg++)
		if (columns[reg] == column)
			return (uint8_t)reg;
	return BEE_REG_OTHER;
}

static uint8_t take_reg(struct bee_cursor *cur)
{
	return reg_of(bee_take_varint(cur));
}

/* Passes over a pointer in a DW_EH_PE_ encoding. Gives its bits, which for a length is its value. */
static uint64_t take_encoded(struct bee_cursor *cur, uint8_t encoding)
{
	if ((encoding & 7) == 1)
		return bee_take_varint(cur);
	return bee_take_le(cur, encoding & 7 ? (size_t)1 << ((encoding & 7) - 1) : sizeof(void *));
}

static struct bee_recovery recovery(enum bee_recovery_kind kind, uint8_t base, uint64_t offset)
{
	return (struct bee_recovery){ .kind = (uint8_t)kind,
				      .base = base,
				      .offset = (int32_t)offset };
}

/* Signal frames and realigned stacks need no more than a register, an offset and one load. */
static struct bee_recovery take_expression(struct bee_cursor *cur, bool gives_address)
{
	uint64_t size = bee_take_varint(cur);
	const void *bytes = bee_take_bytes(cur, size);
	struct bee_cursor ops = bee_cursor(bytes, bytes ? (size_t)size : 0);
	uint64_t op = bee_take_le(&ops, 1), offset = bee_take_signed_varint(&ops);

	if (!gives_address && bee_cursor_left(&ops) == 1 && *ops.at == DW_OP_deref)
		gives_address = bee_take_bytes(&ops, 1);
	if (op < DW_OP_breg0 || op > DW_OP_breg31 || ops.failed || bee_cursor_left(&ops))
		return recovery(BEE_IS_SUM, BEE_REG_OTHER, 0);
	return recovery(gives_address ? BEE_IS_AT_SUM : BEE_IS_SUM, reg_of(op - DW_OP_breg0),
			offset);
}

static uint64_t take_factored(const struct interpreter *state, struct bee_cursor *cur,
			      bool is_signed)
{
	return (is_signed ? bee_take_signed_varint(cur) : bee_take_varint(cur)) *
	       (uint64_t)state->data_alignment;
}

/* The instructions that say where the caller's @reg is. */
static struct bee_recovery take_recovery(const struct interpreter *state, struct bee_cursor *cur,
					 uint8_t opcode, uint8_t reg)
{
	switch (opcode) {
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
		return recovery(BEE_IS_AT_SUM, BEE_REG_CFA,
				take_factored(state, cur, opcode == DW_CFA_offset_extended_sf));
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		return recovery(BEE_IS_SUM, BEE_REG_CFA,
				take_factored(state, cur, opcode == DW_CFA_val_offset_sf));
	case DW_CFA_expression:
	case DW_CFA_val_expression:
		return take_expression(cur, opcode == DW_CFA_expression);
	case DW_CFA_register:
		return recovery(BEE_IS_SUM, take_reg(cur), 0);
	case DW_CFA_restore_extended:
		return state->initial.regs[reg];
	case DW_CFA_same_value:
		return recovery(BEE_IS_SAME, 0, 0);
	case DW_CFA_undefined:
		return recovery(BEE_IS_LOST, 0, 0);
	default:
		bee_cursor_fail(cur);
		return recovery(BEE_IS_LOST, 0, 0);
	}
}

static void run_extended(struct interpreter *state, struct bee_cursor *cur, uint8_t opcode)
{
	struct bee_recovery *cfa = &state->row.regs[BEE_REG_CFA];
	uint8_t reg;

	if (opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_sf ||
	    opcode == DW_CFA_def_cfa_register)
		*cfa = recovery(BEE_IS_SUM, take_reg(cur), (uint64_t)cfa->offset);
	switch (opcode) {
	case DW_CFA_nop:
	case DW_CFA_AARCH64_negate_ra_state:
	case DW_CFA_def_cfa_register:
		break;
	case DW_CFA_GNU_args_size:
		bee_take_varint(cur);
		break;
	case DW_CFA_advance_loc1 ... DW_CFA_advance_loc4:
		state->location += state->code_alignment *
				   bee_take_le(cur, (size_t)1 << (opcode - DW_CFA_advance_loc1));
		break;
	case DW_CFA_def_cfa:
	case DW_CFA_def_cfa_offset:
		cfa->offset = (int32_t)bee_take_varint(cur);
		break;
	case DW_CFA_def_cfa_sf:
	case DW_CFA_def_cfa_offset_sf:
		cfa->offset = (int32_t)take_factored(state, cur, true);
		break;
	case DW_CFA_def_cfa_expression:
		*cfa = take_expression(cur, false);
		break;
	case DW_CFA_remember_state:
		if (state->nr_remembered == MAX_REMEMBERED)
			bee_cursor_fail(cur);
		else
			state->remembered[state->nr_remembered++] = state->row;
		break;
	case DW_CFA_restore_state:
		if (state->nr_remembered)
			state->row = state->remembered[--state->nr_remembered];
		else
			bee_cursor_fail(cur);
		break;
	default:
		reg = take_reg(cur);
		state->row.regs[reg] = take_recovery(state, cur, opcode, reg);
	}
}

static bool run(struct interpreter *state, struct bee_cursor *cur, uintptr_t address)
{
	while (bee_cursor_left(cur) && state->location <= address) {
		uint8_t opcode = (uint8_t)bee_take_le(cur, 1);
		uint8_t operand = opcode & 0x3f, reg = reg_of(operand);

		if (opcode >= DW_CFA_restore)
			state->row.regs[reg] = state->initial.regs[reg];
		else if (opcode >= DW_CFA_offset)
			state->row.regs[reg] =
				take_recovery(state, cur, DW_CFA_offset_extended, reg);
		else if (opcode >= DW_CFA_advance_loc)
			state->location += state->code_alignment * operand;
		else
			run_extended(state, cur, opcode);
	}
	return !cur->failed;
}

/* A CIE or an FDE, after its length. */
static struct bee_cursor copy_entry(struct bee_walker *walker, uintptr_t address, void *copy,
				    size_t room)
{
	uint32_t size;

	if (bee_peek_near(walker, address, &size, sizeof(size)) && size <= room &&
	    bee_peek_near(walker, address + sizeof(size), copy, size))
		return bee_cursor(copy, size);
	return (struct bee_cursor){ .failed = true };
}

static bool run_cie(struct interpreter *state, struct bee_cursor cur)
{
	uint64_t id = bee_take_le(&cur, 4), version = bee_take_le(&cur, 1);
	const char *letters = bee_take_text(&cur);

	state->code_alignment = (uintptr_t)bee_take_varint(&cur);
	state->data_alignment = (int32_t)bee_take_signed_varint(&cur);
	state->return_reg = take_reg(&cur);
	state->has_data = *letters == 'z';
	if (id || version > 3 || (*letters && !state->has_data))
		return false;
	if (state->has_data)
		bee_take_varint(&cur);
	for (; *letters; letters++) {
		if (*letters == 'R')
			state->address_encoding = (uint8_t)bee_take_le(&cur, 1);
		else if (*letters == 'L')
			bee_take_le(&cur, 1);
		else if (*letters == 'P')
			take_encoded(&cur, (uint8_t)bee_take_le(&cur, 1));
		state->is_signal |= *letters == 'S';
	}
	return run(state, &cur, UINTPTR_MAX);
}

/* The FDE of the last function that starts at or below @address, or 0. */
static uintptr_t find_fde(struct bee_walker *walker, uintptr_t table, uintptr_t address,
			  uintptr_t *start)
{
	struct {
		uint32_t format, section, nr_rows;
	} header;
	struct {
		int32_t start, fde;
	} row;
	uintptr_t fde = 0;

	if (!bee_peek_near(walker, table, &header, sizeof(header)) || header.format != SORTED_TABLE)
		return 0;
	for (size_t low = 0, high = header.nr_rows; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (!bee_peek_near(walker, table + sizeof(header) + middle * sizeof(row), &row,
				   sizeof(row)))
			return 0;
		if (table + (uintptr_t)row.start > address) {
			high = middle;
			continue;
		}
		low = middle + 1;
		*start = table + (uintptr_t)row.start;
		fde = table + (uintptr_t)row.fde;
	}
	return fde;
}

/* The instructions that return from a signal handler, and where on the stack each register then is. */
#define SAVED(field) (sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.field))
#if defined(__aarch64__)
#define SIGRETURN 0xd4000001d2801168 /* mov x8, 139; svc 0 */
#define CONTEXT_OFFSET(column) (SAVED(regs) + 8 * (column))
#elif defined(__riscv)
#define SIGRETURN 0x0000007308b00893 /* li a7, 139; ecall */
#define CONTEXT_OFFSET(column) (SAVED(__gregs) + 8 * ((column) == 255 ? 0 : (column)))
#endif

/* On these CPUs, that return has no CFI, or one that skips the interrupted frame. */
static bool is_sigreturn(struct bee_walker *walker, uintptr_t address, struct bee_frame_rule *out)
{
#ifdef SIGRETURN
	uint64_t code;

	if (!bee_peek(walker, address + 1, &code, sizeof(code)) || code != SIGRETURN)
		return false;
	for (size_t reg = 0; reg < BEE_NR_REGS; reg++)
		out->regs[reg] = recovery(BEE_IS_AT_SUM, BEE_REG_SP, CONTEXT_OFFSET(columns[reg]));
	out->regs[BEE_REG_CFA] = recovery(BEE_IS_SUM, BEE_REG_SP, 0);
	out->is_signal = true;
#else
	(void)walker, (void)address;
#endif
	return out->is_signal;
}

bool bee_find_rule(struct bee_walker *walker, const struct bee_segment *segment, uintptr_t address,
		   struct bee_frame_rule *out)
{
	struct interpreter state = { 0 };

	if (is_sigreturn(walker, address, out))
		return true;

	uintptr_t fde = find_fde(walker, segment->table, address, &state.location);
	struct bee_cursor cur = copy_entry(walker, fde, walker->fde, sizeof(walker->fde));
	uintptr_t cie = fde + 4 - (uintptr_t)bee_take_le(&cur, 4);

	if (cur.failed ||
	    !run_cie(&state, copy_entry(walker, cie, walker->cie, sizeof(walker->cie))))
		return false;
	take_encoded(&cur, state.address_encoding);
	if (address - state.location >= take_encoded(&cur, state.address_encoding))
		return false;
	if (state.has_data)
		bee_take_bytes(&cur, bee_take_varint(&cur));
	state.initial = state.row;
	if (!run(&state, &cur, address) ||
	    (state.return_reg != BEE_REG_PC && state.return_reg != BEE_REG_LINK))
		return false;
	memcpy(out->regs, state.row.regs, sizeof(out->regs));
	out->is_root = out->regs[state.return_reg].kind == BEE_IS_LOST;
	out->is_signal = state.is_signal;
	return true;
}

#endif
