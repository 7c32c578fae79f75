// SPDX-License-Identifier: GPL-2.0-or-later
#include "unwind/unwind.h"

#include "unwind/rules.h"
#include "unwind/walk.h"

/* A caller's frame lies higher, except where the stack was switched. This many is a loop. */
#define MAX_STACK_SWITCHES 16
/* The same register on every architecture. */
#define SYSCALL_RESULT 0

/* What led to a frame. */
enum origin { BY_TABLE, BY_INFERENCE, BY_FRAME_POINTER };

struct position {
	uint64_t pc, sp;
	bool is_caller; /* the pc is a return address */
	bool is_thumb;
	enum origin origin;
	unsigned int stack_switches;
};

static struct bee_location known(const struct bee_walk *walk, uint64_t value)
{
	return (struct bee_location){ value & walk->word_mask, BEE_LOCATION_KNOWN };
}

static struct bee_location saved_at(const struct bee_walk *walk, uint64_t address)
{
	return (struct bee_location){ address & walk->word_mask, BEE_LOCATION_SAVED };
}

static inline bool compute(struct bee_walk *walk, const struct bee_rule *rule,
			   const struct bee_step *step, uint64_t cfa, uint64_t *out)
{
	if (step->kind != BEE_STEP_IS_REG)
		return bee_walk_evaluate(walk, bee_rule_ops(rule) + step->offset, step->nr_ops, cfa,
					 out);
	if (!bee_walk_reg(walk, step->base, out))
		return false;
	*out += (uint64_t)step->offset;
	return true;
}

static inline struct bee_location locate(struct bee_walk *walk, const struct bee_rule *rule,
					 const struct bee_step *step, uint64_t cfa)
{
	uint64_t value;

	if (step->kind == BEE_STEP_AT_CFA)
		return saved_at(walk, cfa + (uint64_t)step->offset);
	if (step->kind == BEE_STEP_IS_CFA)
		return known(walk, cfa + (uint64_t)step->offset);
	if (step->kind == BEE_STEP_IS_REG && !step->offset)
		return walk->regs[step->base];
	if (step->kind == BEE_STEP_LOST || !compute(walk, rule, step, cfa, &value))
		return (struct bee_location){ 0, BEE_LOCATION_LOST };
	return step->kind == BEE_STEP_AT_EXPRESSION ? saved_at(walk, value) : known(walk, value);
}

/*
 * On arm64 a frame record may lie anywhere in its frame, so following one tells little about the
 * stack pointer. But the next record is known, and the rule says where in the frame that is.
 */
static inline bool find_cfa(struct bee_walk *walk, const struct bee_rule *rule, enum origin origin,
			    uint64_t *out)
{
	const struct bee_step *steps = bee_rule_steps(rule);

	if (origin != BY_FRAME_POINTER || walk->arch->machine != EM_AARCH64 ||
	    rule->flags & BEE_RULE_SIGNAL)
		return compute(walk, rule, &rule->cfa, 0, out);
	for (size_t i = 0; i < rule->nr_steps; i++) {
		if (steps[i].reg != walk->arch->fp || steps[i].kind != BEE_STEP_AT_CFA)
			continue;
		if (!bee_walk_reg(walk, walk->arch->fp, out))
			return false;
		*out -= (uint64_t)steps[i].offset;
		return true;
	}
	return bee_walk_stop(walk, BEE_STOP_NO_RULE);
}

/* Not inlined, to keep the common path short. */
static __attribute__((noinline)) void apply_intricate(struct bee_walk *walk,
						      const struct bee_rule *rule, uint64_t cfa)
{
	const struct bee_step *steps = bee_rule_steps(rule);
	struct bee_location callers[BEE_MAX_REGS];
	size_t nr_steps = rule->nr_steps;

	/* All steps must see the callee's registers. */
	for (size_t i = 0; i < nr_steps; i++)
		callers[i] = locate(walk, rule, &steps[i], cfa);
	walk->regs[walk->arch->sp] = known(walk, cfa);
	for (size_t i = 0; i < nr_steps; i++)
		walk->regs[steps[i].reg] = callers[i];
}

static inline bool apply_steps(struct bee_walk *walk, const struct bee_rule *rule,
			       enum origin origin)
{
	const struct bee_step *step = bee_rule_steps(rule), *end = step + rule->nr_steps;
	uint64_t cfa;

