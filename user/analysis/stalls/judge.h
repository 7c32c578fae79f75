/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Decides whether a stretch of time is a finding, and which others it is like. */
#ifndef BEE_ANALYSIS_STALLS_JUDGE_H
#define BEE_ANALYSIS_STALLS_JUDGE_H

#include "analysis/stalls/ranking.h"
#include "analysis/stalls/telling.h"

/* A wait for a CPU must be so many times longer than the least stall, as short ones are normal. */
#define BEE_CPU_WAIT_FACTOR 10

struct bee_judge {
	struct bee_past *past;
	struct bee_ranking *ranking; /* that gets the findings */
	uint64_t least_ns;
};

/* For any kind but a deadlock. */
void bee_judge(const struct bee_judge *judge, const struct bee_subject *subject);

/*
 * Reports a deadlock if the holders lead from @thread's wait, @step, back to it. With
 * @is_ending, the cycle is about to break; otherwise only one of its threads reports it.
 */
void bee_judge_cycle(const struct bee_judge *judge, uint32_t thread, const struct bee_step *step,
		     bool is_ending);

#endif
