/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The view that weighs stacks by their samples. */
#ifndef BEE_ANALYSIS_VIEWS_CPU_VIEW_H
#define BEE_ANALYSIS_VIEWS_CPU_VIEW_H

#include "analysis/views/weigher.h"

struct bee_view bee_cpu_view_begin(struct bee_weigher *weigher);

#endif
