// SPDX-License-Identifier: GPL-2.0-or-later
/* Learns which words decided an unwind, and keeps the module's table of them in step. */
#include "record/module/memos.h"

#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/map.h"
#include "record/module/stack_record.h"

/* An id is its slot's number, under a count of the slot's memos. So none is ever used twice. */
#define SLOT_BITS 14
#define MAX_USES (UINT32_MAX >> SLOT_BITS)
_Static_assert(BEE_MEMO_MAX_SETS *BEE_MEMO_WAYS <= 1 << SLOT_BITS, "an id must hold its slot");

/* Memos are allocated only up to their last value, which their size gives. */
struct bee_memo_slot {
	struct bee_memo *current;
	struct bee_memo *previous; /* the rings may still hold hits of it, up to @replaced_ns */
	uint64_t replaced_ns, used_ns;
	uint32_t uses;
};

void bee_memos_free(struct bee_memos *memos)
{
	for (uint32_t i = 0; memos->slots && i < memos->nr_sets * BEE_MEMO_WAYS; i++) {
		free(memos->slots[i].current);
		free(memos->slots[i].previous);
	}
	free(memos->slots);
}

/* False if the module could not take it. */
static bool describe(const struct bee_user_state *state, const struct bee_unwind_trail *trail,
		     struct bee_memo *memo)
{
	const struct bee_arch *arch = bee_arch_of_abi(state->abi);
	unsigned int pc = arch->pc, sp = arch->sp;
	struct bee_memo_value *value = memo->values;

	memset(memo, 0, offsetof(struct bee_memo, values));
	memo->pc = state->regs[pc];
	memo->sp = state->regs[sp];
	memo->abi = (uint8_t)state->abi;
	for (unsigned int reg = 0; reg < BEE_MAX_REGS; reg++) {
		if (reg == pc || reg == sp || !(trail->regs >> reg & 1))
			continue;
		if (memo->nr_regs++ == BEE_MEMO_MAX_REGS)
			return false;
		*value++ = (struct bee_memo_value){ state->regs[reg], (int32_t)reg };
	}
	for (; memo->nr_words < trail->nr_words; memo->nr_words++) {
		int64_t place = (int64_t)(trail->words[memo->nr_words].address - memo->sp);

		if (place < -(int64_t)BEE_MAX_STACK_BYTES || place > BEE_MAX_STACK_BYTES)
			return false;
		*value++ = (struct bee_memo_value){ trail->words[memo->nr_words].value,
						    (int32_t)place };
	}
	memo->size = (uint32_t)((char *)value - (char *)memo);
	return true;
}

static bool are_alike(const struct bee_memo *a, const struct bee_memo *b)
{
	return a->size == b->size && a->pc == b->pc && a->sp == b->sp && a->abi == b->abi &&
	       a->nr_regs == b->nr_regs &&
	       memcmp(a->values, b->values, a->size - offsetof(struct bee_memo, values)) == 0;
}

/* Only once every hit of the slot's memo before last has been handled. */
static bool can_replace(const struct bee_memo_slot *slot, uint64_t time_ns)
{
	return time_ns > slot->replaced_ns && slot->uses < MAX_USES;
}

static void replace(struct bee_memos *memos, struct bee_memo_slot *slot,
		    const struct bee_memo *memo)
{
	if (!bee_device_add_memo(memos->device, memo))
		return;
	free(slot->previous);
	slot->previous = slot->current;
	slot->current = memo->id ? bee_memdup(memo, memo->size) : NULL;
	/* A probe takes the time before it looks at the table. */
	if (slot->previous)
		slot->replaced_ns = bee_clock_ns(CLOCK_MONOTONIC) + memos->clock_offset_ns;
}

/* NULL if there is none. */
static struct bee_memo_slot *set_of(struct bee_memos *memos, const struct bee_user_state *state)
{
	const struct bee_arch *arch = bee_arch_of_abi(state->abi);

	if (!memos->nr_sets || !arch)
		return NULL;
	if (!memos->slots)
		memos->slots =
			bee_alloc((size_t)memos->nr_sets * BEE_MEMO_WAYS, sizeof(*memos->slots));
	return memos->slots +
	       (size_t)bee_memo_set(state->regs[arch->pc], state->regs[arch->sp], memos->nr_sets) *
		       BEE_MEMO_WAYS;
}

