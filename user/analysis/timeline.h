/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A capture's events, narrowed to what the user asked for. */
#ifndef BEE_ANALYSIS_TIMELINE_H
#define BEE_ANALYSIS_TIMELINE_H

#include "capture/reader.h"

/* Zeroed, it lets everything through. */
struct bee_timeline_filter {
	uint64_t duration_ns; /* from the start; 0 for all */
};

#endif
