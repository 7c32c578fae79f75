/* SPDX-License-Identifier: GPL-2.0-only */
/* A perf counter on each CPU, whose overflows are the samples. Process context. */
#ifndef BEE_SAMPLER_H
#define BEE_SAMPLER_H

#include "session.h"

bool bee_sampler_accepts(const struct bee_config *config);

/* Replaces a counter that went offline with its CPU. */
int bee_sampler_start(struct bee_session *session, unsigned int cpu);
/* On return, the handler is not running. */
void bee_sampler_stop(struct bee_session *session, unsigned int cpu);
/* False if @cpu has no counter, or has been offline since it got one. */
bool bee_sampler_is_live(const struct bee_session *session, unsigned int cpu);

#endif