bool bee_memos_have_room(struct bee_memos *memos, const struct bee_user_state *state,
			 uint64_t time_ns)
{
	const struct bee_memo_slot *set = set_of(memos, state);

	for (size_t way = 0; set && way < BEE_MEMO_WAYS; way++)
		if (can_replace(&set[way], time_ns))
			return true;
	return false;
}

bool bee_memos_see_again(struct bee_memos *memos, const struct bee_user_state *state)
{
	const struct bee_arch *arch = bee_arch_of_abi(state->abi);
	uint64_t hash = bee_hash_u64(bee_hash_u64(state->regs[arch->pc]) + state->regs[arch->sp]);
	uint32_t *place = &memos->places[(hash >> 32) % BEE_MEMO_PLACES], before = *place;

	*place = (uint32_t)hash;
	return before == *place;
}

void bee_memos_learn(struct bee_memos *memos, const struct bee_user_state *state,
		     const struct bee_unwind_trail *trail, uint64_t time_ns)
{
	struct bee_memo_slot *set = set_of(memos, state), *oldest = NULL;
	struct bee_memo memo;

	if (!set || !trail->is_complete)
		return;
	for (struct bee_memo_slot *slot = set; slot < set + BEE_MEMO_WAYS; slot++)
		if (can_replace(slot, time_ns) && (!oldest || slot->used_ns < oldest->used_ns))
			oldest = slot;
	if (!oldest || !describe(state, trail, &memo))
		return;
	for (const struct bee_memo_slot *slot = set; slot < set + BEE_MEMO_WAYS; slot++)
		if (slot->current && are_alike(slot->current, &memo))
			return;
	memo.id = ++oldest->uses << SLOT_BITS | (uint32_t)(oldest - memos->slots);
	memo.way = (uint8_t)(oldest - set);
	oldest->used_ns = time_ns;
	replace(memos, oldest, &memo);
}

static struct bee_memo_slot *slot_of(const struct bee_memos *memos, uint32_t id)
{
	uint32_t number = id & ((1 << SLOT_BITS) - 1);

	return memos->slots && number < memos->nr_sets * BEE_MEMO_WAYS ? &memos->slots[number] :
									 NULL;
}

uint64_t *bee_memos_touch(struct bee_memos *memos, uint32_t id, uint64_t time_ns)
{
	struct bee_memo_slot *slot = slot_of(memos, id);

	if (!slot)
		return NULL;
	slot->used_ns = time_ns;
	return &slot->used_ns;
}

bool bee_memos_recall(struct bee_memos *memos, uint32_t id, struct bee_user_state *out)
{
	const struct bee_memo_slot *slot = slot_of(memos, id);
	const struct bee_memo *memo = slot ? slot->current : NULL;

	if (slot && (!memo || memo->id != id))
		memo = slot->previous;
	if (!memo || memo->id != id)
		return false;

	const struct bee_arch *arch = bee_arch_of_abi(memo->abi);
	unsigned int pc = arch->pc, sp = arch->sp;
	const struct bee_memo_value *value = memo->values;

	out->abi = memo->abi;
	out->regs[pc] = memo->pc;
	out->regs[sp] = memo->sp;
	out->valid_regs = (uint64_t)1 << pc | (uint64_t)1 << sp;
	for (; value < memo->values + memo->nr_regs; value++) {
		out->regs[value->place] = value->value;
		out->valid_regs |= (uint64_t)1 << value->place;
	}
	for (size_t i = 0; i < memo->nr_words; i++, value++)
		memos->pieces[i] = (struct bee_memory){ memo->sp + (uint64_t)(int64_t)value->place,
							arch->word_bytes,
							(const uint8_t *)&value->value };
	out->pieces = memos->pieces;
	out->nr_pieces = memo->nr_words;
	out->when_missing = BEE_STOP_UNREADABLE;
	return true;
}

void bee_memos_retire(struct bee_memos *memos, uint32_t id, uint64_t time_ns)
{
	struct bee_memo_slot *slot = slot_of(memos, id);

	if (!slot || !slot->current || slot->current->id != id || !can_replace(slot, time_ns))
		return;
	slot->used_ns = 0;
	replace(memos, slot,
		&(struct bee_memo){ offsetof(struct bee_memo, values), .pc = slot->current->pc,
				    .sp = slot->current->sp, .way = slot->current->way });
}
