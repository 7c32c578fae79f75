// SPDX-License-Identifier: GPL-2.0-or-later
/* Applies rules frame by frame to a copy of a user stack, and says why the walk ended. */
#include "unwind/unwind.h"

#include "unwind/frameless.h"
#include "unwind/generated.h"
#include "unwind/go.h"
#include "unwind/rules.h"
#include "unwind/walk.h"

/* A caller's frame lies higher unless stacks were switched. More switches than this mean a loop. */
#define MAX_STACK_SWITCHES 16

/* What led to a frame. */
enum origin { BY_TABLE, BY_INFERENCE, BY_FRAME_POINTER };

struct position {
	uint64_t pc, sp;
	bool is_caller; /* the pc is a return address */
	bool is_thumb;
	enum origin origin;
	unsigned int stack_switches;
	uint64_t passed_sp; /* the callee's, if its frame pointer led here; or 0 */
	uint16_t rule_flags; /* of the last frame that was accepted */
	bool may_lack_frame; /* though it is a caller */
	bool has_passed_signal; /* Go's handlers run on a stack of their own */
	bool has_resumed; /* from a goroutine's gobuf */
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
	if (origin != BY_FRAME_POINTER || walk->arch->machine != EM_AARCH64 ||
	    rule->flags & BEE_RULE_SIGNAL)
		return compute(walk, rule, &rule->cfa, 0, out);

	const struct bee_step *record = bee_rule_step_of(rule, walk->arch->fp);

	if (!record || record->kind != BEE_STEP_AT_CFA)
		return bee_walk_stop(walk, BEE_STOP_NO_RULE);
	if (!bee_walk_reg(walk, walk->arch->fp, out))
		return false;
	*out -= (uint64_t)record->offset;
	return true;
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

/*
 * In an epilogue, GCC's tables still have the frame pointer in the slot that it was popped from.
 * That is below the stack pointer, where perf copies nothing.
 */
static __attribute__((noinline)) void mind_popped_fp(struct bee_walk *walk, struct bee_location was,
						     uint64_t sp)
{
	struct bee_location *fp = &walk->regs[walk->arch->fp];

	if (walk->arch->return_reg == walk->arch->pc && fp->kind == BEE_LOCATION_SAVED &&
	    fp->value == sp - walk->arch->word_bytes &&
	    walk->regs[walk->arch->sp].value == sp + walk->arch->word_bytes)
		*fp = was;
}

static BEE_ALWAYS_INLINE bool follow_rule(struct bee_walk *walk, const struct bee_rule *rule,
					  struct position *at)
{
	const struct position callee = *at;
	const struct bee_location fp = walk->regs[walk->arch->fp];
	uint64_t result;

