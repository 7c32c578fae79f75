/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The view that weighs stacks by their heap samples: live, allocated, and at the peak. */
#ifndef BEE_ANALYSIS_VIEWS_HEAP_VIEW_H
#define BEE_ANALYSIS_VIEWS_HEAP_VIEW_H

#include "analysis/views/weigher.h"

struct bee_view bee_heap_view_begin(struct bee_weigher *weigher);

#endif
