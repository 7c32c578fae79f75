// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Runs one function's call frame instructions up to an address, and turns the result into a rule.
 * libdw could do that only from a whole ELF file, at several times the cost for each new address.
 */
#include "unwind/cfi.h"

#include <dwarf.h>

#include "base/vec.h"

#define MAX_REMEMBERED_ROWS 256
#define SHORT_OPCODE_MASK 0xc0

/* Beside enum bee_step_kind. */
enum { UNDEFINED = BEE_STEP_IS_EXPRESSION + 1 };

/* Where a value is. */
struct place {
	uint32_t kind;
	uint32_t number; /* the register that it goes by, or the size of its expression */
	union {
		uint64_t offset;
		const uint8_t *expression;
	};
};

struct row {
	struct place cfa;
	uint64_t changed; /* a bit for each of @regs that is set */
	struct place regs[BEE_MAX_REGS];
};

struct machine {
	const struct bee_fde *fde;
	unsigned int nr_regs;
	struct row row, initial;
	BEE_VEC(struct row) remembered;
};

static void copy_row(struct row *to, const struct row *from)
{
	to->cfa = from->cfa;
	to->changed = from->changed;
	for (uint64_t left = from->changed; left; left &= left - 1)
		to->regs[__builtin_ctzll(left)] = from->regs[__builtin_ctzll(left)];
}

/* The unwinder has no use for other registers, such as those of the vector unit. */
static void set(struct machine *machine, uint64_t reg, struct place place)
{
	if (reg >= machine->nr_regs)
		return;
	machine->row.regs[reg] = place;
	machine->row.changed |= (uint64_t)1 << reg;
}

static void set_offset(struct machine *machine, uint64_t reg, uint32_t kind, uint64_t factored)
{
	set(machine, reg,
	    (struct place){ .kind = kind,
			    .offset = factored * (uint64_t)machine->fde->data_alignment });
}

static void unset(struct machine *machine, uint64_t reg)
{
	if (reg < machine->nr_regs)
		machine->row.changed &= ~((uint64_t)1 << reg);
}

static void restore(struct machine *machine, uint64_t reg)
{
	if (reg < machine->nr_regs && machine->initial.changed >> reg & 1)
		set(machine, reg, machine->initial.regs[reg]);
	else
		unset(machine, reg);
}

static uint32_t take_register(struct bee_cursor *cur)
{
	uint64_t reg = bee_take_varint(cur);

	return (uint32_t)BEE_MIN(reg, UINT8_MAX);
}

static struct place take_expression(struct bee_cursor *cur, uint32_t kind)
{
	uint64_t size = bee_take_varint(cur);

	return (struct place){ .kind = kind,
			       .number = (uint32_t)size,
			       .expression = bee_take_bytes(cur, size) };
}

/* An instruction whose first operand is the register that it is about. */
static bool define_register(struct machine *machine, struct bee_cursor *cur, uint8_t opcode)
{
	uint32_t reg = take_register(cur);

	switch (opcode) {
	case DW_CFA_offset_extended:
		set_offset(machine, reg, BEE_STEP_AT_CFA, bee_take_varint(cur));
		return true;
	case DW_CFA_offset_extended_sf:
		set_offset(machine, reg, BEE_STEP_AT_CFA, bee_take_signed_varint(cur));
		return true;
	case DW_CFA_GNU_negative_offset_extended:
		set_offset(machine, reg, BEE_STEP_AT_CFA, -bee_take_varint(cur));
		return true;
	case DW_CFA_val_offset:
		set_offset(machine, reg, BEE_STEP_IS_CFA, bee_take_varint(cur));
		return true;
	case DW_CFA_val_offset_sf:
		set_offset(machine, reg, BEE_STEP_IS_CFA, bee_take_signed_varint(cur));
		return true;
	case DW_CFA_register:
		set(machine, reg,
		    (struct place){ .kind = BEE_STEP_IS_REG, .number = take_register(cur) });
		return true;
	case DW_CFA_expression:
		set(machine, reg, take_expression(cur, BEE_STEP_AT_EXPRESSION));
		return true;
	case DW_CFA_val_expression:
		set(machine, reg, take_expression(cur, BEE_STEP_IS_EXPRESSION));
		return true;
	case DW_CFA_undefined:
		set(machine, reg, (struct place){ .kind = UNDEFINED });
		return true;
	case DW_CFA_same_value:
		unset(machine, reg);
		return true;
	case DW_CFA_restore_extended:
		restore(machine, reg);
		return true;
	default:
		return false;
	}
}