	if (rule->flags & BEE_RULE_AFTER_CLONE) {
		if (!bee_walk_reg(walk, walk->arch->result_reg, &result))
			return false;
		if (!result)
			return bee_walk_stop(walk, BEE_STOP_ROOT);
	}
	if (!apply_steps(walk, rule, at->origin) ||
	    !bee_walk_reg(walk, rule->return_reg, &at->pc) ||
	    !bee_walk_reg(walk, walk->arch->sp, &at->sp))
		return false;
	if (!callee.is_caller && !(rule->flags & BEE_RULE_INFERRED))
		mind_popped_fp(walk, fp, callee.sp);
	at->is_caller = !(rule->flags & BEE_RULE_SIGNAL);
	at->origin = rule->flags & BEE_RULE_INFERRED ? BY_INFERENCE : BY_TABLE;
	at->may_lack_frame = false;
	at->stack_switches += at->sp < callee.sp;
	/* Only a function that has called nothing can do without a frame. */
	if ((at->sp == callee.sp &&
	     ((callee.is_caller && !callee.may_lack_frame) || at->pc == callee.pc)) ||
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
		/* No copy could have reached that far, so the register held no frame pointer. */
		if (fp - at->sp > BEE_MAX_STACK_BYTES)
			walk->stop = BEE_STOP_NO_RULE;
		return false;
	}
	/* The function may have saved and changed any other register. */
	memset(walk->regs, 0, arch->nr_regs * sizeof(*walk->regs));
	walk->regs[arch->fp] = saved_at(walk, fp);
	at->passed_sp = at->sp;
	at->sp = fp + 2 * word;
	walk->regs[arch->sp] = known(walk, at->sp);
	at->is_caller = true;
	at->origin = BY_FRAME_POINTER;
	return true;
}

/* Follows an inferred rule if that leads to a return address, and else the frame pointer. */
static bool follow_doubtful(struct bee_walk *walk, const struct bee_rule *rule, struct position *at)
{
	/* Looking up another rule may move this one. */
	struct bee_rule_draft kept = { .rule = *rule };

	memcpy(kept.steps, bee_rule_steps(rule), rule->nr_steps * sizeof(*kept.steps));
	if (!bee_rule_beats_frame_pointer(walk, &kept.rule, at->sp))
		return follow_frame_pointer(walk, at);
	at->origin = BY_INFERENCE;
	if (!follow_rule(walk, &kept.rule, at))
		return false;
	at->origin = BY_FRAME_POINTER; /* The caller is still in a frame-pointer chain. */
	return true;
}

/* Steps out of code for which there is no sure rule. */
static bool leave_unknown_code(struct bee_walk *walk, const struct bee_rule *rule,
			       const struct bee_code *code, struct position *at)
{
	const struct bee_arch *arch = walk->arch;
	struct bee_rule_draft leaf;

	if (rule->flags & BEE_RULE_DOUBTFUL)
		return follow_doubtful(walk, rule, at);
	if (!(rule->flags & BEE_RULE_MAY_LACK_FRAME) || !bee_seems_frameless(walk, code, at->sp))
		return follow_frame_pointer(walk, at);
	/* A word on the stack may be stale. A link register that points elsewhere is not. */
	if (arch->return_reg == arch->pc)
		return bee_walk_stop(walk, BEE_STOP_FRAMELESS);
	bee_draft_begin(&leaf, BEE_RULE_INFERRED, arch->return_reg, arch->sp, 0);
	return follow_doubtful(walk, &leaf.rule, at);
}

/* Python's -X perf calls each function through a stub that keeps one word, and no frame pointer. */
static bool leave_pythons_stub(struct bee_walk *walk, struct position *at)
{
	struct bee_rule_draft stub;

	bee_draft_begin(&stub, BEE_RULE_INFERRED, walk->arch->pc, walk->arch->sp, 16);
	bee_draft_saved(&stub, walk->arch->pc, -8);
	at->origin = BY_INFERENCE;
	return follow_rule(walk, &stub.rule, at);
}

static __attribute__((noinline)) bool leave_generated_code(struct bee_walk *walk,
							   const struct bee_unwound *out,
							   struct position *at)
{
	struct bee_rule_draft draft;
	uint64_t fp;

	if (!at->is_caller) {
		bee_rule_from_copied_code(walk, at->pc, &draft);
		return leave_unknown_code(walk, &draft.rule, out->frames[out->nr_frames - 1].code,
					  at);
	}

	/* A walker may have passed over the callee without adding a frame. */
	struct bee_rules *callee =
		out->nr_frames > 1 ? out->frames[out->nr_frames - 2].code->rules : NULL;

	if (callee && walk->arch->machine == EM_X86_64 && bee_rules_are_pythons(callee) &&
	    bee_walk_reg(walk, walk->arch->fp, &fp) && fp != at->sp)
		return leave_pythons_stub(walk, at);
	return follow_frame_pointer(walk, at);
}

/* Moves from a thread's system stack to the goroutine that it is working for. */
static __attribute__((noinline)) bool resume_goroutine(struct bee_walk *walk,
						       const struct bee_rule *rule,
						       struct bee_unwound *out, struct position *at)
{
	uint64_t pc;

