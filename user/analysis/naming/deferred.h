/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Unwinds the stack copies that --defer-unwind kept, with the files that are here. */
#ifndef BEE_ANALYSIS_NAMING_DEFERRED_H
#define BEE_ANALYSIS_NAMING_DEFERRED_H

#include "analysis/naming/finder.h"

struct bee_deferred;

/*
 * From now on, the capture's stacks are the better ones. This takes a pass of its own: unwinding
 * finds new frames, and a file's frames must all be known before any of them is named.
 */
struct bee_deferred *bee_deferred_create(struct bee_capture *capture, struct bee_finder *finder);
void bee_deferred_destroy(struct bee_deferred *deferred);

#endif