/* Any instruction but the commonest. */
static bool execute(struct machine *machine, struct bee_cursor *cur, uint8_t opcode)
{
	uint64_t alignment = (uint64_t)machine->fde->data_alignment;
	struct place *cfa = &machine->row.cfa;

	switch (opcode) {
	case DW_CFA_def_cfa:
	case DW_CFA_def_cfa_sf:
		cfa->kind = BEE_STEP_IS_REG;
		cfa->number = take_register(cur);
		cfa->offset = opcode == DW_CFA_def_cfa ? bee_take_varint(cur) :
							 bee_take_signed_varint(cur) * alignment;
		return true;
	case DW_CFA_def_cfa_register:
		cfa->number = take_register(cur);
		return cfa->kind == BEE_STEP_IS_REG;
	case DW_CFA_def_cfa_offset_sf:
		cfa->offset = bee_take_signed_varint(cur) * alignment;
		return cfa->kind == BEE_STEP_IS_REG;
	case DW_CFA_def_cfa_expression:
		*cfa = take_expression(cur, BEE_STEP_IS_EXPRESSION);
		return true;
	case DW_CFA_remember_state:
		bee_vec_reserve(&machine->remembered, machine->remembered.len + 1);
		copy_row(&machine->remembered.at[machine->remembered.len++], &machine->row);
		return machine->remembered.len <= MAX_REMEMBERED_ROWS;
	case DW_CFA_restore_state:
		if (!machine->remembered.len)
			return false;
		copy_row(&machine->row, &machine->remembered.at[--machine->remembered.len]);
		return true;
	case DW_CFA_GNU_args_size:
		bee_take_varint(cur);
		return true;
	case DW_CFA_GNU_window_save: /* arm64's mark of a signed return address */
	case DW_CFA_nop:
		return true;
	default:
		return define_register(machine, cur, opcode);
	}
}

/* Stops where the instructions advance by more than @distance, in units of the code's alignment. */
static bool run(struct machine *machine, struct bee_cursor cur, uint64_t distance)
{
	for (uint64_t advance = 0; advance <= distance && bee_cursor_left(&cur);) {
		uint8_t opcode = *cur.at++, operand = opcode & ~SHORT_OPCODE_MASK;

		if ((opcode & SHORT_OPCODE_MASK) == DW_CFA_advance_loc) {
			advance += operand;
		} else if (opcode == DW_CFA_def_cfa_offset) {
			if (machine->row.cfa.kind != BEE_STEP_IS_REG)
				return false;
			machine->row.cfa.offset = bee_take_varint(&cur);
		} else if ((opcode & SHORT_OPCODE_MASK) == DW_CFA_offset) {
			set_offset(machine, operand, BEE_STEP_AT_CFA, bee_take_varint(&cur));
		} else if ((opcode & SHORT_OPCODE_MASK) == DW_CFA_restore) {
			restore(machine, operand);
		} else if (opcode >= DW_CFA_advance_loc1 && opcode <= DW_CFA_advance_loc4) {
			advance += bee_take_le(&cur, 1U << (opcode - DW_CFA_advance_loc1));
		} else {
			struct bee_cursor rest = cur; /* so that @cur can stay in registers */

			if (!execute(machine, &rest, opcode))
				return false;
			cur = rest;
		}
	}
	return !cur.failed;
}

static uint64_t take_constant(struct bee_cursor *cur, uint8_t atom)
{
	if (atom >= DW_OP_constu)
		return atom == DW_OP_constu ? bee_take_varint(cur) : bee_take_signed_varint(cur);

	/* They come in pairs, unsigned and signed, of 1, 2, 4 and 8 bytes. */
	unsigned int size = 1U << (atom - DW_OP_const1u) / 2;
	uint64_t sign = (atom - DW_OP_const1u) % 2 ? (uint64_t)1 << (8 * size - 1) : 0;

	return (bee_take_le(cur, size) ^ sign) - sign;
}

/* A branch gets its distance in bytes. One that the unwinder cannot evaluate fails @cur. */
static struct bee_op take_op(struct bee_cursor *cur)
{
	uint8_t atom = *cur->at++;
	struct bee_op op = { .atom = atom };

	if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31)
		return (struct bee_op){ .operand = atom - DW_OP_lit0, .atom = DW_OP_constu };
	if (atom >= DW_OP_const1u && atom <= DW_OP_consts)
		return (struct bee_op){ .operand = take_constant(cur, atom), .atom = DW_OP_constu };
	if (atom == DW_OP_bregx || (atom >= DW_OP_breg0 && atom <= DW_OP_breg31)) {
		op.atom = DW_OP_bregx;
		op.reg = atom == DW_OP_bregx ? take_register(cur) : (uint32_t)(atom - DW_OP_breg0);
		op.operand = bee_take_signed_varint(cur);
	} else if (atom == DW_OP_bra || atom == DW_OP_skip) {
		op.operand = take_constant(cur, DW_OP_const2s);
	} else if (atom == DW_OP_pick || atom == DW_OP_deref_size) {
		op.operand = bee_take_le(cur, 1);
	} else if (atom == DW_OP_plus_uconst) {
		op.operand = bee_take_varint(cur);
	} else if (atom != DW_OP_deref && atom != DW_OP_nop && atom != DW_OP_call_frame_cfa &&
		   (atom < DW_OP_dup || atom > DW_OP_ne)) {
		bee_cursor_fail(cur);
	}
	return op;
}

