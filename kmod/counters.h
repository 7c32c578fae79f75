/* SPDX-License-Identifier: GPL-2.0-only */
/* Makes and releases a session's timers and perf counters. Process context, under the session's lock. */
#ifndef BEE_COUNTERS_H
#define BEE_COUNTERS_H

#include "session.h"

bool bee_counters_accept(const struct bee_config *config);

/* Replaces those that went offline with @cpu. */
int bee_counters_start(struct bee_session *session, unsigned int cpu);
void bee_counters_stop_cpu(struct bee_session *session, unsigned int cpu);
/* False if @cpu has none, or has been offline since it got them. */
bool bee_counters_are_live(const struct bee_session *session, unsigned int cpu);
/* Starts the samplers that go with the followed threads, and with those that these will make. */
int bee_counters_bind_to_tasks(struct bee_session *session);
/* On return, no overflow handler is running. */
void bee_counters_stop(struct bee_session *session);

#endif
