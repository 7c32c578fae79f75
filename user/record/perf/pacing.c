// SPDX-License-Identifier: GPL-2.0-or-later
/* Keeps perf's clock out of step with periodic work. */
#include "record/perf/pacing.h"

#include <stdlib.h>
#include <string.h>

/* A new period restarts the timer, which leaves a gap of under two periods. A longer one is late. */
#define LATE_PERIODS 2
/* As a share of a period. It is above the timer's, so that no two moments share a sample. */
#define MIN_MOMENT_GAP 0.625

static uint64_t draw_ns(struct bee_pacing *pacing, double min_share, double max_share)
{
	return (uint64_t)((double)pacing->period_ns *
			  (min_share + (max_share - min_share) * erand48(pacing->random)));
}

void bee_pacing_init(struct bee_pacing *pacing, uint32_t hz, uint64_t seed)
{
	*pacing = (struct bee_pacing){ .period_ns = BEE_NS_PER_S / hz };
	memcpy(pacing->random, &seed, sizeof(pacing->random));
	pacing->moment_ns = draw_ns(pacing, 0, 1);
}

/* Near the golden sections of a period, which are furthest from any simple fraction of it. */
uint64_t bee_pacing_draw_timer_ns(struct bee_pacing *pacing, bool is_per_thread)
{
	return is_per_thread ? draw_ns(pacing, 0.378, 0.386) : draw_ns(pacing, 0.612, 0.622);
}

uint64_t bee_pacing_weigh(struct bee_pacing *pacing, uint64_t elapsed_ns)
{
	uint64_t period_ns = pacing->period_ns;

	for (pacing->clock_ns += elapsed_ns; pacing->moment_ns < pacing->clock_ns;
	     pacing->nr_owed++)
		pacing->moment_ns += draw_ns(pacing, MIN_MOMENT_GAP, 2 - MIN_MOMENT_GAP);

	uint64_t periods = elapsed_ns > LATE_PERIODS * period_ns ? pacing->nr_owed :
								   BEE_MIN(pacing->nr_owed, 1U);

	pacing->nr_owed -= periods;
	return periods * period_ns;
}
