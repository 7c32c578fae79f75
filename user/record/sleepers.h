/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds the sleepers again after switches were lost. In a history they would be unknown for days. */
#ifndef BEE_RECORD_SLEEPERS_H
#define BEE_RECORD_SLEEPERS_H

#include "record/session.h"

/* Zeroed, it has nothing to do. Free @tids at the end. */
struct bee_lost_sleepers {
	uint32_t nr_losses; /* the encoder's, when @tids were listed */
	uint64_t listed_ns;
	struct bee_ids tids; /* still to be looked at */
};

/* Looks at a few. What it finds shows from the next segment on. */
void bee_lost_sleepers_tend(struct bee_lost_sleepers *lost, struct bee_session *session);

#endif
