// SPDX-License-Identifier: GPL-2.0-or-later
/* Detects a function with no frame, whose caller the frame pointer would skip. */
#include "unwind/frameless.h"

#include "unwind/follow.h"
#include "unwind/rules.h"

#define MAX_WORDS_SEARCHED 1024

void bee_rule_from_copied_code(struct bee_walk *walk, uint64_t pc, struct bee_rule_draft *out)
{
	const struct bee_user_state *state = walk->state;
	struct bee_code_reader code = { 0 };

	out->rule = (struct bee_rule){ .kind = BEE_RULE_FRAME_POINTER };
	if (!walk->arch->has_frame_records)
		return;
	for (size_t i = 0; i < state->nr_pieces && !code.size; i++) {
		const struct bee_memory *piece = &state->pieces[i];

		if (!bee_memory_holds(piece, pc, 1))
			continue;
		code.start = pc - BEE_MIN(pc - piece->address, sizeof(code.bytes) / 4);
		code.size =
			BEE_MIN(piece->size - (code.start - piece->address), sizeof(code.bytes));
		memcpy(code.bytes, piece->bytes + (code.start - piece->address), code.size);
	}
	bee_walk_spoil_trail(walk);
	bee_rule_from_next_steps(walk->arch, &code, (struct bee_site){ .offset = pc }, out);
}

/* The mapping that @word would return to, or NULL. Only a file's calls can be checked. */
static const struct bee_code *returns_to(struct bee_walk *walk, uint64_t word)
{
	uint64_t address = word & walk->pc_mask;
	const struct bee_code *code = bee_walk_code(walk, address - 1);

	if (!code || !code->rules)
		return code;

	const struct bee_site site = { .offset = address - code->start + code->file_offset,
				       .is_caller = true };
	const struct bee_rule *rule = bee_rules_find(walk->unwinder, code->rules, walk->arch, site);

	return rule->kind == BEE_RULE_DAMAGED || rule->flags & BEE_RULE_FOLLOWS_NO_CALL ? NULL :
											  code;
}

bool bee_rule_beats_frame_pointer(struct bee_walk *walk, const struct bee_rule *rule, uint64_t sp)
{
	const struct bee_step *step = bee_rule_step_of(rule, rule->return_reg);
	uint64_t cfa = sp + (uint64_t)rule->cfa.offset, fp, address;

	if (rule->cfa.base != walk->arch->sp || !bee_walk_reg(walk, walk->arch->fp, &fp) ||
	    (fp >= sp && fp < cfa))
		return false;
	if (!step)
		return bee_walk_reg(walk, rule->return_reg, &address) && returns_to(walk, address);
	return step->kind == BEE_STEP_AT_CFA &&
	       bee_walk_word(walk, cfa + (uint64_t)step->offset, &address) &&
	       returns_to(walk, address);
}

bool bee_seems_frameless(struct bee_walk *walk, const struct bee_code *code, uint64_t sp)
{
	const struct bee_arch *arch = walk->arch;
	uint64_t address, fp, recorded;

	if (arch->return_reg == arch->pc)
		return bee_walk_word(walk, sp, &address) && returns_to(walk, address);
	if (!bee_walk_reg(walk, arch->return_reg, &address))
		return false;
	/*
	 * In a function that has a frame, @address is the one in its frame record, or is left over
	 * from a call that has returned.
	 */
	if (bee_walk_reg(walk, arch->fp, &fp) &&
	    bee_walk_word(walk, fp + arch->word_bytes, &recorded) &&
	    !((recorded ^ address) & walk->pc_mask))
		return false;

	const struct bee_code *caller = returns_to(walk, address);

	return caller && caller != code;
}

bool bee_holds_return_to_file(struct bee_walk *walk, uint64_t start, uint64_t end)
{
	uint64_t word_bytes = walk->arch->word_bytes, word;

	end = BEE_MIN(end, start + MAX_WORDS_SEARCHED * word_bytes);
	for (uint64_t at = start; at < end && bee_walk_word(walk, at, &word); at += word_bytes) {
		const struct bee_code *code = returns_to(walk, word);

		if (code && !code->is_anonymous)
			return true;
	}
	return false;
}
