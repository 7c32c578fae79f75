// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Each wake-up preempts a program, whose stack is then recorded too. But a new process or a new
 * descriptor must be looked at before it is gone, and one is often followed by more.
 */
#include "record/calm.h"

#define CALM_AFTER_NS (2 * BEE_NS_PER_S)
#define DRAINS_PER_PERIOD 20
/* More in one drain could bring a ring near its end. */
#define FEW_RECORDS 2000

uint64_t bee_calm_patience_ns(struct bee_calm *calm, const struct bee_session *session)
{
	const struct bee_encoder *encoder = &session->encoder;
	const struct bee_record_config *config = encoder->config;

	if (session->sideband.nr_encoded || encoder->delivered - calm->delivered > FEW_RECORDS ||
	    encoder->waits.objects.last_serial != calm->last_wait_serial || !calm->since_ns)
		calm->since_ns = session->handled_ns;
	calm->delivered = encoder->delivered;
	calm->last_wait_serial = encoder->waits.objects.last_serial;
	/* Triggers must see a stall while it lasts, and no full buffer of scopes wakes the recorder. */
	if (session->handled_ns < calm->since_ns + CALM_AFTER_NS || config->scopes.is_on ||
	    bee_has_trigger(&config->windows))
		return 0;
	return config->period_ns / DRAINS_PER_PERIOD;
}
