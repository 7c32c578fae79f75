// SPDX-License-Identifier: GPL-2.0-or-later
/* Walks the frames of V8's builtins and generated code, which all keep frame pointers. */
#include "runtimes/v8/v8.h"
#include "unwind/frameless.h"

#define MAX_FRAME_BYTES (8 * BEE_MIB)
#define MAX_PAGE_BYTES (64 * BEE_KIB)
#define RECORD_BYTES 16
/* On arm64, an entry frame keeps its caller's registers above its frame record. */
#define ARM64_ENTRY_BYTES 144
#define X86_ROOT_REGISTER 13
#define ARM64_ROOT_REGISTER 26
#define CODE_BYTES 512
#define CODE_BYTES_BEFORE_PC 128

/* Each isolate may have the builtins again, near its code: mapped from the file, or copied. */
static uint32_t kind_of(const struct bee_v8 *v8, const struct bee_walk *walk,
			const struct bee_code *code, uint64_t address)
{
	if (!code)
		return 0;
	if (address - v8->builtins < v8->builtins_size)
		return BEE_V8_IN_BUILTINS;
	if (code->is_anonymous)
		return code->end - code->start - v8->builtins_size < MAX_PAGE_BYTES ?
			       BEE_V8_IN_BUILTINS :
			       BEE_V8_IN_GENERATED;

	const struct bee_code *first = bee_walk_code(walk, v8->builtins);

	if (!first || first->owner != code->owner)
		return 0;
	address += (first->start - first->file_offset) - (code->start - code->file_offset);
	return address - v8->builtins < v8->builtins_size ? BEE_V8_IN_BUILTINS : 0;
}

/* Only the module copies the instructions around the pc. */
static void infer_rule(struct bee_v8 *v8, struct bee_walk *walk, const struct bee_code *code,
		       uint64_t pc, struct bee_rule_draft *out)
{
	uint8_t bytes[CODE_BYTES];
	struct bee_memory piece = { .bytes = bytes };
	struct bee_user_state late = { .pieces = &piece };
	struct bee_walk scratch = { .arch = walk->arch, .state = &late };

	for (size_t i = 0; i < walk->state->nr_pieces; i++) {
		if (bee_memory_holds(&walk->state->pieces[i], pc, 1)) {
			bee_rule_from_copied_code(walk, pc, out);
			return;
		}
	}
	piece.address = pc - BEE_MIN(pc - code->start, CODE_BYTES_BEFORE_PC);
	piece.size = (size_t)BEE_MIN(code->end - piece.address, sizeof(bytes));
	late.nr_pieces = bee_peek(v8->target, piece.address, bytes, piece.size);
	bee_walk_spoil_trail(walk);
	bee_rule_from_copied_code(&scratch, pc, out);
}

static struct bee_location locate(const struct bee_walk *walk, const struct bee_rule *rule,
				  unsigned int reg, uint64_t cfa)
{
	const struct bee_step *step = bee_rule_step_of(rule, reg);

	if (!step)
		return walk->regs[reg];
	return (struct bee_location){ cfa + (uint64_t)step->offset, step->kind == BEE_STEP_AT_CFA ?
									    BEE_LOCATION_SAVED :
									    BEE_LOCATION_LOST };
}

static enum bee_walked leave_frameless(struct bee_walk *walk, const struct bee_rule *rule,
				       struct bee_user_frame frame, struct bee_frame_site *at,
				       struct bee_unwound *out)
{
	uint64_t cfa = at->sp + (uint64_t)rule->cfa.offset;

	frame.runtime_frame |= BEE_V8_FRAMELESS;
	walk->regs[rule->return_reg] = locate(walk, rule, rule->return_reg, cfa);
	if (!bee_unwound_add(out, walk, frame) || !bee_walk_reg(walk, rule->return_reg, &at->pc))
		return BEE_WALKED_TO_STOP;
	at->sp = cfa;
	at->is_caller = true;
	bee_walk_resume(walk, cfa, locate(walk, rule, walk->arch->fp, cfa));
	return BEE_WALKED_OUT;
}

