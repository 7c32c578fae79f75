/* SPDX-License-Identifier: MIT */
/* Tells a thread that merely waits for work from one that is held up, with no need for names. */
#ifndef BEE_CAPTURE_ORDINARY_WAIT_H
#define BEE_CAPTURE_ORDINARY_WAIT_H

#include "capture/event.h"

/*
 * Whether a program's thread, blocked in @state, waits for work or sleeps by choice. @flags are of
 * enum bee_wait_flags, and @name is the object's, or "". Of a wait on nothing known, give
 * BEE_WAIT_OTHER.
 */
bool bee_wait_is_ordinary(enum bee_thread_state state, enum bee_wait_kind kind, uint32_t flags,
			  const char *name);

#endif
