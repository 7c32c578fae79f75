/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The quick way through plain callers: those whose tables say only how large the frame is, and
 * where in it registers are saved. Nearly all frames are such.
 */
#ifndef BEE_UNWIND_PLAIN_H
#define BEE_UNWIND_PLAIN_H

#include "unwind/code.h"
#include "unwind/walk.h"

#define BEE_PLAIN_RULE_BITS 12

enum bee_plain_kind { BEE_PLAIN_FROM_SP, BEE_PLAIN_FROM_FP, BEE_PLAIN_ROOT };

/* What a step to the caller needs of a rule. The offsets of saved registers are from the CFA. */
struct bee_plain_rule {
	uint64_t place; /* a packed struct bee_site */
	uint32_t file; /* the serial of its struct bee_rules; 0 in a free slot */
	uint32_t rule; /* the whole one's id */
	enum bee_plain_kind kind;
	int32_t cfa_offset, return_offset;
	int32_t fp_offset; /* 0 if the frame pointer stays */
};

/* Keeps @rule, whose id is @id, among the 2^BEE_PLAIN_RULE_BITS @slots if it is plain. */
void bee_plain_rule_keep(struct bee_plain_rule *slots, const struct bee_arch *arch, uint64_t place,
			 uint32_t file, uint32_t id, const struct bee_rule *rule);

/*
 * From a caller that a table has led to, adds frames for as long as their rules are plain and kept.
 * True if it has added the root. Otherwise @walk, @pc and @sp are those of the next frame.
 */
bool bee_walk_plain_callers(struct bee_walk *walk, uint64_t *pc, uint64_t *sp,
			    struct bee_unwound *out);

#endif
