/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A walk's view of the registers and the stack copy. A register is only located until a rule asks
 * for its value, and every value passes through here, which is what makes the trail exact.
 */
#ifndef BEE_UNWIND_WALK_H
#define BEE_UNWIND_WALK_H

#include <string.h>

#include "base/util.h"
#include "unwind/arch.h"
#include "unwind/unwind.h"

enum bee_location_kind {
	BEE_LOCATION_LOST,
	BEE_LOCATION_LIVE, /* in the sampled register with this number */
	BEE_LOCATION_SAVED, /* in the word at this address */
	BEE_LOCATION_KNOWN,
};

struct bee_location {
	uint64_t value;
	enum bee_location_kind kind;
};

struct bee_walk {
	const struct bee_arch *arch;
	const struct bee_user_state *state;
	struct bee_unwind_trail *trail;
	struct bee_unwinder *unwinder;
	const struct bee_code *code; /* sorted */
	size_t nr_code;
	uint64_t word_mask, pc_mask;
	struct bee_memory piece; /* the last one read */
	size_t next_piece; /* a memo has one for each word, in the order in which they are read */
	struct bee_location regs[BEE_MAX_REGS];
	size_t nr_ops_run; /* of DWARF expressions */
	uint64_t missing_address;
	enum bee_stop stop; /* why the last call that gave false did */
};

static inline bool bee_walk_stop(struct bee_walk *walk, enum bee_stop stop)
{
	walk->stop = stop;
	return false;
}

static inline bool bee_memory_holds(const struct bee_memory *piece, uint64_t address, size_t size)
{
	return piece->size >= size && address - piece->address <= piece->size - size;
}

static inline void bee_trail_add(struct bee_unwind_trail *trail, uint64_t address, uint64_t value)
{
	if (trail->nr_words == BEE_MEMO_MAX_WORDS) {
		trail->is_complete = false;
		return;
	}
	trail->words[trail->nr_words].address = address;
	trail->words[trail->nr_words++].value = value;
}

static BEE_ALWAYS_INLINE bool bee_walk_word(struct bee_walk *walk, uint64_t address, uint64_t *out)
{
	size_t size = walk->arch->word_bytes;

	for (size_t i = 0; !bee_memory_holds(&walk->piece, address, size); i++) {
		if (i == walk->state->nr_pieces) {
			walk->missing_address = address;
			return bee_walk_stop(walk, walk->state->when_missing);
		}
		if (walk->next_piece >= walk->state->nr_pieces)
			walk->next_piece = 0;
		walk->piece = walk->state->pieces[walk->next_piece++];
	}

	const uint8_t *bytes = walk->piece.bytes + (address - walk->piece.address);
	uint32_t narrow;

	if (size == sizeof(narrow)) {
		memcpy(&narrow, bytes, sizeof(narrow));
		*out = narrow;
	} else {
		memcpy(out, bytes, sizeof(*out));
	}
	if (walk->trail)
		bee_trail_add(walk->trail, address, *out);
	return true;
}

static BEE_ALWAYS_INLINE bool bee_walk_reg(struct bee_walk *walk, unsigned int reg, uint64_t *out)
{
	struct bee_location *location = &walk->regs[reg];

	if (location->kind == BEE_LOCATION_SAVED) {
		if (!bee_walk_word(walk, location->value, &location->value))
			return false;
	} else if (location->kind == BEE_LOCATION_LIVE) {
		if (!(walk->state->valid_regs >> location->value & 1))
			return bee_walk_stop(walk, BEE_STOP_UNREADABLE);
		if (walk->trail)
			walk->trail->regs |= (uint64_t)1 << location->value;
		location->value = walk->state->regs[location->value] & walk->word_mask;
	} else if (location->kind == BEE_LOCATION_LOST) {
		return bee_walk_stop(walk, BEE_STOP_UNREADABLE);
	}
	location->kind = BEE_LOCATION_KNOWN;
	*out = location->value;
	return true;
}

/* The mapping that holds @address, or NULL. */
static inline const struct bee_code *bee_walk_code(const struct bee_walk *walk, uint64_t address)
{
	for (size_t low = 0, high = walk->nr_code; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (address < walk->code[middle].start)
			high = middle;
		else if (address >= walk->code[middle].end)
			low = middle + 1;
		else
			return &walk->code[middle];
	}
	return NULL;
}

/* For a walk that depends on more than the trail can hold. */
static inline void bee_walk_spoil_trail(struct bee_walk *walk)
{
	if (walk->trail)
		walk->trail->is_complete = false;
}

/* Evaluates a DWARF expression. */
bool bee_walk_evaluate(struct bee_walk *walk, const struct bee_op *ops, size_t nr_ops, uint64_t cfa,
		       uint64_t *out);

#endif