	if (!find_cfa(walk, rule, origin, &cfa))
		return false;
	if (rule->flags & BEE_RULE_INTRICATE) {
		apply_intricate(walk, rule, cfa);
		return true;
	}
	walk->regs[walk->arch->sp] = known(walk, cfa);
	for (; step < end; step++)
		walk->regs[step->reg] = saved_at(walk, cfa + (uint64_t)step->offset);
	return true;
}

static BEE_ALWAYS_INLINE bool follow_rule(struct bee_walk *walk, const struct bee_rule *rule,
					  struct position *at)
{
	const struct position callee = *at;
	uint64_t result;

	if (rule->flags & BEE_RULE_AFTER_CLONE) {
		if (!bee_walk_reg(walk, SYSCALL_RESULT, &result))
			return false;
		if (!result)
			return bee_walk_stop(walk, BEE_STOP_ROOT);
	}
	if (!apply_steps(walk, rule, at->origin) ||
	    !bee_walk_reg(walk, rule->return_reg, &at->pc) ||
	    !bee_walk_reg(walk, walk->arch->sp, &at->sp))
		return false;
	at->is_caller = !(rule->flags & BEE_RULE_SIGNAL);
	at->origin = rule->flags & BEE_RULE_INFERRED ? BY_INFERENCE : BY_TABLE;
	at->stack_switches += at->sp < callee.sp;
	/* Only a function that has called nothing can do without a frame. */
	if ((at->sp == callee.sp && (callee.is_caller || at->pc == callee.pc)) ||
	    at->stack_switches > MAX_STACK_SWITCHES)
		return bee_walk_stop(walk, BEE_STOP_STUCK);
	return true;
}

static bool follow_frame_pointer(struct bee_walk *walk, struct position *at)
{
	const struct bee_arch *arch = walk->arch;
	uint64_t word = arch->word_bytes, fp;

	if (!arch->has_frame_records)
		return bee_walk_stop(walk, BEE_STOP_NO_RULE);
	if (!bee_walk_reg(walk, arch->fp, &fp))
		return false;
	if (fp < at->sp || fp & (word - 1))
		return bee_walk_stop(walk, BEE_STOP_NO_RULE);
	if (!bee_walk_word(walk, fp + word, &at->pc)) {
		/* No copy could have reached that far, so it was some other value. */
		if (fp - at->sp > BEE_MAX_STACK_BYTES)
			walk->stop = BEE_STOP_NO_RULE;
		return false;
	}
	/* The function may have saved and changed any other register. */
	memset(walk->regs, 0, arch->nr_regs * sizeof(*walk->regs));
	walk->regs[arch->fp] = saved_at(walk, fp);
	at->sp = fp + 2 * word;
	walk->regs[arch->sp] = known(walk, at->sp);
	at->is_caller = true;
	at->origin = BY_FRAME_POINTER;
	return true;
}

/* Python's -X perf calls each function through a stub that keeps one word, and no frame pointer. */
static bool leave_generated_code(struct bee_walk *walk, const struct bee_unwound *out,
				 struct position *at)
{
	static const struct {
		struct bee_rule rule;
		struct bee_step step;
	} stub = {
		{ BEE_RULE_STEPS, BEE_RULE_INFERRED, 16, 1, 0, { 0, BEE_STEP_IS_REG, 7, 0, 16 } },
		{ 16, BEE_STEP_AT_CFA, .offset = -8 }
	};
	struct bee_rules *callee = at->is_caller ? out->frames[out->nr_frames - 2].code->rules :
						   NULL;
	uint64_t fp;

	if (callee && walk->arch->machine == EM_X86_64 && bee_rules_are_pythons(callee) &&
	    bee_walk_reg(walk, walk->arch->fp, &fp) && fp != at->sp)
		return follow_rule(walk, &stub.rule, at);
	return follow_frame_pointer(walk, at);
}

/* Moves @at from the last frame to its caller. */
static bool step_out(struct bee_unwinder *unwinder, struct bee_walk *walk, struct bee_unwound *out,
		     struct position *at)
{
	struct bee_user_frame *frame = &out->frames[out->nr_frames - 1];
	const struct bee_code *code = frame->code;

	if (!code->rules)
		return code->is_anonymous ? leave_generated_code(walk, out, at) :
					    bee_walk_stop(walk, BEE_STOP_NO_FILE);

	const struct bee_site site = { at->pc - code->start + code->file_offset, at->is_caller,
				       at->is_thumb };
	const struct bee_rule *rule = bee_rules_find(unwinder, code->rules, walk->arch, site);

