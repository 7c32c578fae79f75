/* SPDX-License-Identifier: GPL-2.0-only */
/* The stacks of a thread that fell asleep before any hook could see it. */
#ifndef BEE_SLEEPER_H
#define BEE_SLEEPER_H

#include "session.h"

/* Fills in the rest from @sleeper's id and stack pointer. Runs in process context, and may sleep. */
int bee_sleeper_describe(const struct bee_session *session, struct bee_sleeper *sleeper);

#endif