static bool is_entry(const struct bee_v8 *v8, struct bee_walk *walk, uint64_t sp, uint64_t fp)
{
	uint64_t marker;

	return fp > sp && bee_walk_word(walk, fp + (uint64_t)BEE_V8_SLOT_MARKER, &marker) &&
	       (bee_v8_is_marker(v8, marker, BEE_V8_ENTRY_FRAME) ||
		bee_v8_is_marker(v8, marker, BEE_V8_CONSTRUCT_ENTRY_FRAME));
}

/* A frame that is called by other code, and is no entry frame, is left to the unwinder. */
static enum bee_walked leave_frame(const struct bee_v8 *v8, struct bee_walk *walk,
				   struct bee_user_frame frame, struct bee_frame_site *at,
				   struct bee_unwound *out)
{
	uint64_t fp, pc, caller_sp;

	if (!bee_walk_reg(walk, walk->arch->fp, &fp) || fp - at->sp > MAX_FRAME_BYTES ||
	    fp % BEE_V8_WORD)
		return BEE_WALKED_NONE;
	frame.runtime_frame |= (uint32_t)((fp - at->sp) / BEE_V8_WORD) << BEE_V8_FRAME_WORDS_SHIFT;
	if (!bee_walk_word(walk, fp + BEE_V8_WORD, &pc)) {
		bee_unwound_add(out, walk, frame);
		return BEE_WALKED_TO_STOP;
	}
	pc &= walk->pc_mask;
	caller_sp = fp + RECORD_BYTES;
	if (!kind_of(v8, walk, bee_walk_code(walk, pc - 1), pc - 1)) {
		if (!is_entry(v8, walk, at->sp, fp))
			return BEE_WALKED_NONE;
		frame.runtime_frame |= BEE_V8_IS_ENTRY;
		caller_sp += walk->arch->machine == EM_AARCH64 ? ARM64_ENTRY_BYTES : 0;
	}
	if (!bee_unwound_add(out, walk, frame))
		return BEE_WALKED_TO_STOP;
	*at = (struct bee_frame_site){ .pc = pc, .sp = caller_sp, .is_caller = true };
	bee_walk_resume(walk, caller_sp, (struct bee_location){ fp, BEE_LOCATION_SAVED });
	return BEE_WALKED_OUT;
}

enum bee_walked bee_v8_walk(struct bee_walker *walker, struct bee_walk *walk,
			    const struct bee_code *code, struct bee_frame_site *at,
			    struct bee_unwound *out)
{
	struct bee_v8 *v8 = BEE_CONTAINER_OF(walker, struct bee_v8, walker);
	struct bee_user_frame frame = { .code = code,
					.address = at->pc - at->is_caller,
					.sp = at->sp };
	struct bee_rule_draft draft;

	if (!(frame.runtime_frame = kind_of(v8, walk, code, frame.address)))
		return BEE_WALKED_NONE;
	if (at->is_caller) {
		if (!v8->root_register)
			bee_walk_reg(walk,
				     walk->arch->machine == EM_X86_64 ? X86_ROOT_REGISTER :
									ARM64_ROOT_REGISTER,
				     &v8->root_register);
		return leave_frame(v8, walk, frame, at, out);
	}
	infer_rule(v8, walk, code, at->pc, &draft);
	if (draft.rule.flags & BEE_RULE_DOUBTFUL &&
	    bee_rule_beats_frame_pointer(walk, &draft.rule, at->sp))
		return leave_frameless(walk, &draft.rule, frame, at, out);
	if (draft.rule.flags & (BEE_RULE_DOUBTFUL | BEE_RULE_MAY_LACK_FRAME))
		frame.runtime_frame |= BEE_V8_MAY_LACK_FRAME;
	return leave_frame(v8, walk, frame, at, out);
}