	/*
	 * In the midst of a switch, the gobuf may be stale. And it tells only of the innermost
	 * switch, where C has called back into Go.
	 */
	if (rule->kind != BEE_RULE_GO_VDSO && (!at->is_caller || at->has_resumed))
		return bee_walk_stop(walk, BEE_STOP_STACK_SWITCH);
	if (!bee_go_resume(walk, rule->kind, &pc, &at->sp)) {
		const struct bee_code *code = bee_walk_code(walk, at->pc - at->is_caller);

		out->nr_wanted_paths = bee_rules_pointer_paths(
			code->rules, at->pc - code->start + code->file_offset, &out->wanted_paths);
		/* Before and after the call itself, the thread is on the goroutine's stack. */
		return rule->kind == BEE_RULE_GO_VDSO ? follow_frame_pointer(walk, at) :
							bee_walk_stop(walk, BEE_STOP_STACK_SWITCH);
	}
	at->has_resumed |= rule->kind != BEE_RULE_GO_VDSO;
	at->has_passed_signal = false;
	at->origin = BY_TABLE;
	if (rule->kind == BEE_RULE_GO_SWITCH)
		return follow_rule(walk, rule, at);
	at->pc = pc;
	at->is_caller = true;
	/* A function calls morestack before it makes its frame. */
	at->may_lack_frame = rule->kind == BEE_RULE_GO_MORESTACK;
	return true;
}

/* Whether the frame-pointer step that led to @rule has passed over a caller. */
static __attribute__((noinline)) bool has_skipped_caller(struct bee_walk *walk,
							 const struct bee_rule *rule,
							 const struct bee_code *callee,
							 const struct position *at)
{
	uint16_t mismatch = callee->is_anonymous ? BEE_RULE_FOLLOWS_DIRECT_CALL :
						   BEE_RULE_CALLED_TABLE_CODE;

	/* The call went to another function. That may have jumped on, and then it left no trace. */
	return rule->flags & mismatch &&
	       bee_holds_return_to_file(walk, at->passed_sp, at->sp - 2 * walk->arch->word_bytes);
}

static const struct bee_rule *find_rule(struct bee_walk *walk, const struct bee_code *code,
					const struct position *at)
{
	const struct bee_site site = { .offset = at->pc - code->start + code->file_offset,
				       .is_caller = at->is_caller,
				       .is_thumb = at->is_thumb,
				       .is_certain = at->is_caller && at->origin == BY_TABLE &&
						     !at->passed_sp };

	return bee_rules_find(walk->unwinder, code->rules, walk->arch, site);
}

/* Moves @at from the last frame to its caller. */
static bool step_out(struct bee_walk *walk, struct bee_unwound *out, struct position *at)
{
	struct bee_user_frame *frame = &out->frames[out->nr_frames - 1];
	const struct bee_code *code = frame->code;

	if (!code->rules) {
		out->may_lack_rules = true;
		at->passed_sp = 0;
		at->rule_flags = 0;
		return code->is_anonymous ? leave_generated_code(walk, out, at) :
					    bee_walk_stop(walk, BEE_STOP_NO_FILE);
	}

	const struct bee_rule *rule = find_rule(walk, code, at);

	if (at->origin == BY_INFERENCE && rule->flags & BEE_RULE_FOLLOWS_NO_CALL) {
		out->nr_frames--;
		return bee_walk_stop(walk, BEE_STOP_NO_RULE);
	}
	if (at->passed_sp) {
		if (has_skipped_caller(walk, rule, frame[-1].code, at)) {
			out->nr_frames--;
			return bee_walk_stop(walk, BEE_STOP_FRAMELESS);
		}
		at->passed_sp = 0;
		rule = find_rule(walk, code, at); /* Other look-ups may have moved the rule. */
	}
	at->rule_flags = rule->flags;
	at->has_passed_signal |= rule->flags & BEE_RULE_SIGNAL;
	out->lacked_tables |= rule->flags & BEE_RULE_INFERRED ||
			      rule->kind == BEE_RULE_FRAME_POINTER;
	/* A handler or a fibre returns to the very start of a stub, which made no call. */
	if (rule->flags & (BEE_RULE_SIGNAL | BEE_RULE_FIBRE_ENTRY) && at->pc < code->end)
		frame->address = at->pc;
	switch (rule->kind) {
	case BEE_RULE_STEPS:
		if (rule->flags & BEE_RULE_DOUBTFUL)
			return follow_doubtful(walk, rule, at);
		if (at->origin != BY_FRAME_POINTER || !(rule->flags & BEE_RULE_INFERRED))
			return follow_rule(walk, rule, at);
		/* Code that is part of a frame-pointer chain need not treat the stack as C does. */
		if (walk->arch->machine == EM_AARCH64 || rule->nr_ops ||
		    bee_rule_step_of(rule, walk->arch->fp))
			return follow_frame_pointer(walk, at);
		return follow_doubtful(walk, rule, at);
	case BEE_RULE_FRAME_POINTER:
		return leave_unknown_code(walk, rule, code, at);
	case BEE_RULE_GO_MORESTACK:
	case BEE_RULE_GO_VDSO:
	case BEE_RULE_GO_SWITCH:
		return resume_goroutine(walk, rule, out, at);
	case BEE_RULE_ROOT:
		return bee_walk_stop(walk, BEE_STOP_ROOT);
	default:
		return bee_walk_stop(walk, BEE_STOP_NO_FILE);
	}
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

static __attribute__((noinline)) enum bee_walked offer_to_walker(struct bee_walk *walk,
								 const struct bee_code *code,
								 struct position *at,
								 struct bee_unwound *out)
{
	struct bee_walker *walker = walk->state->walker;
	struct bee_frame_site site = { .pc = at->pc, .sp = at->sp, .is_caller = at->is_caller };
	enum bee_walked walked = walker->walk(walker, walk, code, &site, out);

	if (walked == BEE_WALKED_NONE)
		return walked;
	/* As after any inference, the caller counts only if its address follows a call. */
	*at = (struct position){ .pc = site.pc,
				 .sp = site.sp,
				 .is_caller = site.is_caller,
				 .origin = BY_INFERENCE,
				 .stack_switches = at->stack_switches + (site.sp <= at->sp) };
	if (at->stack_switches <= MAX_STACK_SWITCHES)
		return walked;
	walk->stop = BEE_STOP_STUCK;
	return BEE_WALKED_TO_STOP;
}

static __attribute__((noinline)) void note_registers(const struct bee_walk *walk,
						     struct bee_unwound *out)
{
	struct bee_frame_registers *registers = &out->registers[out->nr_frames];
	struct bee_walk scratch = *walk;

	scratch.trail = NULL;
	registers->valid = 0;
	for (unsigned int reg = 0; reg < walk->arch->nr_regs; reg++)
		if (bee_walk_reg(&scratch, reg, &registers->values[reg]))
			registers->valid |= (uint64_t)1 << reg;
}

static bool may_be_plain(const struct bee_walk *walk, const struct position *at,
			 const struct bee_unwound *out)
{
	return at->origin == BY_TABLE && at->is_caller && !at->may_lack_frame &&
	       (!walk->state->walker || walk->state->walker->leaves_files) &&
	       (!out->registers || out->nr_frames >= BEE_MAX_FRAMES_WITH_REGISTERS);
}

static enum bee_stop walk_frames(struct bee_walk *walk, struct position *at,
				 struct bee_unwound *out)
{
	const struct bee_arch *arch = walk->arch;
	const struct bee_code *code = NULL;

	if (!bee_walk_reg(walk, arch->pc, &at->pc) || !bee_walk_reg(walk, arch->sp, &at->sp))
		return walk->stop;
	while (out->nr_frames < BEE_MAX_FRAMES) {
		if (arch->machine == EM_ARM && !find_instruction_set(walk, at))
			return walk->stop;
		at->pc &= walk->pc_mask;
		walk->regs[arch->pc] = known(walk, at->pc);

		/* A call can be a function's last instruction. */
		uint64_t address = at->pc - at->is_caller;

		if (!code || address < code->start || address >= code->end)
			code = bee_walk_code(walk, address);
		if (!code)
			return at->origin == BY_TABLE ? BEE_STOP_NO_MAPPING : BEE_STOP_NO_RULE;

		enum bee_walked walked = BEE_UNLIKELY(walk->state->walker) ?
						 offer_to_walker(walk, code, at, out) :
						 BEE_WALKED_NONE;

		if (walked == BEE_WALKED_TO_STOP)
			return walk->stop;
		if (walked == BEE_WALKED_OUT)
			continue;
		if (BEE_UNLIKELY(out->registers) && out->nr_frames < BEE_MAX_FRAMES_WITH_REGISTERS)
			note_registers(walk, out);
		out->frames[out->nr_frames++] =
			(struct bee_user_frame){ .code = code, .address = address, .sp = at->sp };
		if (!step_out(walk, out, at))
			return walk->stop;
		if (may_be_plain(walk, at, out) &&
		    bee_walk_plain_callers(walk, &at->pc, &at->sp, out))
			return BEE_STOP_ROOT;
	}
	return BEE_STOP_DEPTH;
}

/* What can be done about a cut depends on the kind of code that the stack ends in. */
static enum bee_stop refine(enum bee_stop stop, const struct bee_walk *walk,
			    const struct position *at, const struct bee_unwound *out)
{
	bool lacks_word = stop == walk->state->when_missing && walk->state->nr_pieces;

	if (!out->nr_frames || (stop != BEE_STOP_NO_RULE && !lacks_word))
		return stop;
	if (at->rule_flags & BEE_RULE_LEAVES_STACK ||
	    (at->rule_flags & BEE_RULE_GO && at->has_passed_signal))
		return BEE_STOP_STACK_SWITCH;
	if (stop != BEE_STOP_NO_RULE)
		return stop;
	if (out->frames[out->nr_frames - 1].code->is_anonymous)
		return walk->arch->has_frame_records ? BEE_STOP_GENERATED : BEE_STOP_UNCOVERED;
	return at->rule_flags & BEE_RULE_AMID_TABLES ? BEE_STOP_UNCOVERED : stop;
}

void bee_unwind(struct bee_unwinder *unwinder, const struct bee_user_state *state,
		const struct bee_code *code, size_t nr_code, struct bee_unwind_trail *trail,
		struct bee_unwound *out)
{
	struct bee_walk walk = { .arch = bee_arch_of_abi(state->abi),
				 .state = state,
				 .trail = trail,
				 .unwinder = unwinder,
				 .code = code,
				 .nr_code = nr_code,
				 .pc_mask = state->address_mask ?: UINT64_MAX };
	struct position at = { 0 };

	if (trail) {
		trail->regs = 0;
		trail->nr_words = 0;
		trail->is_complete = true;
	}
	out->nr_frames = 0;
	out->lacked_tables = false;
	out->may_lack_rules = state->walker;
	out->nr_wanted_paths = 0;
	if (!walk.arch) {
		out->stop = state->abi == BEE_ABI_NONE ? BEE_STOP_KERNEL_ONLY : BEE_STOP_NO_RULE;
		return;
	}
	walk.word_mask = walk.arch->word_bytes == 4 ? UINT32_MAX : UINT64_MAX;
	for (unsigned int reg = 0; reg < walk.arch->nr_regs; reg++)
		walk.regs[reg] = (struct bee_location){ reg, BEE_LOCATION_LIVE };
	out->stop = refine(walk_frames(&walk, &at, out), &walk, &at, out);
	out->missing_address = walk.missing_address;
}
