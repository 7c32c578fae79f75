// SPDX-License-Identifier: GPL-2.0-or-later
/* DWARF expressions, as used by PLTs, signal frames, realigned stacks and assembly. */
#include <dwarf.h>

#include "unwind/walk.h"

#define MAX_DEPTH 32
/* An expression can loop, and each register of each frame can have one. */
#define MAX_OPS_RUN 1024
#define MAX_OPS_IN_WALK (64 * BEE_MAX_FRAMES)

struct machine {
	struct bee_walk *walk;
	uint64_t stack[MAX_DEPTH];
	size_t depth;
	bool is_broken;
};

static void push(struct machine *machine, uint64_t value)
{
	if (machine->depth == MAX_DEPTH)
		machine->is_broken = true;
	else
		machine->stack[machine->depth++] = value & machine->walk->word_mask;
}

static uint64_t peek(struct machine *machine, uint64_t below_top)
{
	if (below_top < machine->depth)
		return machine->stack[machine->depth - 1 - below_top];
	machine->is_broken = true;
	return 0;
}

static uint64_t pop(struct machine *machine)
{
	uint64_t value = peek(machine, 0);

	machine->depth -= machine->depth > 0;
	return value;
}

static int64_t to_signed(const struct machine *machine, uint64_t value)
{
	return machine->walk->arch->word_bytes == 4 ? (int32_t)value : (int64_t)value;
}

static uint64_t combine(struct machine *machine, uint32_t atom, uint64_t a, uint64_t b)
{
	int64_t signed_a = to_signed(machine, a), signed_b = to_signed(machine, b);

	switch (atom) {
	case DW_OP_plus:
		return a + b;
	case DW_OP_minus:
		return a - b;
	case DW_OP_mul:
		return a * b;
	case DW_OP_and:
		return a & b;
	case DW_OP_or:
		return a | b;
	case DW_OP_xor:
		return a ^ b;
	case DW_OP_shl:
		return b < 64 ? a << b : 0;
	case DW_OP_shr:
		return b < 64 ? a >> b : 0;
	case DW_OP_shra:
		return (uint64_t)(signed_a >> BEE_MIN(b, 63));
	case DW_OP_eq:
		return a == b;
	case DW_OP_ne:
		return a != b;
	case DW_OP_lt:
		return signed_a < signed_b;
	case DW_OP_le:
		return signed_a <= signed_b;
	case DW_OP_gt:
		return signed_a > signed_b;
	case DW_OP_ge:
		return signed_a >= signed_b;
	default:
		break;
	}
	if (atom == DW_OP_mod && b)
		return a % b;
	if (atom == DW_OP_div && b)
		return signed_b == -1 ? -a : (uint64_t)(signed_a / signed_b);
	machine->is_broken = true;
	return 0;
}

/* Moves the top of the stack under the @count - 1 values below it. */
static void sink_top(struct machine *machine, size_t count)
{
	uint64_t top = peek(machine, 0);

	peek(machine, count - 1);
	if (machine->is_broken)
		return;

	uint64_t *lowest = &machine->stack[machine->depth - count];

	memmove(lowest + 1, lowest, (count - 1) * sizeof(*lowest));
	*lowest = top;
}

/* The operations that need nothing but the stack. */
static void calculate(struct machine *machine, const struct bee_op *op)
{
	uint64_t top;

	switch (op->atom) {
	case DW_OP_nop:
		break;
	case DW_OP_constu:
		push(machine, op->operand);
		break;
	case DW_OP_dup:
	case DW_OP_over:
		push(machine, peek(machine, op->atom == DW_OP_over));
		break;
	case DW_OP_pick:
		push(machine, peek(machine, op->operand));
		break;
	case DW_OP_drop:
		pop(machine);
		break;
	case DW_OP_swap:
	case DW_OP_rot:
		sink_top(machine, op->atom == DW_OP_swap ? 2 : 3);
		break;
	case DW_OP_plus_uconst:
		push(machine, pop(machine) + op->operand);
		break;
	case DW_OP_neg:
		push(machine, -pop(machine));
		break;
	case DW_OP_not:
		push(machine, ~pop(machine));
		break;
	case DW_OP_abs:
		top = pop(machine);
		push(machine, to_signed(machine, top) < 0 ? -top : top);
		break;
	default:
		top = pop(machine);
		push(machine, combine(machine, op->atom, pop(machine), top));
	}
}

/* False if a register or a word is not to be had. */
static bool run(struct machine *machine, const struct bee_op *op, uint64_t cfa, size_t *next)
{
	struct bee_walk *walk = machine->walk;
	uint64_t value;

	if (op->atom == DW_OP_bregx && op->reg < walk->arch->nr_regs) {
		if (!bee_walk_reg(walk, op->reg, &value))
			return false;
		push(machine, value + op->operand);
	} else if (op->atom == DW_OP_deref || op->atom == DW_OP_deref_size) {
		if (!bee_walk_word(walk, pop(machine), &value))
			return false;
		if (op->atom == DW_OP_deref_size && op->operand < 8)
			value &= ((uint64_t)1 << 8 * op->operand) - 1;
		push(machine, value);
	} else if (op->atom == DW_OP_call_frame_cfa) {
		push(machine, cfa);
	} else if (op->atom == DW_OP_skip || op->atom == DW_OP_bra) {
		if (op->atom == DW_OP_skip || pop(machine))
			*next = op->operand;
	} else {
		calculate(machine, op);
	}
	return true;
}

bool bee_walk_evaluate(struct bee_walk *walk, const struct bee_op *ops, size_t nr_ops, uint64_t cfa,
		       uint64_t *out)
{
	struct machine machine = { walk };

	for (size_t next = 0, count = 0; next < nr_ops && !machine.is_broken; count++) {
		const struct bee_op *op = &ops[next++];

		if (!run(&machine, op, cfa, &next))
			return false;
		machine.is_broken |= count == MAX_OPS_RUN || ++walk->nr_ops_run > MAX_OPS_IN_WALK;
	}
	*out = pop(&machine);
	return !machine.is_broken || bee_walk_stop(walk, BEE_STOP_STUCK);
}
