/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Tells what a capture holds: the machine, the counts, the losses and the processes. */
#ifndef BEE_EXPORT_EVENTS_DESCRIBE_H
#define BEE_EXPORT_EVENTS_DESCRIBE_H

#include <stdio.h>

#include "analysis/timeline/timeline.h"

/* The caller checks @out for errors. */
void bee_write_description(struct bee_timeline *timeline, FILE *out);

#endif
