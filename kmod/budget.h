/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Measures the time that hooks take, and gives way past the session's limit: first stacks are left
 * out, then samples come less often. Each ring keeps its own account, so that one needs no guard
 * against the other's NMI. All of this runs in any context, inside the ring.
 */
#ifndef BEE_BUDGET_H
#define BEE_BUDGET_H

#include <linux/types.h>

/* Accounts are settled every 2^27 ns, about an eighth of a second. */
#define BEE_EPOCH_SHIFT 27
#define BEE_EPOCHS_PER_S 8
/* A look at the clock costs a third of a plain record, so one stands for this many. A prime. */
#define BEE_RECORDS_PER_TIMING 31

struct bee_ring;

struct bee_budget {
	u8 until_timing; /* plain records */
	u8 until_timing_saved; /* not 0 while the record in hand is timed for itself */
	u8 slowdown,
		max_slowdown; /* how often the rate should be halved, and how often it can be */
	u64 shed_until_ns;
	u64 total_ns;
	s32 credit_ns;
	u32 epoch;
	u32 recent_ns; /* spent in the epoch before. The CPU's other ring reads this and @epoch. */
	struct bee_spending {
		u32 ns, nr_records;
	} all, unshed; /* in this epoch */
};

/* For a record that costs far more than most do. */
static __always_inline void bee_budget_time_this(struct bee_budget *budget)
{
	if (!budget->until_timing_saved)
		budget->until_timing_saved = budget->until_timing;
	budget->until_timing = 1;
}

/* Charges the time since the ring was entered. */
void bee_budget_charge(struct bee_ring *ring);

#endif
