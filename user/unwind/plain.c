// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Follows only the return address and the frame pointer, and locates the other registers afterwards
 * if the walk goes on. A frame at which anything is amiss is left to the general walk.
 */
#include "unwind/plain.h"

#include "unwind/rules.h"

/* These have no bearing on a step from one table's frame to the next. */
#define HARMLESS_FLAGS                                                                          \
	(BEE_RULE_FOLLOWS_NO_CALL | BEE_RULE_FOLLOWS_DIRECT_CALL | BEE_RULE_CALLED_TABLE_CODE | \
	 BEE_RULE_AMID_TABLES | BEE_RULE_GO)

static inline size_t slot_of(uint64_t place, uint32_t file)
{
	return ((uint32_t)place + file) * 0x9e3779b1U >> (32 - BEE_PLAIN_RULE_BITS);
}

static bool describe(const struct bee_arch *arch, const struct bee_rule *rule,
		     struct bee_plain_rule *out)
{
	const struct bee_step *returns = bee_rule_step_of(rule, rule->return_reg);
	const struct bee_step *fp = bee_rule_step_of(rule, arch->fp);

	if (rule->flags & ~HARMLESS_FLAGS)
		return false;
	out->kind = BEE_PLAIN_ROOT;
	if (rule->kind != BEE_RULE_STEPS)
		return rule->kind == BEE_RULE_ROOT;
	if (rule->cfa.kind != BEE_STEP_IS_REG ||
	    (rule->cfa.base != arch->sp && rule->cfa.base != arch->fp) || !returns ||
	    returns == fp || (fp && !fp->offset) || bee_rule_step_of(rule, arch->sp))
		return false;
	out->kind = rule->cfa.base == arch->sp ? BEE_PLAIN_FROM_SP : BEE_PLAIN_FROM_FP;
	out->cfa_offset = rule->cfa.offset;
	out->return_offset = returns->offset;
	out->fp_offset = fp ? fp->offset : 0;
	return true;
}

void bee_plain_rule_keep(struct bee_plain_rule *slots, const struct bee_arch *arch, uint64_t place,
			 uint32_t file, uint32_t id, const struct bee_rule *rule)
{
	struct bee_plain_rule plain = { .place = place, .file = file, .rule = id };
	struct bee_plain_rule *slot = &slots[slot_of(place, file)];

	if ((slot->place != place || slot->file != file || slot->rule != id) &&
	    describe(arch, rule, &plain))
		*slot = plain;
}

/* A run of plain frames. Of the copy it reads only the piece that the walk read last. */
struct run {
	uint64_t pc, sp;
	uint64_t first_address, last_offset; /* of the piece's words */
	const uint8_t *bytes;
	struct bee_unwind_trail *trail;
	struct bee_location *fp;
	uint64_t word_mask;
};

static BEE_ALWAYS_INLINE bool read_word(const struct run *run, uint64_t address, uint64_t *out)
{
	uint64_t offset = address - run->first_address;
	uint32_t narrow;

	if (BEE_UNLIKELY(offset > run->last_offset))
		return false;
	if (run->word_mask == UINT32_MAX) {
		memcpy(&narrow, run->bytes + offset, sizeof(narrow));
		*out = narrow;
	} else {
		memcpy(out, run->bytes + offset, sizeof(*out));
	}
	if (run->trail)
		bee_trail_add(run->trail, address, *out);
	return true;
}

static BEE_ALWAYS_INLINE bool step(struct run *run, const struct bee_plain_rule *rule)
{
	uint64_t cfa = run->sp;

	if (rule->kind == BEE_PLAIN_FROM_FP) {
		if (run->fp->kind == BEE_LOCATION_SAVED && read_word(run, run->fp->value, &cfa))
			*run->fp = (struct bee_location){ cfa, BEE_LOCATION_KNOWN };
		else if (run->fp->kind == BEE_LOCATION_KNOWN)
			cfa = run->fp->value;
		else
			return false;
	}
	cfa = (cfa + (uint64_t)rule->cfa_offset) & run->word_mask;
	if (cfa <= run->sp ||
	    !read_word(run, (cfa + (uint64_t)rule->return_offset) & run->word_mask, &run->pc))
		return false;
	if (rule->fp_offset)
		*run->fp =
			(struct bee_location){ (cfa + (uint64_t)rule->fp_offset) & run->word_mask,
					       BEE_LOCATION_SAVED };
	run->sp = cfa;
	return true;
}

