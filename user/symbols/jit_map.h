/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Names generated code from the perf-PID.map or the jitdump file that its runtime wrote. */
#ifndef BEE_SYMBOLS_JIT_MAP_H
#define BEE_SYMBOLS_JIT_MAP_H

#include "base/held.h"
#include "symbols/place.h"

/* The query's offsets are addresses. @map stays the caller's, and @path is for messages. */
void bee_jit_map_name_all(bee_handle map, const char *path, const struct bee_place_query *query);

#endif
