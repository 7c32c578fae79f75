/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The reader's half of the memo of user stacks. The module holds the same table. */
#ifndef BEE_RECORD_MODULE_MEMOS_H
#define BEE_RECORD_MODULE_MEMOS_H

#include "record/module/device.h"
#include "unwind/unwind.h"

#define BEE_MEMO_PLACES 1024

/* Set the first three, and zero the rest. With no sets, nothing is ever learnt. */
struct bee_memos {
	const struct bee_device *device;
	uint32_t nr_sets;
	uint64_t clock_offset_ns; /* from our CLOCK_MONOTONIC to the module's */
	struct bee_memo_slot *slots;
	uint32_t places[BEE_MEMO_PLACES]; /* hashes of where threads were lately preempted */
	struct bee_memory pieces[BEE_MEMO_MAX_WORDS];
};

void bee_memos_free(struct bee_memos *memos);

/* Whether a memo of @state could be added now. Noting what decides an unwind is dear. */
bool bee_memos_have_room(struct bee_memos *memos, const struct bee_user_state *state,
			 uint64_t time_ns);
/* Whether one was lately preempted just there. Most such places never come again. */
bool bee_memos_see_again(struct bee_memos *memos, const struct bee_user_state *state);
/* Hands the module what decided a whole unwind, of the record of @time_ns, unless it has it. */
void bee_memos_learn(struct bee_memos *memos, const struct bee_user_state *state,
		     const struct bee_unwind_trail *trail, uint64_t time_ns);
/*
 * Notes a hit, so that this memo is not the next to be replaced. Gives where the time is kept, for
 * the next hit to write; or NULL for an id that is no slot's.
 */
uint64_t *bee_memos_touch(struct bee_memos *memos, uint32_t id, uint64_t time_ns);
/*
 * A hit says that the thread had these registers and words, so they are a copy like any other. To
 * unwind them against the mappings of that moment is what checks the hit. False for an unknown id.
 */
bool bee_memos_recall(struct bee_memos *memos, uint32_t id, struct bee_user_state *out);
/* For a memo that no longer leads to the root, so that the next such stack is copied. */
void bee_memos_retire(struct bee_memos *memos, uint32_t id, uint64_t time_ns);

#endif