/* Gives each branch the number of the operation that it leads to. Past the last one is the end. */
static void resolve_branches(struct bee_op *ops, const uint32_t *ends, size_t nr_ops, size_t first)
{
	for (size_t i = first; i < nr_ops; i++) {
		uint64_t position = ends[i] + ops[i].operand;
		size_t target = first;

		if (ops[i].atom != DW_OP_bra && ops[i].atom != DW_OP_skip)
			continue;
		while (target < nr_ops && position != (target > first ? ends[target - 1] : 0))
			target++;
		ops[i].operand = target;
	}
}

/* A register's expression starts with the CFA on its stack. */
static struct bee_step expression_step(struct bee_rule_draft *draft, const struct place *place,
				       bool pushes_cfa)
{
	struct bee_cursor cur = bee_cursor(place->expression, place->number);
	size_t first = draft->rule.nr_ops, room = BEE_MAX_RULE_OPS - first, nr_ops = 0;
	struct bee_op *ops = draft->ops + first;
	uint32_t ends[BEE_MAX_RULE_OPS];

	if (pushes_cfa && room)
		ops[nr_ops++] = (struct bee_op){ .atom = DW_OP_call_frame_cfa };
	for (; bee_cursor_left(&cur) && nr_ops < room; nr_ops++) {
		ops[nr_ops] = take_op(&cur);
		ends[nr_ops] = (uint32_t)(cur.at - place->expression);
	}
	if (cur.failed || bee_cursor_left(&cur))
		return (struct bee_step){ .kind = BEE_STEP_LOST };
	resolve_branches(ops, ends, nr_ops, pushes_cfa);
	draft->rule.nr_ops += (uint16_t)nr_ops;
	return (struct bee_step){ .kind = (uint8_t)place->kind,
				  .nr_ops = (uint8_t)nr_ops,
				  .offset = (int32_t)first };
}

static struct bee_step step_of(const struct machine *machine, const struct place *place,
			       struct bee_rule_draft *draft)
{
	if (place->kind == BEE_STEP_AT_EXPRESSION || place->kind == BEE_STEP_IS_EXPRESSION)
		return expression_step(draft, place, place != &machine->row.cfa);
	if (place->kind == UNDEFINED || place->number >= machine->nr_regs ||
	    (int64_t)place->offset != (int32_t)place->offset)
		return (struct bee_step){ .kind = BEE_STEP_LOST };
	return (struct bee_step){ .kind = (uint8_t)place->kind,
				  .base = (uint8_t)place->number,
				  .offset = (int32_t)place->offset };
}

static void make_rule(const struct machine *machine, struct bee_rule_draft *out)
{
	const struct row *row = &machine->row;
	uint8_t return_reg = (uint8_t)machine->fde->return_reg;

	/* This is how a program's or a thread's entry says that nothing called it. */
	if (row->changed >> return_reg & 1 && row->regs[return_reg].kind == UNDEFINED) {
		out->rule.kind = BEE_RULE_ROOT;
		return;
	}
	out->rule.kind = BEE_RULE_STEPS;
	out->rule.return_reg = return_reg;
	out->rule.flags = machine->fde->is_signal_frame ? BEE_RULE_SIGNAL : 0;
	out->rule.cfa = step_of(machine, &row->cfa, out);
	for (uint64_t left = row->changed; left; left &= left - 1) {
		int reg = __builtin_ctzll(left);
		struct bee_step step = step_of(machine, &row->regs[reg], out);

		step.reg = (uint8_t)reg;
		bee_draft_step(out, step);
	}
}

bool bee_cfi_rule(const struct bee_arch *arch, const struct bee_fde *fde, uint64_t address,
		  struct bee_rule_draft *out)
{
	struct machine machine; /* an initialiser would zero two whole rows */

	machine.fde = fde;
	machine.nr_regs = arch->nr_regs;
	machine.row.cfa = (struct place){ 0 };
	machine.row.changed = machine.initial.changed = 0;
	memset(&machine.remembered, 0, sizeof(machine.remembered));
	if (arch->has_terse_cfi)
		machine.row.cfa = (struct place){ .kind = BEE_STEP_IS_REG, .number = arch->sp };

	bool is_sound = fde->return_reg < arch->nr_regs &&
			run(&machine, fde->initial_instructions, UINT64_MAX);

	copy_row(&machine.initial, &machine.row);
	is_sound = is_sound &&
		   run(&machine, fde->instructions,
		       fde->code_alignment ? (address - fde->start) / fde->code_alignment :
					     UINT64_MAX);
	if (is_sound)
		make_rule(&machine, out);
	bee_vec_free(&machine.remembered);
	return is_sound;
}