/* @frames were left by @rules, the last of them for @run's frame. */
static void locate_others(struct bee_walk *walk, const struct run *run,
			  const struct bee_user_frame *frames, const uint32_t *rules, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		const struct bee_rule *rule = bee_rule_of_id(walk->unwinder, rules[i]);
		const struct bee_step *saved = bee_rule_steps(rule), *end = saved + rule->nr_steps;
		uint64_t cfa = i + 1 < count ? frames[i + 1].sp : run->sp;

		for (; saved < end; saved++)
			if (saved->reg != walk->arch->fp)
				walk->regs[saved->reg] =
					(struct bee_location){ (cfa + (uint64_t)saved->offset) &
								       walk->word_mask,
							       BEE_LOCATION_SAVED };
	}
	walk->regs[walk->arch->sp] = (struct bee_location){ run->sp, BEE_LOCATION_KNOWN };
}

/* Inlined for each size of word. With @is_bare, there is no trail to keep and no mask to apply. */
static BEE_ALWAYS_INLINE bool walk_callers(struct bee_walk *walk, uint64_t *pc, uint64_t *sp,
					   struct bee_unwound *out, size_t word_bytes, bool is_bare)
{
	const struct bee_plain_rule *slots = bee_plain_rules(walk->unwinder), *rule = NULL;
	struct run run = { .pc = *pc,
			   .sp = *sp,
			   .first_address = walk->piece.address,
			   .last_offset = walk->piece.size - word_bytes,
			   .bytes = walk->piece.bytes,
			   .trail = is_bare ? NULL : walk->trail,
			   .fp = &walk->regs[walk->arch->fp],
			   .word_mask = word_bytes == 4 ? UINT32_MAX : UINT64_MAX };
	struct bee_user_frame *first = out->frames + out->nr_frames, *frame = first;
	uint64_t thumb_bit = word_bytes == 4 && walk->arch->machine == EM_ARM;
	uint32_t rules[BEE_MAX_FRAMES], *next_rule = rules, file = 0;
	const struct bee_code *code = NULL;
	uint64_t mask = is_bare ? UINT64_MAX : ~thumb_bit & walk->pc_mask;
	uint64_t start = 0, size = 0, bias = 0;

	for (; frame < out->frames + BEE_MAX_FRAMES; frame++) {
		uint64_t address = (run.pc & mask) - 1, place;

		if (BEE_UNLIKELY(address - start >= size)) {
			code = bee_walk_code(walk, address);
			file = code && code->rules ? bee_rules_serial(code->rules, walk->arch) : 0;
			if (!file)
				break;
			start = code->start;
			size = code->end - start;
			bias = bee_site_pack(
				(struct bee_site){ .offset = code->file_offset - start + 1,
						   .is_caller = true,
						   .is_certain = true });
		}
		place = bias + bee_site_pack((struct bee_site){ .offset = address,
								.is_thumb = run.pc & thumb_bit });
		rule = &slots[slot_of(place, file)];
		if (BEE_UNLIKELY(rule->place != place || rule->file != file))
			break;
		*frame = (struct bee_user_frame){ .code = code, .address = address, .sp = run.sp };
		if (BEE_UNLIKELY(rule->kind != BEE_PLAIN_FROM_SP) && rule->kind == BEE_PLAIN_ROOT) {
			out->nr_frames = (size_t)(frame - out->frames) + 1;
			return true;
		}
		if (BEE_UNLIKELY(!step(&run, rule)))
			break;
		*next_rule++ = rule->rule;
	}
	out->nr_frames = (size_t)(frame - out->frames);
	locate_others(walk, &(struct run){ .sp = run.sp }, first, rules, (size_t)(frame - first));
	*pc = run.pc;
	*sp = run.sp;
	return false;
}

bool bee_walk_plain_callers(struct bee_walk *walk, uint64_t *pc, uint64_t *sp,
			    struct bee_unwound *out)
{
	/* A memo's pieces are single words, and this one has been read. */
	if (walk->piece.size <= walk->arch->word_bytes)
		return false;
	if (walk->arch->word_bytes == 4)
		return walk_callers(walk, pc, sp, out, 4, false);
	return walk->trail || walk->pc_mask != UINT64_MAX ?
		       walk_callers(walk, pc, sp, out, 8, false) :
		       walk_callers(walk, pc, sp, out, 8, true);
}