	if (at->origin == BY_INFERENCE && rule->flags & BEE_RULE_FOLLOWS_NO_CALL) {
		out->nr_frames--;
		return bee_walk_stop(walk, BEE_STOP_NO_RULE);
	}
	out->lacked_tables |= rule->flags & BEE_RULE_INFERRED ||
			      rule->kind == BEE_RULE_FRAME_POINTER;
	/* A handler returns to the very start of the trampoline, which made no call. */
	if (rule->flags & BEE_RULE_SIGNAL && at->pc < code->end)
		frame->address = at->pc;
	switch (rule->kind) {
	case BEE_RULE_STEPS:
		/* Code that is part of a frame-pointer chain need not treat the stack as C does. */
		if (at->origin == BY_FRAME_POINTER && rule->flags & BEE_RULE_INFERRED)
			return follow_frame_pointer(walk, at);
		return follow_rule(walk, rule, at);
	case BEE_RULE_FRAME_POINTER:
		return follow_frame_pointer(walk, at);
	case BEE_RULE_ROOT:
		return bee_walk_stop(walk, BEE_STOP_ROOT);
	default:
		return bee_walk_stop(walk, BEE_STOP_NO_FILE);
	}
}

static const struct bee_code *find_code(const struct bee_code *code, size_t count, uint64_t address)
{
	for (size_t low = 0, high = count; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (address < code[middle].start)
			high = middle;
		else if (address >= code[middle].end)
			low = middle + 1;
		else
			return &code[middle];
	}
	return NULL;
}

/* A return address says in its lowest bit what the status register says of interrupted code. */
static bool find_instruction_set(struct bee_walk *walk, struct position *at)
{
	uint64_t cpsr = 0;

	if (!at->is_caller && !bee_walk_reg(walk, BEE_ARM_CPSR, &cpsr))
		return false;
	at->is_thumb = at->pc & 1 || cpsr & BEE_ARM_CPSR_THUMB;
	at->pc = bee_without_thumb_bit(EM_ARM, at->pc);
	return true;
}

static enum bee_stop walk_frames(struct bee_unwinder *unwinder, struct bee_walk *walk,
				 const struct bee_code *all_code, size_t nr_code,
				 struct bee_unwound *out)
{
	const struct bee_arch *arch = walk->arch;
	uint64_t pc_mask = walk->state->address_mask ?: UINT64_MAX;
	const struct bee_code *code = NULL;
	struct position at = { 0 };

	if (!bee_walk_reg(walk, arch->pc, &at.pc) || !bee_walk_reg(walk, arch->sp, &at.sp))
		return walk->stop;
	while (out->nr_frames < BEE_MAX_FRAMES) {
		if (arch->machine == EM_ARM && !find_instruction_set(walk, &at))
			return walk->stop;
		at.pc &= pc_mask;
		walk->regs[arch->pc] = known(walk, at.pc);

		/* A call can be a function's last instruction. */
		uint64_t address = at.pc - at.is_caller;

		if (!code || address < code->start || address >= code->end)
			code = find_code(all_code, nr_code, address);
		if (!code)
			return at.origin == BY_TABLE ? BEE_STOP_NO_MAPPING : BEE_STOP_NO_RULE;
		out->frames[out->nr_frames++] = (struct bee_user_frame){ code, address };
		if (!step_out(unwinder, walk, out, &at))
			return walk->stop;
	}
	return BEE_STOP_DEPTH;
}

void bee_unwind(struct bee_unwinder *unwinder, const struct bee_user_state *state,
		const struct bee_code *code, size_t nr_code, struct bee_unwind_trail *trail,
		struct bee_unwound *out)
{
	struct bee_walk walk = { bee_arch_of_abi(state->abi), state, trail };

	if (trail) {
		trail->regs = 0;
		trail->nr_words = 0;
		trail->is_complete = true;
	}
	out->nr_frames = 0;
	out->lacked_tables = false;
	if (!walk.arch) {
		out->stop = state->abi == BEE_ABI_NONE ? BEE_STOP_KERNEL_ONLY : BEE_STOP_NO_RULE;
		return;
	}
	walk.word_mask = walk.arch->word_bytes == 4 ? UINT32_MAX : UINT64_MAX;
	for (unsigned int reg = 0; reg < walk.arch->nr_regs; reg++)
		walk.regs[reg] = (struct bee_location){ reg, BEE_LOCATION_LIVE };
	out->stop = walk_frames(unwinder, &walk, code, nr_code, out);
}
