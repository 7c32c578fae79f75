/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How to get from a frame to its caller's. Every method of unwinding is reduced to this. */
#ifndef BEE_UNWIND_RULE_H
#define BEE_UNWIND_RULE_H

#include <beeprof/abi.h>

#include "base/util.h"

#define BEE_MAX_RULE_OPS 128

enum bee_rule_kind {
	BEE_RULE_DAMAGED, /* the file cannot tell */
	BEE_RULE_STEPS,
	BEE_RULE_ROOT,
	BEE_RULE_FRAME_POINTER, /* nothing is known of this code */
	BEE_RULE_GO_MORESTACK, /* the caller is the goroutine, where it was stopped */
	BEE_RULE_GO_VDSO, /* the caller is where the thread noted it, before it called the vDSO */
	BEE_RULE_GO_SWITCH, /* the steps hold on the goroutine's stack, where this frame began */
};

enum bee_rule_flags {
	BEE_RULE_SIGNAL = 1 << 0, /* the caller was interrupted: its address follows no call */
	BEE_RULE_AFTER_CLONE =
		1 << 1, /* in the child, which got 0 from the call, this is the root */
	BEE_RULE_INTRICATE = 1 << 2, /* some step is not BEE_STEP_AT_CFA */
	BEE_RULE_INFERRED = 1 << 3, /* no table vouches for it */
	BEE_RULE_FOLLOWS_NO_CALL = 1 << 4, /* so an inferred rule that led here was wrong */
	BEE_RULE_FOLLOWS_DIRECT_CALL = 1 << 5,
	BEE_RULE_CALLED_TABLE_CODE = 1 << 6, /* that call's target has CFI, and is no PLT stub */
	BEE_RULE_DOUBTFUL = 1 << 7, /* the frame pointer serves, unless this leads to code */
	BEE_RULE_MAY_LACK_FRAME = 1 << 8, /* nothing that lies ahead needs one */
	BEE_RULE_FIBRE_ENTRY = 1 << 9, /* a return address that was planted, and follows no call */
	BEE_RULE_AMID_TABLES = 1 << 10, /* its file was compiled with tables, which leave it out */
	BEE_RULE_LEAVES_STACK = 1 << 11, /* Go's runtime: the caller may be on another stack */
	BEE_RULE_GO = 1 << 12,
};

/* The CFA is the stack pointer before the call, as in DWARF. */
enum bee_step_kind {
	BEE_STEP_LOST,
	BEE_STEP_AT_CFA, /* saved at the CFA plus @offset */
	BEE_STEP_IS_CFA, /* the CFA plus @offset */
	BEE_STEP_IS_REG, /* register @base plus @offset */
	BEE_STEP_AT_EXPRESSION, /* @nr_ops operations, from number @offset */
	BEE_STEP_IS_EXPRESSION,
};

/* Where the caller's value of @reg is. A register with no step is unchanged. */
struct bee_step {
	uint8_t reg, kind, base, nr_ops;
	int32_t offset;
};

/* A DW_OP_ operation. A branch's operand is the number of the operation that it leads to. */
struct bee_op {
	uint64_t operand;
	uint32_t atom, reg;
};

/* Followed by its steps, and then by their operations. It has no padding, so it can be interned. */
struct bee_rule {
	uint8_t kind, return_reg;
	uint16_t flags, nr_steps, nr_ops;
	struct bee_step cfa;
};

static inline const struct bee_step *bee_rule_steps(const struct bee_rule *rule)
{
	return (const struct bee_step *)(rule + 1);
}

static inline const struct bee_op *bee_rule_ops(const struct bee_rule *rule)
{
	return (const struct bee_op *)(bee_rule_steps(rule) + rule->nr_steps);
}

/* NULL if the rule leaves @reg as it is. */
static inline const struct bee_step *bee_rule_step_of(const struct bee_rule *rule, unsigned int reg)
{
	for (size_t i = 0; i < rule->nr_steps; i++)
		if (bee_rule_steps(rule)[i].reg == reg)
			return &bee_rule_steps(rule)[i];
	return NULL;
}

/* A rule in the making. Until it has operations, bee_rule_steps() works on it too. */
struct bee_rule_draft {
	struct bee_rule rule;
	struct bee_step steps[BEE_MAX_REGS];
	struct bee_op ops[BEE_MAX_RULE_OPS];
};

static inline void bee_draft_begin(struct bee_rule_draft *draft, uint16_t flags, uint8_t return_reg,
				   uint8_t cfa_base, int32_t cfa_offset)
{
	draft->rule = (struct bee_rule){ .kind = BEE_RULE_STEPS,
					 .return_reg = return_reg,
					 .flags = flags };
	draft->rule.cfa = (struct bee_step){ 0, BEE_STEP_IS_REG, cfa_base, 0, cfa_offset };
}

static inline void bee_draft_step(struct bee_rule_draft *draft, struct bee_step step)
{
	draft->steps[draft->rule.nr_steps++] = step;
	if (step.kind != BEE_STEP_AT_CFA)
		draft->rule.flags |= BEE_RULE_INTRICATE;
}

static inline void bee_draft_saved(struct bee_rule_draft *draft, uint8_t reg, int32_t cfa_offset)
{
	bee_draft_step(draft, (struct bee_step){ reg, BEE_STEP_AT_CFA, .offset = cfa_offset });
}

#endif
