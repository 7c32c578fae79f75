// SPDX-License-Identifier: GPL-2.0-only
#include "budget.h"

#include "session.h"

/* Credit saved up while the machine was quiet pays for a burst. */
#define BURST_EPOCHS 8
/* One sample that was held up must not bring the rate to its floor. */
#define MAX_HALVINGS_AT_ONCE 3
/* A record that seems to take longer than these was held up by a hypervisor or by firmware. */
#define MAX_PLAIN_NS (50 * NSEC_PER_USEC)
#define MAX_STACK_NS(stack_bytes) (500 * NSEC_PER_USEC + 8 * (stack_bytes))

static u32 allowance_ns(const struct bee_session *session)
{
	return session->config.max_overhead_per_mille * (BIT(BEE_EPOCH_SHIFT) / 1000);
}

/* Each of a CPU's rings is sure of half, so a storm of switches does not cost the samples theirs. */
static u32 share_ns(const struct bee_ring *ring, u32 epoch)
{
	const struct bee_session *session = ring->session;
	const struct bee_ring *other = this_cpu_ptr(session->rings[BEE_RING_SAMPLES]);
	u32 taken_ns = 0;

	if (other == ring)
		other = this_cpu_ptr(session->rings[BEE_RING_EVENTS]);
	/* If this has interrupted its update, one epoch's share is a little off. */
	if (epoch - READ_ONCE(other->budget.epoch) <= 1)
		taken_ns = READ_ONCE(other->budget.recent_ns);
	return allowance_ns(session) - min(taken_ns, allowance_ns(session) / 2);
}

/* Halves the rate until every sample of the last epoch could have had its stack. */
static void slow_down(struct bee_budget *budget, u32 earned_ns)
{
	u64 wanted = (u64)budget->unshed.ns * budget->all.nr_records;
	u8 limit = min_t(u8, budget->slowdown + MAX_HALVINGS_AT_ONCE, budget->max_slowdown);

	for (; wanted > (u64)earned_ns * budget->unshed.nr_records && budget->slowdown < limit;
	     wanted /= 2) {
		budget->slowdown++;
		budget->credit_ns =
			0; /* Paying off the old rate's debt would only cost more stacks. */
	}
}

static void settle(struct bee_ring *ring, u32 epoch)
{
	struct bee_budget *budget = &ring->budget;
	u32 epochs = min_t(u32, epoch - budget->epoch, BURST_EPOCHS);
	u32 earned_ns = epochs * share_ns(ring, epoch);

	if (budget->credit_ns < 0)
		slow_down(budget, earned_ns);
	else if (budget->slowdown && budget->all.ns < earned_ns / 3)
		budget->slowdown--;
	budget->credit_ns = min_t(s64, (s64)budget->credit_ns + earned_ns,
				  BURST_EPOCHS * allowance_ns(ring->session));
	WRITE_ONCE(budget->recent_ns, budget->all.ns / epochs);
	WRITE_ONCE(budget->epoch, epoch);
	budget->all = budget->unshed = (struct bee_spending){};
}

static void spend(struct bee_spending *spending, u32 ns)
{
	spending->ns += ns;
	spending->nr_records++;
}

void bee_budget_charge(struct bee_ring *ring)
{
	struct bee_budget *budget = &ring->budget;
	u32 ns = clamp_t(s64, ktime_get_mono_fast_ns() - ring->time_ns, 0,
			 MAX_STACK_NS(ring->session->config.stack_bytes));
	u32 epoch = ring->time_ns >> BEE_EPOCH_SHIFT;

	if (!budget->until_timing_saved)
		ns = min_t(u32, ns, MAX_PLAIN_NS) * BEE_RECORDS_PER_TIMING;
	budget->until_timing = budget->until_timing_saved ?: BEE_RECORDS_PER_TIMING;
	budget->until_timing_saved = 0;
	budget->total_ns += ns;
	if (!allowance_ns(ring->session))
		return;
	if (epoch != budget->epoch)
		settle(ring, epoch);
	spend(&budget->all, ns);
	if (ring->time_ns >= budget->shed_until_ns)
		spend(&budget->unshed, ns);
	/* Switches are never left out, so their debt could grow without end. */
	budget->credit_ns = max_t(s64, (s64)budget->credit_ns - ns,
				  -(s64)(BURST_EPOCHS * allowance_ns(ring->session)));
	if (budget->credit_ns < 0)
		budget->shed_until_ns = (ring->time_ns | (BIT(BEE_EPOCH_SHIFT) - 1)) + 1;
}
