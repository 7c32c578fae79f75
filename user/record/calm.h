/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Tells when a recording that is always on may wake less often, since nothing new is happening. */
#ifndef BEE_RECORD_CALM_H
#define BEE_RECORD_CALM_H

#include "record/session.h"

/* Start it zeroed. */
struct bee_calm {
	uint64_t since_ns, delivered;
	uint32_t last_wait_serial;
};

/* Call it after each drain. Gives how long the next may wait, or 0 if no longer than usual. */
uint64_t bee_calm_patience_ns(struct bee_calm *calm, const struct bee_session *session);

#endif
