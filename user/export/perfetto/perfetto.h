/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Writes a timeline as a Perfetto trace. */
#ifndef BEE_EXPORT_PERFETTO_PERFETTO_H
#define BEE_EXPORT_PERFETTO_PERFETTO_H

#include <stdio.h>

#include "analysis/timeline/timeline.h"

/* The caller checks @out for errors. */
void bee_write_perfetto(struct bee_timeline *timeline, FILE *out);

#endif
